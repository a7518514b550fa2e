"""Watches the registry for another champion, and moves the service to it."""

import time
from collections.abc import Callable

from gistline_core.messages import log
from gistline_core.registry.client import Registry
from gistline_core.serving.service import Served, Service

_RETRY_SECONDS = 30


class Follower:
    """Without `load`, it only says that the champion has moved."""

    def __init__(
        self, service: Service, registry: Registry, reference: str, load: Callable[[str], Served] | None
    ) -> None:
        self.service, self.registry, self.reference, self.load = service, registry, reference, load
        self._trouble = ""
        self._failed_at: dict[str, float] = {}

    def check(self) -> None:
        current = self.service.served.name
        try:
            wanted = str(self.registry.get(self.reference))
        except Exception as error:
            return self._warn(f"The registry cannot be reached ({type(error).__name__}). {current} is still served.")
        if wanted == current:
            self._trouble = ""
        elif not self.load:
            self._warn(f"The champion has moved to {wanted}, and {current} is still served. Restart, or use --follow.")
        elif time.monotonic() > self._failed_at.get(wanted, -_RETRY_SECONDS) + _RETRY_SECONDS:
            try:
                self.service.served = self.load(wanted)  # requests at work finish with the version that they had
            except Exception as error:
                self._failed_at[wanted] = time.monotonic()
                return self._warn(f"{wanted} cannot be loaded, so {current} is still served: {error}")
            log.info(f"Now serving {wanted}, in place of {current}.")
        return None

    def _warn(self, trouble: str) -> None:
        if trouble != self._trouble:
            log.warning(trouble)
        self._trouble = trouble
