"""Checks the metrics before anything is trained, and pins what they need."""

from collections.abc import Iterable

from gistline_core.config import ScoreSettings
from gistline_core.config.data import listed
from gistline_core.config.model import ModelSettings
from gistline_core.config.scores import BY_LENGTH, DEFAULT_JUDGE
from gistline_core.data.rows import Rows, columns_of
from gistline_core.errors import InputError
from gistline_core.inference.families import family_of
from gistline_core.inference.records import cell_at
from gistline_core.messages import log
from gistline_core.models.pins import ModelPin, NoRegistry, pin_model
from gistline_core.scoring.hf_evaluate import per_row_titles
from gistline_core.scoring.judge import judge_class
from gistline_core.scoring.metrics import METRICS_BY_NAME, metric_for
from gistline_core.scoring.metrics.user_function import UserFunction
from gistline_core.scoring.pinned import Scoring

_TAKEN_NAMES = ("loss", "source", "targets", "prediction", "seen", "columns", "rows")


def pin_metrics(settings: ScoreSettings, needed: Iterable[str] = (), offline: bool = False) -> Scoring:
    """`needed` are those that the gate cannot do without."""
    settings = settings.including(*(one for one in settings.extra_metrics if ":" in one))
    extra = [one for one in settings.extra_metrics if ":" not in one]
    from_evaluate = [title for name in extra for title in per_row_titles(name)]
    metrics = [metric_for(one) for one in settings.metrics if one not in from_evaluate]
    functions = [one for one in metrics if isinstance(one, UserFunction)]
    for one in metrics:
        if one in functions and (
            one.name in (*METRICS_BY_NAME, *_TAKEN_NAMES) or [other.name for other in metrics].count(one.name) > 1
        ):
            raise InputError(f"There is a metric or a field named {one.name} already. Rename your function.")
        if one not in functions and one.name not in METRICS_BY_NAME:
            known = ", ".join([*METRICS_BY_NAME, *from_evaluate])
            raise InputError(
                f"There is no metric {one.name} with a value for each row. There are: {known}, and FILE.py:FUNCTION."
            )
    for function in functions:
        function.load()
    names = [one for one in settings.metrics if one not in from_evaluate]
    judge = _pin_judge(settings.judge, "faithfulness" in needed, offline) if "faithfulness" in names else None
    pinned = {
        "metrics": [one for one in names if judge or one != "faithfulness"] or ["gen_len"],
        "extra_metrics": extra,
        "slices": [],  # they only regroup the scores
        "judge_pin": judge,
        "code": {one.name: one.code_hash for one in functions},
    }
    return Scoring.model_validate(dict(settings) | pinned)


def _pin_judge(name: str | None, needed: bool, offline: bool) -> ModelPin | None:
    """A run that did not ask for the default judge does not fail for want of it."""
    if not name:
        raise InputError(f"faithfulness needs a judge: --set score.judge={DEFAULT_JUDGE}")
    try:
        pin = pin_model(ModelSettings(name=name, local_files_only=offline), NoRegistry())
        judge_class(name, family_of(pin.fetch(NoRegistry(), weights=False)))
        pin.fetch(NoRegistry())
    except InputError as error:
        if needed or name != DEFAULT_JUDGE:
            raise InputError(
                f"score.judge: {str(error).removeprefix('score.judge: ').replace('--model', 'it')}"
            ) from error
        cause = str(error).splitlines()[0]
        log.warning(f"Faithfulness is not measured: {cause} To do without this warning, set score.judge=null.")
        return None
    return pin


def check_columns(rows: Rows, slices: list[str], incumbent: str | None = None) -> None:
    wanted = {"score.slices": [one for one in slices if one != BY_LENGTH], "gate.incumbent": listed(incumbent)}
    cells = [columns_of(row) for row in rows] if any(wanted.values()) else []
    for key, column in ((key, column) for key, columns in wanted.items() for column in columns):
        if all(cell_at(row, column) in (None, "") for row in cells):
            known = ", ".join(dict.fromkeys(name for row in cells for name in row))
            raise InputError(
                f"{key}: no test row has a value in {column!r}. Besides their targets, they have: {known}."
            )
