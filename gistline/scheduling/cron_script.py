"""The shell script that cron starts.

Cron gives a job almost no environment, so the script sets the variables that the run needs.
"""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from uuid import UUID

from gistline.launch.stack import IS_INSTALLED, PACKAGE_ROOT
from gistline_core.files import atomic_file
from gistline_core.home import home, zenml_folder
from gistline_core.registry.client import FROM_THE_TRACKER

START_LOG = "start.log"
"""The log of a firing's start-up. It is empty unless Python or gistline could not even start."""

_COPIED_VARIABLES = re.compile(
    r"PATH|HOME|LANG|TMPDIR|LD_LIBRARY_PATH|KUBECONFIG|[A-Z]+_CA_BUNDLE|(?i:(https?|all|no)_proxy)"
    r"|(GISTLINE|ZENML|MLFLOW|HF|TRANSFORMERS|TORCH|CUDA|NCCL|OMP|MKL|AWS|AZURE|GOOGLE|FSSPEC|SSL_CERT|XDG|LC)_\w+",
    re.ASCII,
)
_PROCESS_ONLY_VARIABLES = {"ZENML_PREVENT_PIPELINE_EXECUTION"}
# The value is as `shlex.quote` writes it, and may span lines.
_EXPORT = re.compile(rb"""^export (\w+)=(?:'[^']*'|"'"|[^\s'"])*\n""", re.MULTILINE)


def folder(schedule_id: UUID) -> Path:
    """The folder of a schedule's script and logs. It exists only on the machine where the schedule was created."""
    return home("schedules") / str(schedule_id)


def script(schedule_id: UUID) -> Path:
    """The path of the script that cron starts for a schedule."""
    return folder(schedule_id) / "fire.sh"


def relevant_variables() -> dict[str, str]:
    """The variables of this process that a scheduled run might need."""
    excluded = _PROCESS_ONLY_VARIABLES | FROM_THE_TRACKER
    return {key: value for key, value in os.environ.items() if _COPIED_VARIABLES.fullmatch(key) and key not in excluded}


def write(schedule_id: UUID, name: str, zenml_choices: Mapping[str, str], without: Collection[str] = ()) -> None:
    """Writes a schedule's script, which restores the relevant variables, but for `without`, and starts a firing.

    `zenml_choices` are the `ZENML_ACTIVE_*` variables, such as the stack's id. Variables may hold secrets, so only the
    owner can read the folder and the script.
    """
    variables = {key: value for key, value in relevant_variables().items() if key not in without}
    variables |= {**zenml_choices, "ZENML_CONFIG_PATH": str(zenml_folder())}
    search_path = ["" if IS_INSTALLED else str(PACKAGE_ROOT), os.environ.get("PYTHONPATH", "")]
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, search_path))

    lines = [
        f"exec >{shlex.quote(str(folder(schedule_id) / START_LOG))} 2>&1",
        *(_export(key, value) for key, value in sorted(variables.items())),
        f"cd {shlex.quote(str(Path.cwd()))} 2>/dev/null  # only for variables that hold a relative path",
        f'exec {shlex.join([sys.executable, "-P", "-m", "gistline.scheduling.firing", name])} "$@"\n',
    ]

    folder(schedule_id).mkdir(mode=0o700, exist_ok=True)
    script(schedule_id).touch(mode=0o600)
    script(schedule_id).write_bytes(os.fsencode("\n".join(lines)))


def remove(schedule_id: UUID) -> None:
    """Deletes a schedule's folder, with its script and logs, if there is one."""
    shutil.rmtree(folder(schedule_id), ignore_errors=True)


def update_store_paths(schedule_id: UUID) -> None:
    """Rewrites the paths in a schedule's script to those of the current store.

    The script of a store that was moved or copied still names the old place.
    """
    new_endings = {
        b"exec >": f"{shlex.quote(str(folder(schedule_id) / START_LOG))} 2>&1",
        b"export ZENML_CONFIG_PATH=": shlex.quote(str(zenml_folder())),
    }
    text = script(schedule_id).read_bytes()
    for start, ending in new_endings.items():
        old_line = re.findall(rb"(?m)^%s.*" % start, text)[0]
        text = text.replace(old_line, start + os.fsencode(ending), 1)
    _replace(schedule_id, text)


def variables_in(schedule_id: UUID) -> list[str]:
    """The names of the variables that a schedule's script sets."""
    return [name.decode() for name in _EXPORT.findall(script(schedule_id).read_bytes())]


def add_variables(schedule_id: UUID, variables: Mapping[str, str]) -> None:
    """Adds to a schedule's script those of the variables that it does not set yet."""
    held = variables_in(schedule_id)
    if lines := "".join(f"\n{_export(name, value)}" for name, value in variables.items() if name not in held):
        start, first_export, rest = script(schedule_id).read_bytes().partition(b"\nexport ")
        _replace(schedule_id, start + os.fsencode(lines) + first_export + rest)


def remove_variables(schedule_id: UUID, names: Collection[str]) -> None:
    """Rewrites a schedule's script without these variables."""
    text = script(schedule_id).read_bytes()
    _replace(schedule_id, _EXPORT.sub(lambda line: b"" if line[1].decode() in names else line[0], text))


def _export(name: str, value: str) -> str:
    """The line of a script that sets a variable."""
    return f"export {name}={shlex.quote(value)}"


def _replace(schedule_id: UUID, text: bytes) -> None:
    """Replaces a schedule's script at once, so that cron never starts half of it."""
    with atomic_file(script(schedule_id)) as partial:
        partial.touch(mode=0o600)
        partial.write_bytes(text)
