"""The rule that a version takes another's place in a server only with as strong a guard."""

from gistline_core.config import Parameters
from gistline_core.config.loading import with_settings
from gistline_core.errors import InputError
from gistline_core.inference.device import Device
from gistline_core.inference.manifest import Manifest, Promise
from gistline_core.models.judges import with_pinned_guard
from gistline_core.models.pins import ModelPin
from gistline_core.registry.client import Registry
from gistline_core.registry.guarding import with_guard


class Unguarded(InputError):
    """A version cannot have the guard that the server has promised. Trying again is of no use without new labels."""


def guarded_like(
    served: Manifest, pin: ModelPin, registry: Registry, parameters: Parameters, device: Device
) -> ModelPin:
    """The pin with the guard of the settings or its own, or else one that its labels give for the served promise.

    `pin` has only the guard that is stored with it. Raises `Unguarded` if the result would be weaker than `served`.
    """
    if served.guard and served.promise:
        assert pin.manifest
        own = with_pinned_guard(pin.manifest)  # which has no promise if its judge has changed
        if _is_as_strong(own.promise, served.promise):
            return pin.run_as(own)
        # The served judge is pinned, so it need not be looked up and tried again.
        settings = {"guard.max_error": served.promise.max_error, "score.judge": served.guard.judge}
        try:
            return with_guard(pin, registry, with_settings(parameters, settings), device)
        except InputError as error:
            raise Unguarded(f"{error}\nThe server switches by itself once the labels allow it.") from error

    pin = with_guard(pin, registry, parameters, device)
    if served.guard and not (pin.manifest and pin.manifest.guard):
        raise Unguarded("It has none stored. Promote a version that has, or restart with --set guard.threshold=NUMBER.")
    return pin


def _is_as_strong(promise: Promise | None, served: Promise) -> bool:
    """Whether a promise allows no more errors than the served one, on the same kind of device."""
    return promise is not None and promise.max_error <= served.max_error and promise.device == served.device
