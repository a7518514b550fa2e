"""The kinds of judge, one in each file, and the test that a model must pass to be one."""

import functools
from pathlib import Path

from ...device import Device
from ...endpoint import Endpoint
from ...errors import InputError
from ...families import family_of
from ...families.family import Family
from ..finding import DOUBTFUL_BELOW
from ..judge import Judge
from .entailment import EntailmentJudge, entailment_label
from .remote import RemoteJudge
from .yes_no import YesNoJudge

PROBE_TEXT = "Anna bought a red lamp on Monday. It arrived the next day, and it works."
PROBE_TRUE_CLAIM = "Anna bought a lamp."
PROBE_FALSE_CLAIM = "The lamp never arrived."


def judge_class(family: Family) -> type[YesNoJudge | EntailmentJudge] | None:
    """The kind of judge that a model of this architecture can be, or None if it can be none."""
    if family.labels and entailment_label(family) is not None:
        return EntailmentJudge
    if family.is_encoder_decoder and not family.labels:
        return YesNoJudge
    return None


def load_judge(model: Path | Endpoint, device: Device) -> Judge:
    """The judge in this folder or behind this endpoint. Raises InputError unless it tells a plain truth from a lie."""
    judge: Judge
    if isinstance(model, Endpoint):
        judge = RemoteJudge(model)
    else:
        family = family_of(model)
        kind = judge_class(family)
        if kind is None:
            raise InputError(
                "This model cannot judge, because it neither answers questions nor classifies entailment.\n"
                "Name another judge, such as google/flan-t5-large."
            )
        judge = kind(family, device)

    pairs = [(PROBE_TEXT, PROBE_TRUE_CLAIM), (PROBE_TEXT, PROBE_FALSE_CLAIM)]
    true, false = (100 * probability for probability in judge.implies(pairs))
    if not true >= DOUBTFUL_BELOW > false:
        raise InputError(
            f"This model cannot judge. In a simple test, it gives a true sentence {true:.0f} of 100 points, and a "
            f"false one {false:.0f}.\nName another judge, such as google/flan-t5-large."
        )
    return judge


def shared_judge(folder: Path, revision: str | None, device: Device) -> Judge:
    """The judge in a folder, whose files have this revision.

    The last one on a CPU stays loaded, since a run opens it for each system that it reranks or scores. A GPU's memory
    is needed by other steps.
    """
    return _kept_judge(folder, revision, device) if device.kind == "cpu" else load_judge(folder, device)


@functools.lru_cache(maxsize=1)
def _kept_judge(folder: Path, revision: str | None, device: Device) -> Judge:
    """The judge in a folder. The revision is in the cache's key, because a folder's files can change."""
    return load_judge(folder, device)
