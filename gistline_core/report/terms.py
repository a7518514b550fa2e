"""The field's terms in everyday words, for a reader of a report who knows no machine learning."""

from collections.abc import Iterator

from gistline_core.promotion.explanation import rival_in_words
from gistline_core.promotion.pair import DOUBTFUL
from gistline_core.promotion.verdict import Rival
from gistline_core.scoring.bootstrap import PairedTest
from gistline_core.scoring.metrics import direction, figure, label
from gistline_core.scoring.metrics.faithfulness import UNSUPPORTED

JUDGE = "the judge, an AI that checks summaries"
GUARD = ("Guard", "the filter that withholds answers of low confidence from your readers.")
_OF_WORDING = ("rouge", "bleu", "chrf")  # how the names of these metrics begin
_MEANINGS = {
    "faithfulness": "the judge's trust in its summaries",
    UNSUPPORTED: "numbers or names that the text lacks",
    "perplexity": "how unsure it is of a hidden word",
    "accuracy": "guessing hidden words",
    "seconds": "the time that an answer takes",
}


def plain_rival(rival: Rival) -> str:
    """What the first screen calls the system that a model was compared with."""
    match rival.kind:
        case "champion":
            return rival.name or "the champion"
        case "untuned":
            return "the model that it started from"
        case _:
            return rival_in_words(rival)


def meaning(metric: str) -> str:
    """What a metric measures, with its name, such as `matching the wording of your examples (ROUGE-L)`."""
    words = "matching the wording of your examples" if metric.startswith(_OF_WORDING) else _MEANINGS.get(metric)
    name = label(metric) if direction(metric) > 0 else f"{label(metric)}, lower is better"
    return f"{words} ({name})" if words else name


def both_scores(test: PairedTest) -> str:
    """A sentence with the two scores of a paired test, and what they measure."""
    rows = f"On {test.rows:,} test texts,"
    if test.metric == DOUBTFUL.name:
        return f"{rows} automatic checks doubt {test.ours:.0f}% of its summaries, against {test.theirs:.0f}%."
    return f"{rows} it scores {figure(test.ours)} against {figure(test.theirs)} for {meaning(test.metric)}."


def version_term(model: str) -> Iterator[tuple[str, str]]:
    """Yields the definition of a name such as `support@2`, if the model has one of that form."""
    name, _, number = model.rpartition("@")
    if name and number.isdigit():
        yield model, f"version {number} of your model “{name}”."


def glossary(
    metric: str, has_champion: bool, has_judge: bool, has_llm: bool, has_guard: bool, by_models: bool
) -> Iterator[tuple[str, str]]:
    """Yields each term that the report leans on, with its definition. `by_models` is about the references."""
    if has_champion:
        yield "Champion", "the version in use."
    if has_llm:
        yield "LLM, or incumbent", "the large AI model, or other system, that does this job for you today."
    if metric.startswith(_OF_WORDING):
        author = "which here another AI model wrote" if by_models else "taken to be right"
        yield "Reference", f"an example answer from your data, {author}."
        yield label(metric), "likeness in wording to the references, from 0 to 100. It does not show what is true."
    if has_judge:
        yield "Judge", "a second AI model, which checks each summary against its text. It misses some errors."
    if has_guard:
        yield GUARD
