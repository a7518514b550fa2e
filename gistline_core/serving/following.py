"""Watches the registry for a new champion, and switches the service to it."""

import time
from collections.abc import Callable

from gistline_core.messages import log
from gistline_core.registry.client import Registry
from gistline_core.serving.service import Served, Service

_RETRY_SECONDS = 30


class Follower:
    """Keeps a service on the version that a reference names. With `load=None`, it only warns of a change."""

    def __init__(
        self, service: Service, registry: Registry, reference: str, load: Callable[[str], Served] | None
    ) -> None:
        self.service = service
        self.registry = registry
        self.reference = reference
        self.load = load
        self._last_warning = ""
        self._failed_at: dict[str, float] = {}

    def check(self) -> None:
        """Asks the registry once, and switches the service if the reference names another version.

        If the registry is down or the new version does not load, it logs a warning and the old version serves on.
        """
        current = self.service.served.name
        try:
            wanted = str(self.registry.get(self.reference))
        except Exception as error:
            self._warn(f"The registry cannot be reached ({type(error).__name__}). {current} is still served.")
            return

        if wanted == current:
            self._last_warning = ""
        elif not self.load:
            self._warn(f"The champion has moved to {wanted}, and {current} is still served. Restart, or use --follow.")
        elif wanted not in self._failed_at or time.monotonic() > self._failed_at[wanted] + _RETRY_SECONDS:
            self.registry.forget_checks()  # a version that was served before may have been damaged since
            try:
                self.service.served = self.load(wanted)  # requests at work finish with the version that they had
            except Exception as error:
                self._failed_at[wanted] = time.monotonic()
                self._warn(f"{wanted} cannot be loaded, so {current} is still served: {error}")
            else:
                log.info(f"Now serving {wanted}, in place of {current}.")

    def _warn(self, warning: str) -> None:
        """Logs a warning, unless it repeats the last one."""
        if warning != self._last_warning:
            log.warning(warning)
        self._last_warning = warning
