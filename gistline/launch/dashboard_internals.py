"""The process that serves a dashboard behind gistline's check of callers: `zenml HOST PORT` or `mlflow HOST PORT URI`.

ZenML has no such check, and MLflow's lets in private addresses and the pages of any other local port.
"""

import sys

import uvicorn
from uvicorn.importer import import_from_string

from gistline_core.home import home
from gistline_core.registry.mlflow_server_internals import mlflow_app
from gistline_core.serving.callers import LocalOnly, given_token


def serve_zenml(host: str, port: str) -> None:
    """Runs ZenML's local server until the process is stopped."""
    from zenml.cli.cli import cli
    from zenml.zen_server.deploy.daemon import daemon_zen_server

    # ZenML hands this value to uvicorn. It becomes a factory, because ZenML must set its variables before the import.
    entry_point = daemon_zen_server.ZEN_SERVER_ENTRYPOINT
    vars(daemon_zen_server)["ZEN_SERVER_ENTRYPOINT"] = lambda: LocalOnly(import_from_string(entry_point), given_token())

    # Without --blocking, `zenml login` switches the user's ZenML configuration over to the server.
    cli(["login", "--local", "--blocking", "--ip-address", host, "--port", port])


def serve_mlflow(host: str, port: str, uri: str) -> None:
    """Runs MLflow's server for the embedded registry at `uri` until the process is stopped."""
    uvicorn.run(LocalOnly(mlflow_app(uri, home("mlflow")), given_token()), host=host, port=int(port))


if __name__ == "__main__":
    if sys.argv[1] == "zenml":
        serve_zenml(*sys.argv[2:])
    else:
        serve_mlflow(*sys.argv[2:])
