"""The model and the LLM side by side in words, the same for the terminal, the report and the model card."""

from collections.abc import Iterator

import numpy as np

from gistline_core.data.readers.origin import COMPLETION_TOKENS, PROMPT_TOKENS, SECONDS
from gistline_core.promotion.decision import Decision
from gistline_core.promotion.side_by_side import ANSWERS, ModelSide


def decision_table(decision: Decision) -> list[tuple[str, str, str]]:
    """The lines of the table, each with its heading, the model's cell and the LLM's. The first names the two."""
    model, llm = decision.model, decision.llm
    doubtful = "unknown: no judge read both", "unknown"
    if model.doubtful is not None and llm.doubtful is not None:
        doubtful = f"{model.doubtful:.0f}%", f"{llm.doubtful:.0f}%"

    llm_time = f"unknown: no {SECONDS} in the data" if llm.seconds is None else f"{amount(llm.seconds)} s"
    model_cost = "unknown: set cost.machine_hour" if model.cost_of_1000 is None else amount(model.cost_of_1000)
    if llm.cost_of_1000 is not None:
        llm_cost = amount(llm.cost_of_1000)
    elif llm.prompt_tokens is None:
        llm_cost = f"unknown: no {PROMPT_TOKENS} and {COMPLETION_TOKENS} in the data"
    else:
        llm_cost = "unknown: set cost.prompt_tokens and cost.completion_tokens"

    return [
        ("", "The model", llm.name[0].upper() + llm.name[1:]),
        ("Summaries that the checks doubt", *doubtful),
        ("Unsupported numbers or names", f"{model.unsupported:.0f}%", f"{llm.unsupported:.0f}%"),
        ("Length", f"{model.gen_words:.0f} words", f"{llm.gen_words:.0f} words"),
        ("Copied from the source", f"{model.copied:.0f}%", f"{llm.copied:.0f}%"),
        ("Time for one answer", _model_time(model), llm_time),
        (f"Cost of {ANSWERS:,} answers", model_cost, llm_cost),
    ]


def decision_notes(decision: Decision) -> Iterator[str]:
    """Yields the sentences on what the table's figures can show."""
    model, llm = decision.model, decision.llm
    if model.doubtful is not None:
        yield (
            "The checks miss some errors and doubt paraphrase, which favours a small model that copies. So their "
            "doubts only serve to compare the two, and are not error rates."
        )
    if model.seconds is not None and not model.timed_alone:
        yield "The model was timed in batches. An answer that is asked for alone takes longer."
    if model.cost_of_1000 is not None and model.seconds_in_batches is not None:
        yield (
            "The model's cost assumes that this run's machine is never idle, and answers in batches at "
            f"{amount(model.seconds_in_batches)} s an answer."
        )
        if decision.cheaper and model.cost_of_1000 and llm.cost_of_1000:
            break_even = 3600 / model.seconds_in_batches * model.cost_of_1000 / llm.cost_of_1000
            yield f"If you pay for idle time too, the model is cheaper only above {amount(break_even)} answers an hour."
    if llm.prompt_tokens is not None and llm.completion_tokens is not None:
        yield f"The LLM reads {llm.prompt_tokens:,.0f} tokens for an answer, and writes {llm.completion_tokens:,.0f}."


def _model_time(model: ModelSide) -> str:
    """The cell with the model's time, which says how it was measured and how much of it is the judge's."""
    if model.seconds is None:
        return "unknown"
    text = (
        f"{amount(model.seconds)} s" if model.timed_alone else f"{amount(model.seconds)} s when answering many at once"
    )
    return f"{text}, of which {amount(model.judge_seconds)} s for checking it" if model.judge_seconds else text


def amount(value: float) -> str:
    """A time, a price or a rate, to three significant digits or to the unit."""
    if value >= 100:
        return f"{value:,.0f}"
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")
