"""The kinds of judge, one in each file, and which kind a model is."""

from pathlib import Path

from ...device import Device
from ...errors import InputError
from ...families import family_of
from ...families.family import Family
from ..judge import Judge
from .entailment import EntailmentJudge, entailment_label
from .yes_no import YesNoJudge


def judge_class(family: Family) -> type[YesNoJudge | EntailmentJudge] | None:
    """The kind of judge that this model can be, or None if it can be none."""
    if family.labels and entailment_label(family) is not None:
        return EntailmentJudge
    if family.is_encoder_decoder and not family.labels:
        return YesNoJudge
    return None


def load_judge(folder: Path, device: Device) -> Judge:
    """The judge whose model is in this folder."""
    family = family_of(folder)
    kind = judge_class(family)
    if kind is None:
        raise InputError(f"The model in {folder} cannot judge.")
    return kind(family, device)
