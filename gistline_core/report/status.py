"""What has become of a version since its run: its place in the registry, and what people have said of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from gistline_core.inference.manifest import Guard
from gistline_core.models.folder import read_manifest
from gistline_core.models.pins import ModelPin
from gistline_core.registry.client import Registry
from gistline_core.registry.history import champions
from gistline_core.registry.labels import Label, LabelSummary, confidence_in, labels_of, preferences_of
from gistline_core.registry.privacy import may_quote
from gistline_core.registry.version import CHAMPION, Version
from gistline_core.report.digest import Rated
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.votes import Preference

Role = Literal["champion", "chosen_by_hand", "replaced", "rolled_back", "waiting", "candidate"]


@dataclass(frozen=True)
class Status:
    """A model's present role and its votes. The defaults are those of a model that is in no registry."""

    version: Version | None = None
    role: Role | None = None
    reason: str | None = None
    """The gate's latest verdict. None under `report.text=false` too, since it may quote a slice."""
    people: LabelSummary | None = None
    preferences: list[Preference] = field(default_factory=list)
    labelled: Rated = field(default_factory=list)
    """People's labels, each with its confidence on the scale of the report's guard."""

    @classmethod
    def of(cls, registry: Registry, version: Version) -> Self:
        """The version's status now."""
        labels = labels_of(registry, version)
        return cls(
            version=version,
            role=_role_of(registry, version),
            reason=version.reason if may_quote(registry, version) else None,
            people=LabelSummary.of(labels),
            preferences=preferences_of(registry, version),
            labelled=_rated(labels, version.guard),
        )


def status_of(registry: Registry, model: ModelPin, tested: Evaluation) -> Status:
    """The status of a model as it was tested. Votes are about a version's stored decoding, and not about another."""
    if model.origin != "registry":
        return Status()
    version = registry.get(model.name)
    if model.manifest and model.manifest.decoding != read_manifest(registry.place(version)).decoding:
        return Status()
    status = Status.of(registry, version)
    if not status.people:
        return status
    guard = model.manifest.guard if model.manifest else version.guard
    return replace(status, labelled=_rated(labels_of(registry, version), guard, tested.predictions()))


def is_withheld(prediction: dict[str, Any]) -> bool:
    """Whether the guard keeps a stored prediction from readers."""
    return confidence_in(prediction) is not None and bool(prediction["withheld"])


def _role_of(registry: Registry, version: Version) -> Role:
    """The version's role. A rollback takes a version out of the history of champions, and a successor does not."""
    if CHAMPION in version.aliases:
        return "champion" if version.promoted_by == "gate" else "chosen_by_hand"
    if version.waiting:
        return "waiting"
    if any(former.version == version.version for former in champions(registry, version.name)):
        return "replaced"
    return "rolled_back" if version.promoted_by else "candidate"


def _rated(labels: list[Label], guard: Guard | None, predictions: Iterable[dict[str, Any]] = ()) -> Rated:
    """The confidence and the label of each summary that has a confidence on the scale of this guard.

    That is the one in the predictions, or else the one that was stored with the label.
    """
    judge = guard.judge_name if guard else None
    confidences = {(label.source, label.summary): label.confidence for label in labels if label.guard_judge == judge}
    confidences |= {(row["source"], row["prediction"]): confidence_in(row) for row in predictions}
    pairs = ((confidences.get((label.source, label.summary)), not label.faithful) for label in labels)
    return [(confidence, is_wrong) for confidence, is_wrong in pairs if confidence is not None]
