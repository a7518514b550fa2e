from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gistline.api.arguments import Settings, as_path
from gistline.launch.request import build_request
from gistline.launch.run import run_request
from gistline_core.messages import log, show_messages
from gistline_core.report.result import RunResult


def run(
    pipeline: str,
    *,
    data: Any = None,
    model: str | Path | None = None,
    name: str | None = None,
    output: str | Path | None = None,
    config: str | Path | Sequence[str | Path] = (),
    settings: Settings = None,
    promote: bool | None = None,
    cache: bool = True,
    stack: str | None = None,
    verbose: bool = False,
) -> RunResult:
    """Runs a pipeline as the command line does. `settings` maps dotted keys to values, like `--set`."""
    show_messages(verbose)
    files = [config] if isinstance(config, str | Path) else config
    with as_path(data) as path:
        flags = {"data.path": path, "model.name": model, "name": name, "output": output, "promote": promote}
        given = {key: value for key, value in flags.items() if value is not None} | dict(settings or {})
        result = run_request(
            build_request(pipeline, files, given | ({} if cache else {"enable_cache": False}), stack=stack)
        )

    for warning in result.warnings:
        log.warning(warning)
    return result
