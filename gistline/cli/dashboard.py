"""Open ZenML's dashboard, or MLflow's, on this machine."""

import argparse
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from gistline.cli.options import add_stack
from gistline_core.errors import GistlineError, InputError

_HOST = "127.0.0.1"  # they have no login


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--mlflow", action="store_true", help="MLflow's pages instead of ZenML's")
    parser.add_argument("--port", type=int, metavar="N", help="default: 8237, or 5000 for MLflow")
    add_stack(parser)


def run(args: argparse.Namespace) -> None:
    if args.mlflow:
        show_mlflow(args.port or 5000, args.stack, args.verbose)
    else:
        show_zenml(args.port or 8237, args.verbose)


def show_zenml(port: int, verbose: bool) -> None:
    from gistline.launch.stack import connected

    with connected() as client:
        from gistline.launch.killed_runs import fail_killed_runs

        if not client.zen_store.is_local_store():
            print(f"Your ZenML server has the dashboard: {client.zen_store.url}")
            return
        fail_killed_runs()
        user = client.active_user  # a first visit would open a survey instead of the runs
        answered = user.user_metadata | {"finished_onboarding_survey": True}
        client.update_user(user.id, updated_email_opt_in=bool(user.email_opted_in), updated_metadata=answered)
    # The blocking form: the other one switches the user's ZenML configuration over to the server.
    login = ["login", "--local", "--blocking", "--ip-address", _HOST, "--port", str(port)]
    command = ["-c", "from zenml.cli.cli import cli; cli()", *login]
    only_this_page = {"ZENML_SERVER_CORS_ALLOW_ORIGINS": f"http://{_HOST}:{port}"}
    _serve("ZenML", command, only_this_page, port, "/projects/default/runs", verbose)


def show_mlflow(port: int, stack: str | None, verbose: bool) -> None:
    from gistline.launch.stack import find_registry
    from gistline_core.home import home

    registry = find_registry(stack)
    if not registry.is_sqlite:
        print(f"This registry is not an embedded one. Its pages are on its MLflow server: {registry.address}")
        return
    registry.names()  # creates the store under our lock, if this is its first use
    store = ["--backend-store-uri", registry.uri, "--default-artifact-root", home("mlflow").as_uri()]
    command = ["-m", "mlflow", "server", *store, "--host", _HOST, "--port", str(port), "--workers", "1"]
    _serve("MLflow", command, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}, port, "/#/models", verbose)


def _serve(name: str, arguments: list[str], variables: dict[str, str], port: int, page: str, verbose: bool) -> None:
    import webbrowser

    from gistline.launch.stack import PACKAGE_ROOT
    from gistline_core.home import home

    if not 0 < port < 65536 or _answers(port):
        raise InputError(f"Port {port} is in use, or is not a valid port. Choose another with --port.")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    environment = os.environ | variables | {"PATH": path, "PYTHONPATH": str(PACKAGE_ROOT)}
    log_file = home("logs") / f"{name.lower()}-dashboard.log"
    with log_file.open("w") as log:
        output = 2 if verbose else log.fileno()
        server = subprocess.Popen(
            [sys.executable, "-P", *arguments], env=environment, cwd=home(), stdout=output, stderr=output
        )
    try:
        with suppress(KeyboardInterrupt):
            while server.poll() is None and not _answers(port):
                time.sleep(0.2)
            if server.poll() is None:
                print(f"{name} is at http://{_HOST}:{port}{page} (Ctrl-C stops it)", flush=True)
                if sys.stdout.isatty() and (sys.platform != "linux" or "DISPLAY" in os.environ):
                    webbrowser.open(f"http://{_HOST}:{port}{page}")
            if server.wait():
                raise GistlineError(f"{name}'s dashboard stopped. {log_file} says why.")
    finally:
        _stop(server)


def _stop(server: "subprocess.Popen[bytes]") -> None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        for process in [*psutil.Process(server.pid).children(recursive=True), server]:
            process.terminate()
    server.wait()


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
