"""Both dashboards, as the command starts them."""

import os
import subprocess

import pytest
import requests
from integration.services import PATIENCE, free_port, kill_tree

pytestmark = pytest.mark.slow


# The routes ask for the champion by name: a page of the whole list may be full of other tests' runs.
@pytest.mark.parametrize(
    ("flags", "route"),
    [
        ([], "/api/v1/runs?name=startswith:orders"),
        (["--mlflow"], "/api/2.0/mlflow/registered-models/search?filter=name='orders'"),
    ],
    ids=["zenml", "mlflow"],
)
def test_a_dashboard_answers_only_this_machine_or_the_token(champion, command, flags, route):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    variables = os.environ | {"GISTLINE_SERVE_TOKEN": "secret", "MLFLOW_SERVER_ALLOWED_HOSTS": "*"}
    line = command("dashboard", "--port", port, *flags)
    process = subprocess.Popen(line, env=variables, stdout=subprocess.PIPE, text=True, start_new_session=True)

    def get(path, **headers):
        return requests.get(url + path, headers=headers, timeout=PATIENCE)

    def champion_in(response):
        return response.ok and "orders" in response.text

    try:
        assert url in process.stdout.readline()
        assert champion_in(get(route, Origin=url))
        assert "<html" in get("/", Host=f"localhost:{port}").text
        for path in ("/", "/health", route):
            assert get(path, Host=f"other.example:{port}").status_code == 403
            assert get(path, Origin="http://localhost:3000").status_code == 403
        assert get(route, Host="other.example", Authorization="Bearer wrong").status_code == 403
        assert champion_in(get(route, Host="other.example", Authorization="Bearer secret"))
    finally:
        kill_tree(process)
