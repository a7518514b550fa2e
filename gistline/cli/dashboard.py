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

_HOST = "127.0.0.1"  # the dashboards have no login
_SERVER_MODULE = "gistline.launch.dashboard_internals"
_ZENML_PORT = 8237
_MLFLOW_PORT = 5000
_HIGHEST_PORT = 65535
_STDERR_DESCRIPTOR = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--mlflow", action="store_true", help="open MLflow's dashboard instead of ZenML's")
    parser.add_argument("--port", type=int, metavar="N", help="the port (default: 8237, or 5000 for MLflow)")
    add_stack(parser)


def run(args: argparse.Namespace) -> None:
    """Serves the chosen dashboard until Ctrl-C."""
    if args.mlflow:
        show_mlflow(args.port or _MLFLOW_PORT, args.stack, args.verbose)
    else:
        show_zenml(args.port or _ZENML_PORT, args.verbose)


def show_zenml(port: int, verbose: bool) -> None:
    """Serves ZenML's dashboard until Ctrl-C, or only prints its address if the store is a ZenML server."""
    from gistline.launch.stack import connected

    with connected() as client:
        from gistline.launch.killed_runs import fail_killed_runs

        if not client.zen_store.is_local_store():
            print(f"Your ZenML server has the dashboard: {client.zen_store.url}")
            return
        fail_killed_runs()

        # Mark ZenML's survey as answered, or a first visit would open it instead of the runs.
        user = client.active_user
        metadata = user.user_metadata | {"finished_onboarding_survey": True}
        client.update_user(user.id, updated_email_opt_in=bool(user.email_opted_in), updated_metadata=metadata)

    command = ["-m", _SERVER_MODULE, "zenml", _HOST, str(port)]
    variables = {"ZENML_SERVER_CORS_ALLOW_ORIGINS": f"http://{_HOST}:{port}"}  # no other site may call it
    _serve("ZenML", command, variables, port, "/projects/default/runs", verbose)


def show_mlflow(port: int, stack: str | None, verbose: bool) -> None:
    """Serves MLflow's pages until Ctrl-C, or only prints their address if the registry is not an embedded one."""
    from gistline.launch.stack import find_registry

    registry = find_registry(stack)
    if not registry.is_sqlite:
        print(f"Your MLflow server has the dashboard: {registry.address}")
        return

    registry.names()  # creates the store under our lock, if this is its first use
    command = ["-m", _SERVER_MODULE, "mlflow", _HOST, str(port), registry.uri]
    _serve("MLflow", command, {}, port, "/#/models", verbose)


def _serve(name: str, arguments: list[str], variables: dict[str, str], port: int, page: str, verbose: bool) -> None:
    """Runs a dashboard's server until it ends or the user presses Ctrl-C.

    The server is a Python child process, started with `arguments` and the extra environment `variables`. Once it
    listens, the URL of `page` is printed, and opened in a browser where there is one.
    """
    import webbrowser

    from gistline.launch.stack import PACKAGE_ROOT
    from gistline_core.home import home

    if not 0 < port <= _HIGHEST_PORT or _is_listening(port):
        raise InputError(f"Port {port} is in use, or is not a valid port. Choose another with --port.")

    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    environment = os.environ | variables | {"PATH": path, "PYTHONPATH": str(PACKAGE_ROOT)}
    log_file = home("logs") / f"{name.lower()}-dashboard.log"
    with log_file.open("w") as log:
        output = _STDERR_DESCRIPTOR if verbose else log.fileno()
        server = subprocess.Popen(
            [sys.executable, "-P", *arguments], env=environment, cwd=home(), stdout=output, stderr=output
        )

    try:
        with suppress(KeyboardInterrupt):
            while server.poll() is None and not _is_listening(port):
                time.sleep(0.2)
            if server.poll() is None:
                url = f"http://{_HOST}:{port}{page}"
                print(f"{name} is at {url} (Ctrl-C stops it)", flush=True)
                if sys.stdout.isatty() and (sys.platform != "linux" or "DISPLAY" in os.environ):
                    webbrowser.open(url)
            if server.wait():
                raise GistlineError(f"{name}'s dashboard stopped. The reason is in its log, {log_file}.")
    finally:
        _stop(server)


def _stop(server: "subprocess.Popen[bytes]") -> None:
    """Terminates the server and all its child processes, and waits for the server to end."""
    import psutil

    children = []
    with suppress(psutil.NoSuchProcess):
        children = psutil.Process(server.pid).children(recursive=True)
    for child in children:
        with suppress(psutil.NoSuchProcess):  # it may have ended with its own parent
            child.terminate()
    server.terminate()
    server.wait()


def _is_listening(port: int) -> bool:
    """Whether some process accepts connections on this port of the loopback address."""
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
