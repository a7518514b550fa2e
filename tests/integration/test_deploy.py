"""The commands of deploy/Dockerfile, run in a folder that stands for the image's root. No image is built."""

import json
import os
import re
import resource
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from string import Template

import pytest
import servers

import gistline

pytestmark = pytest.mark.slow

REPOSITORY = Path(__file__).parents[2]
PATH_IN_IMAGE = re.compile(r"(?<![\w/.:-])/(?=(opt|src|home|model|records)\b)")


class Image:
    """What the Dockerfile's instructions leave under `root`. The base image's Python is the one under the tests'."""

    def __init__(self, root, arguments):
        self.root, self.arguments = root, arguments
        self.settings = {}
        for line in (REPOSITORY / "deploy" / "Dockerfile").read_text().splitlines():
            if line and not line.startswith("#"):
                instruction, rest = PATH_IN_IMAGE.sub(f"{root}/", line).split(" ", 1)
                self.follow(instruction, rest)

    def follow(self, instruction, rest):
        match instruction:
            case "FROM":
                self.begin_stage()
            case "ARG":
                name, default = rest.split("=", 1)
                self.build_variables[name] = self.arguments.get(name, default)
            case "ENV":
                self.variables |= dict(word.split("=", 1) for word in self.words(rest))
            case "WORKDIR":
                self.folder = Path(rest)
                self.folder.mkdir(parents=True, exist_ok=True)
            case "COPY":
                self.copy(self.words(rest))
            case "RUN":
                subprocess.run(rest, shell=True, check=True, cwd=self.folder, env=self.variables | self.build_variables)
            case "USER" | "EXPOSE":
                (self.settings[instruction],) = self.words(rest)
            case "ENTRYPOINT" | "HEALTHCHECK":
                self.settings[instruction] = json.loads(rest[rest.index("[") :])
            case _:
                pytest.fail(f"this test does not know {instruction}")

    def begin_stage(self):
        if self.root.exists():
            self.root.rename(self.root.with_name("build"))
        self.root.mkdir()
        self.folder, self.build_variables = self.root, {}
        self.variables = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "HF_"))}
        self.variables |= {"PATH": f"{sys.base_prefix}/bin:{os.defpath}", "UV_CACHE_DIR": str(self.root.parent / "uv")}

    def words(self, text):
        return shlex.split(Template(text).substitute(self.variables | self.build_variables))

    def copy(self, words):
        *sources, target = (word for word in words if not word.startswith("--"))
        target = self.folder / target
        target.parent.mkdir(parents=True, exist_ok=True)
        for source in sources:
            if "--from=build" in words:
                (self.root.with_name("build") / Path(source).relative_to(self.root)).rename(target)
            elif (REPOSITORY / source).is_dir():
                shutil.copytree(REPOSITORY / source, target)
            else:
                shutil.copy(REPOSITORY / source, target)


def test_the_dockerfiles_commands_serve_an_exported_model(champion, cli, tmp_path):
    if not (wheels := os.environ.get("PIP_FIND_LINKS")):
        pytest.skip("set PIP_FIND_LINKS to a folder or a page with PyTorch's wheel for the CPU")
    assert cli("models", "export", "orders", tmp_path / "exported").code == 0
    arguments = {"TORCH_WHEELS": wheels, "MODEL": str(tmp_path / "exported"), "UV_COMPILE_BYTECODE": "0"}
    if os.getuid():  # only root can give a folder away
        arguments["UID"] = str(os.getuid())
    image = Image(tmp_path / "root", arguments)

    home = Path(image.variables["HOME"])
    assert home.stat().st_uid == int(image.settings["USER"]) != 0
    installed = [path.name for path in image.root.glob("opt/gistline/lib/*/site-packages/*.dist-info")]
    assert any(name.startswith("torch-") for name in installed)
    assert not [name for name in installed if name.startswith(("zenml", "mlflow", "nvidia", "cuda", "triton"))]

    environment = image.variables | {"GISTLINE_SERVE_TOKEN": "secret", "HF_HUB_OFFLINE": "1"}
    del environment["ZENML_CONFIG_PATH"]
    text = "hello again. send one red lamp today."
    prompt = "--set=data.prompt=Give the gist: {text}"
    line = [*image.settings["ENTRYPOINT"], "--host=127.0.0.1", "--port=0", f"--record={image.root}/records", prompt]
    line += ["--set=guard.threshold=0", "--set=score.judge=off", "--fallback=http://127.0.0.1:1/v1"]  # never asked
    with servers.as_a_command(line, tmp_path / "log", env=environment, cwd=image.folder) as server, ExitStack() as idle:
        check = [word.replace(image.settings["EXPOSE"], str(server.port)) for word in image.settings["HEALTHCHECK"]]
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (256, 256))
        for _ in range(300):  # more than the server may open
            idle.enter_context(server.connect())
        assert subprocess.run(check, env=environment).returncode == 0

        headers = {"Authorization": "Bearer secret"}
        response = server.post("/v1/responses", {"input": f"Give the gist: {text}"}, headers=headers).json()
        assert [response["output"][0]["content"][0]["text"]] == gistline.load("orders").predict([text])
        assert response["warnings"] == []
        for route in ("/", "/version", "/metrics", "/openapi.json"):
            assert server.get(route, headers=headers).ok, route

    assert subprocess.run(check, env=environment, capture_output=True).returncode == 1
    assert [path.name for path in home.iterdir()] == [".cache"]  # and so no store
    assert "Traceback" not in (tmp_path / "log").read_text()
