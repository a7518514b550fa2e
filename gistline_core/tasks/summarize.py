"""The `summarize` task."""

from collections.abc import Sequence

from gistline_core.config import Parameters
from gistline_core.data.readers import ColumnSpec
from gistline_core.inference.families.family import Family
from gistline_core.scoring.metrics.faithfulness import FAITHFULNESS, UNSUPPORTED
from gistline_core.tasks.seq2seq import Seq2Seq

# The source and target columns of well-known data sets.
_USUAL_NAMES = (
    ("article", "highlights"),
    ("document", "summary"),
    ("dialogue", "summary"),
    ("text", "summary"),
    ("article", "summary"),
    ("src", "tgt"),
    ("source", "target"),
)
# By the way in which a model family is prompted.
_PREFIXES = {"none": "", "prefix": "summarize: ", "instruction": "Summarize this text.\n\n"}


class Summarize(Seq2Seq):
    """The task of writing a short text that stays faithful to a longer source."""

    name = "summarize"
    columns = ColumnSpec(
        ("source", "target"), _USUAL_NAMES, sample="summarize", targets_are_shorter=True, sources_are_long=True
    )
    validation_metrics = ("rouge1", "rouge2", "rougeL")
    has_lead_baseline = True
    stays_within_source = True

    def prepare(self, parameters: Parameters) -> Parameters:
        """The checked parameters, with the faithfulness metrics added, since every summary is scored by them."""
        score = parameters.score.including(UNSUPPORTED)
        if score.judge:
            score = score.including(FAITHFULNESS)
        return super().prepare(parameters.model_copy(update={"score": score}))

    def prefix(self, family: Family, columns: Sequence[str]) -> str:
        return _PREFIXES[family.prompting]
