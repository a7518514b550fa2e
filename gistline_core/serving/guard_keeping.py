"""The rule that a server takes another version only with as strong a guard as it started with."""

import math

from gistline_core.config import Parameters
from gistline_core.config.loading import with_settings
from gistline_core.errors import InputError
from gistline_core.inference.device import Device
from gistline_core.inference.manifest import Guard, Promise
from gistline_core.models.judges import with_pinned_guard
from gistline_core.models.pins import ModelPin
from gistline_core.promotion.guards import protects_less
from gistline_core.registry.client import Registry
from gistline_core.registry.guarding import apply_guard_settings
from gistline_core.registry.labels import labels_of
from gistline_core.scoring.calibration import LEVEL, TooFewLabels, fewest_labels

_GROWTH = 1.5
"""A version is calibrated again once its labels have grown by this factor, whether they say right or wrong."""


class Unguarded(InputError):
    """A version cannot have the server's guard. Trying again is of no use before it has `labels_needed` labels."""

    def __init__(self, message: str, labels_needed: float = math.inf) -> None:
        super().__init__(message)
        self.labels_needed = labels_needed


class GuardKeeper:
    """Gives each later version of a server a guard as strong as `guard`, that of the version `first`."""

    def __init__(
        self, first: str, guard: Guard | None, registry: Registry, parameters: Parameters, device: Device
    ) -> None:
        self.guard = guard
        self.registry = registry
        # A threshold suits only its judge. That one is pinned, so it need not be looked up and tried again.
        self.parameters = with_settings(parameters, {"score.judge": guard.judge}) if guard else parameters
        self.device = device
        self._chosen = {first: guard}
        """The guard that each version was given, so that a rollback needs no new calibration."""
        self._failed_tries: dict[str, list[int]] = {}
        """For each version, the number of labels at each calibration that was refused."""

    def guarded(self, pin: ModelPin) -> ModelPin:
        """The pin with the guard of the settings or its own, or else one that its labels give for the promise.

        `pin` has only the guard that is stored with it. Raises `Unguarded` if the result would be too weak.
        """
        if self.guard and self.guard.promise:
            return self._with_promise(pin, self.guard.promise)

        pin = apply_guard_settings(pin, self.registry, self.parameters, self.device)
        if protects_less(pin.manifest.guard if pin.manifest else None, self.guard):
            raise Unguarded(
                "That version has no stored guard that withholds answers. "
                "Promote a version that has one, or restart the server with --set guard.threshold=NUMBER."
            )
        return pin

    def _with_promise(self, pin: ModelPin, promise: Promise) -> ModelPin:
        """The pin with a guard that promises as much: the one that it had before, its own, or a newly chosen one."""
        assert pin.manifest
        known = pin.manifest.with_guard(self._chosen.get(pin.name, pin.manifest.guard))
        known = with_pinned_guard(known)  # which has no promise if its judge has changed
        if known.promise and known.promise.device == promise.device and not protects_less(known.guard, self.guard):
            return pin.run_as(known)

        pin = self._calibrated(pin, promise.max_error)
        assert pin.manifest
        self._chosen[pin.name] = pin.manifest.guard
        return pin

    def _calibrated(self, pin: ModelPin, max_error: float) -> ModelPin:
        """The pin with a threshold from its labels, if there are enough for its next try and that passes."""
        failed = self._failed_tries.setdefault(pin.name, [])
        labels = len(labels_of(self.registry, self.registry.get(pin.name)))
        level, needed = _next_try(failed, max_error)
        if labels < needed:
            raise Unguarded(
                f"To choose a threshold for that version, the server needs at least {needed:,} labels, "
                f"and there are {labels:,}. "
                f"`gistline review {pin.name}` collects them.",
                needed,
            )

        parameters = with_settings(self.parameters, {"guard.max_error": max_error})
        try:
            return apply_guard_settings(pin, self.registry, parameters, self.device, level)
        except TooFewLabels as error:
            failed.append(labels)
            _, needed = _next_try(failed, max_error)
            raise Unguarded(f"{error}\nThe server tries again at {needed:,} labels.", needed) from error


def _next_try(failed: list[int], max_error: float) -> tuple[float, int]:
    """The significance level of the try after those that failed with these numbers of labels, and the labels it needs.

    The tries get 1/2, 1/6, 1/12 and so on of `LEVEL` (alpha spending), so its certainty holds for all of them together.
    """
    number = len(failed) + 1
    level = LEVEL / (number * (number + 1))
    return level, max(fewest_labels(max_error, level), math.ceil(_GROWTH * max(failed, default=0)))
