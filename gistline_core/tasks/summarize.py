from collections.abc import Sequence

from gistline_core.config import Parameters
from gistline_core.data.readers import ColumnSpec
from gistline_core.inference.families.family import Family
from gistline_core.scoring.metrics.faithfulness import FAITHFULNESS, UNSUPPORTED
from gistline_core.tasks.seq2seq import Seq2Seq

_USUAL_NAMES = (
    ("article", "highlights"),
    *((source, "summary") for source in ("document", "dialogue", "text", "article")),
    ("src", "tgt"),
    ("source", "target"),
)


class Summarize(Seq2Seq):
    name = "summarize"
    columns = ColumnSpec(
        ("source", "target"), _USUAL_NAMES, sample="summarize", targets_are_shorter=True, sources_are_long=True
    )
    validation_metrics = ("rouge1", "rouge2", "rougeL")
    has_lead_baseline = True
    stays_within_source = True

    def prepare(self, parameters: Parameters) -> Parameters:
        """The checked parameters, with the metrics of faithfulness added, which every summary is given."""
        score = parameters.score.including(UNSUPPORTED)
        if score.judge:
            score = score.including(FAITHFULNESS)
        return super().prepare(parameters.model_copy(update={"score": score}))

    def prefix(self, family: Family, columns: Sequence[str]) -> str:
        return {"none": "", "prefix": "summarize: ", "instruction": "Summarize this text.\n\n"}[family.prompting]
