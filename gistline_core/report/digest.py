"""What a run found, as far as the first screen of its report needs it.

It holds no text from the data. A version keeps it beside its report, so that `refresh` can write that screen anew.
"""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from gistline_core.inference.manifest import Guard
from gistline_core.promotion.verdict import Reviewed
from gistline_core.report.conclusion import Conclusion

DIGEST_FILE = "digest.json"

Rated = list[tuple[float, bool]]
"""For each of some answers, its confidence and whether it is held to be wrong."""


class Digest(BaseModel):
    """The part of a report's first screen that later votes and promotions leave as it is."""

    kind: Literal["training", "evaluation", "comparison"]
    model: str
    task: str
    date: datetime
    run: str | None = None
    """The name of the ZenML run. None for a comparison, which is no run."""
    rows: int
    score: str
    """The model's own score, in a sentence."""
    conclusion: Conclusion | None = None
    """The gate's verdict in everyday words. None for an evaluation."""
    rival: str | None = None
    """The champion that the model was compared with, or the first of two compared models."""
    review: Reviewed | None = None
    llm: str | None = None
    """What the sentences call the LLM that the model could replace."""
    llm_answer: str | None = None
    """Whether the model can replace that LLM, in a sentence."""
    llm_conclusion: Conclusion | None = None
    error_rate: str
    """How often the model is wrong, as far as the run could tell without people."""
    suggestion: str | None = None
    """What would most likely make the next model better."""
    guard: Guard | None = None
    withheld: int = 0
    doubts: Rated | None = None
    """The judge's doubts. None if that judge also gave the confidences or chose the summaries."""
