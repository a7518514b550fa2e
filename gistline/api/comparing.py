import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel

from gistline.api.arguments import Settings, as_path
from gistline.launch.request import ready_pin
from gistline.launch.stack import find_registry
from gistline_core.config import load_config
from gistline_core.errors import InputError
from gistline_core.files import atomic_file, hash_values
from gistline_core.home import home
from gistline_core.messages import quiet_libraries
from gistline_core.report import two_models
from gistline_core.report.pages import write_page
from gistline_core.report.result import score_card
from gistline_core.scoring.bootstrap import PairedTest
from gistline_core.tasks import TASKS


class CompareResult(BaseModel):
    models: list[str]
    metrics: list[dict[str, float]]
    """Of each model."""
    settings: dict[str, Any] | None
    """Those that differ, each with its two values."""
    reason: str | None
    comparison: PairedTest | None
    slices: dict[str, Any]
    warnings: list[str]
    report: str

    def _repr_html_(self) -> str:
        systems = dict(zip(self.models, self.metrics, strict=True))
        return score_card(self.models[1], self.reason, systems, self.warnings, self.report)


def compare(
    first: str | Path,
    second: str | Path,
    *,
    data: Any = None,
    output: str | Path | None = None,
    settings: Settings = None,
    stack: str | None = None,
) -> CompareResult:
    """Tests the second model against the first, on `data` or else on the second's test rows."""
    quiet_libraries()
    registry = find_registry(stack)
    with as_path(data) as path, TemporaryDirectory(prefix="gistline-") as folder:
        report = Path(output or home("comparisons") / f"{hash_values(first, second, path, settings)[:12]}.html")
        if report.is_dir() or not report.absolute().parent.is_dir():
            raise InputError(f"--output {report}: give a file in a folder that exists.")
        theirs, ours = (
            two_models.Contender(ready_pin(str(one), settings, (), registry), registry) for one in (first, second)
        )
        flags = {"data.path": path, "score.slices": [] if path else ours.settings.get("score.slices", [])}
        parameters = load_config(task := ours.manifest.task, flags=flags | dict(settings or {})).parameters
        parameters = parameters.model_copy(update={"score": TASKS[task].prepare(parameters).score})
        findings = two_models.compare(theirs, ours, parameters, Path(folder))
        with atomic_file(report) as partial:
            shutil.copyfile(write_page(findings, Path(folder)).path, partial)
        found = findings.result(run_id="", report=str(report.absolute()))
        return CompareResult(
            models=[theirs.pin.name, ours.pin.name],
            metrics=[found.baselines["champion"], found.metrics],
            settings=findings.differences,
            **found.model_dump(include={"reason", "comparison", "slices", "warnings", "report"}),
        )
