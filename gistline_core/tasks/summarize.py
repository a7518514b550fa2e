from collections.abc import Sequence
from typing import Any

from gistline_core.data.shape import Shape
from gistline_core.tasks.seq2seq import T5_FAMILY, Seq2Seq


class Summarize(Seq2Seq):
    name = "summarize"
    shape = Shape(
        sample="summarize",
        usual_columns=(
            ("article", "highlights"),
            ("document", "summary"),
            ("dialogue", "summary"),
            ("text", "summary"),
            ("article", "summary"),
            ("src", "tgt"),
            ("source", "target"),
        ),
        targets_are_shorter=True,
    )
    validation_metrics = ("rouge1", "rouge2", "rougeL")
    has_lead_baseline = True

    def prefix(self, config: dict[str, Any], columns: Sequence[str]) -> str:
        return "summarize: " if config.get("model_type") in T5_FAMILY else ""
