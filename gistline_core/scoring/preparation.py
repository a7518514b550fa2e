"""Checks the metrics before anything is trained, and pins what they need."""

from collections.abc import Iterable

from gistline_core.config import Parameters, ScoreSettings
from gistline_core.config.data import listed
from gistline_core.config.evaluation import BY_LENGTH, JUDGE_ROWS
from gistline_core.data.readers.origin import TEACHER_SUMMARY
from gistline_core.data.rows import Rows, columns_of
from gistline_core.errors import InputError, plural
from gistline_core.inference.device import Device
from gistline_core.inference.manifest import DEFAULT_JUDGE, STOCK_JUDGES
from gistline_core.inference.records import cell_at
from gistline_core.messages import log
from gistline_core.scoring.baselines import has_teachers_text, is_by_teacher
from gistline_core.scoring.hf_evaluate import per_row_titles
from gistline_core.scoring.judge_pins import JudgePin, can_read_most, pin_judge
from gistline_core.scoring.metrics import METRICS_BY_NAME, metric_for
from gistline_core.scoring.metrics.metric import Metric, Scoring
from gistline_core.scoring.metrics.user_function import UserFunction

_TAKEN_NAMES = ("loss", "source", "targets", "prediction", "confidence", "withheld", "seen", "columns", "rows")


def pin_metrics(
    settings: ScoreSettings, needed: Iterable[str] = (), offline: bool = False, device: Device | None = None
) -> Scoring:
    """The settings, checked, with the judge and the code of the user's metrics pinned.

    `needed` names the metrics that the caller cannot do without. Faithfulness is otherwise dropped if the default judge
    is not available. A judge of the user's own is tried on the device.
    """
    settings = settings.including(*(metric for metric in settings.extra_metrics if ":" in metric))
    extra = [metric for metric in settings.extra_metrics if ":" not in metric]
    from_evaluate = [title for name in extra for title in per_row_titles(name)]
    names = [metric for metric in settings.metrics if metric not in from_evaluate]
    metrics = [metric_for(name) for name in names]
    _check_names(metrics, from_evaluate)

    functions = [metric for metric in metrics if isinstance(metric, UserFunction)]
    for function in functions:
        function.load()

    judge = None
    if any(metric.needs_judge for metric in metrics):
        is_judge_needed = any(metric_for(name).needs_judge for name in needed)
        judge = _pin_judge(settings, is_judge_needed, offline, device)

    measurable = [name for name in names if judge or not metric_for(name).needs_judge]
    pinned = {
        "metrics": measurable or ["gen_len"],
        "extra_metrics": extra,
        "slices": [],  # they only regroup the scores
        "judge_rows": JUDGE_ROWS if settings.judge_rows == "auto" else settings.judge_rows,
        "judge_pin": judge,
        "judge_missing": measurable != names,
        "code": {function.name: function.code_hash for function in functions},
    }
    return Scoring.model_validate(dict(settings) | pinned)


def _check_names(metrics: list[Metric], from_evaluate: list[str]) -> None:
    """Refuses a metric that does not exist, and a user's function whose name is taken."""
    names = [metric.name for metric in metrics]
    for metric in metrics:
        if isinstance(metric, UserFunction):
            if metric.name in (*METRICS_BY_NAME, *_TAKEN_NAMES) or names.count(metric.name) > 1:
                raise InputError(f"There is a metric or a field named {metric.name} already. Rename your function.")
        elif metric.name not in METRICS_BY_NAME:
            known = ", ".join([*METRICS_BY_NAME, *from_evaluate])
            raise InputError(
                f"There is no metric {metric.name} with a value for each row. "
                f"Choose one of {known}, or name a function of your own as FILE.py:FUNCTION."
            )


def _pin_judge(settings: ScoreSettings, needed: bool, offline: bool, device: Device | None) -> JudgePin | None:
    """The pin of the judge.

    None, with a warning, if a stock judge is not available and not `needed`: a run that did not ask for a judge
    should not fail for lack of one. Any other failure is an `InputError`.
    """
    if not settings.judge:
        raise InputError(f"The metric faithfulness needs a judge. Name one, as in --set score.judge={DEFAULT_JUDGE}.")
    try:
        return pin_judge(settings, offline, device)
    except InputError as error:
        if needed or settings.judge not in STOCK_JUDGES:
            raise InputError(f"score.judge: {error}") from error
        cause = str(error).splitlines()[0]
        log.warning(
            f"Faithfulness is not measured: {cause} While the judge is missing, the gate replaces no champion. "
            "To do without a judge, set score.judge=off."
        )
        return None


def for_language(settings: ScoreSettings, rows: Iterable[tuple[str, str]], needed: Iterable[str] = ()) -> ScoreSettings:
    """The settings without faithfulness if the judge cannot read most of the rows, each a source and its reference.

    Raises InputError instead if faithfulness is among the `needed` metrics.
    """
    without_judge = [name for name in settings.metrics if not metric_for(name).needs_judge]
    if without_judge == settings.metrics or can_read_most(settings, rows):
        return settings
    message = (
        f"Faithfulness cannot be measured: {settings.judge} reads only English, and most of these rows are in another "
        "language. Set score.judge to a model or an endpoint that reads their language."
    )
    if any(metric_for(name).needs_judge for name in needed):
        raise InputError(message)
    log.warning(message)
    return settings.model_copy(update={"metrics": without_judge})


def how_to_get_a_decision(parameters: Parameters, test_rows: Rows) -> str | None:
    """For a run that learns from an LLM, a line on how to compare the two. None if the test rows allow that already."""
    if parameters.gate.incumbent or any(has_teachers_text(columns_of(row)) for row in test_rows):
        return None
    teacher = "" if parameters.teacher.name else "--teacher TEACHER "
    return (
        f"To learn whether the model can replace your LLM, add {teacher}--set gate.margin=POINTS, where POINTS is how "
        f"far the model may score below the LLM. The LLM then also summarises the {plural(len(test_rows), 'test row')}."
    )


def check_columns(rows: Rows, slices: list[str], incumbent: str | None = None) -> None:
    """Refuses a slice column or an incumbent column in which no test row has a value."""
    columns_by_setting = {
        "score.slices": [column for column in slices if column != BY_LENGTH],
        "gate.incumbent": [column for column in listed(incumbent) if not _names_references(column, rows)],
    }
    if not any(columns_by_setting.values()):
        return

    cells_by_row = [columns_of(row) for row in rows]
    for setting, columns in columns_by_setting.items():
        for column in columns:
            if all(cell_at(cells, column) in (None, "") for cells in cells_by_row):
                known = ", ".join(dict.fromkeys(name for cells in cells_by_row for name in cells))
                raise InputError(
                    f"{setting}: no test row has a value in {column!r}. Besides their targets, they have: {known}."
                )


def _names_references(column: str, rows: Rows) -> bool:
    """Whether an incumbent's column stands for the rows' own references."""
    if column in rows.target_columns():
        return True
    return column == TEACHER_SUMMARY and any(is_by_teacher(columns_of(row)) for row in rows)
