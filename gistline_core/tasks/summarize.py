"""The `summarize` task."""

from collections.abc import Sequence

from gistline_core.config import Parameters
from gistline_core.data.readers import ColumnSpec
from gistline_core.inference.families.family import Family
from gistline_core.inference.manifest import Manifest
from gistline_core.inference.vocabulary import Vocabulary
from gistline_core.inference.writer import room_for_source
from gistline_core.scoring.metrics.descriptive import COPIED, OMITTED, WORDS
from gistline_core.scoring.metrics.faithfulness import FAITHFULNESS, UNSUPPORTED
from gistline_core.tasks.long_sources import supported_pairs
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
        """The checked parameters, with the faithfulness metrics and the descriptive ones, which every summary gets."""
        score = parameters.score.including(UNSUPPORTED)
        if score.judge:
            score = score.including(FAITHFULNESS)
        score = score.including(COPIED, WORDS, OMITTED)
        return super().prepare(parameters.model_copy(update={"score": score}))

    def prefix(self, family: Family, columns: Sequence[str]) -> str:
        return _PREFIXES[family.prompting]

    def fitting_pairs(
        self, source: str, target: str, vocabulary: Vocabulary, manifest: Manifest
    ) -> list[tuple[str, str]]:
        return supported_pairs(source, target, vocabulary, room_for_source(vocabulary, manifest))
