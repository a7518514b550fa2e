"""Watches the registry for a new champion, and switches the service to it."""

import time
from collections.abc import Callable

from gistline_core.messages import log
from gistline_core.registry.client import Registry
from gistline_core.registry.version import Version
from gistline_core.registry.votes import VoteStore
from gistline_core.serving.guard_keeping import Unguarded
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
        self._votes_needed: dict[str, float] = {}
        """For each version that could not have the guard, the number of votes at which it is tried again."""

    def check(self) -> None:
        """Asks the registry once, and switches the service if the reference names another version.

        If the registry is down, or the new version does not load or cannot have the guard, it logs a warning and the
        old version serves on.
        """
        current = self.service.served.name
        try:
            version = self.registry.get(self.reference)
        except Exception as error:
            self._warn(f"The registry cannot be reached ({type(error).__name__}). {current} is still served.")
            return

        if str(version) == current:
            self._last_warning = ""
            self._votes_needed.clear()
        elif not self.load:
            self._warn(
                f"The champion has moved to {version}, and {current} is still served. "
                "Restart the server to serve the champion. With --follow, the server switches by itself."
            )
        elif self._is_due(version):
            self._switch(version, self.load)

    def _is_due(self, version: Version) -> bool:
        """Whether a version is to be tried now: it is new, or what kept it out may have passed."""
        if str(version) in self._votes_needed:
            return self._votes(version) >= self._votes_needed[str(version)]
        return str(version) not in self._failed_at or time.monotonic() > self._failed_at[str(version)] + _RETRY_SECONDS

    def _switch(self, version: Version, load: Callable[[str], Served]) -> None:
        """Has the service answer with this version, or notes why it cannot."""
        wanted, current = str(version), self.service.served.name
        self._votes_needed.pop(wanted, None)
        self.registry.forget_checks()  # a version that was served before may have been damaged since
        try:
            votes = self._votes(version)  # first, since more may come while the version is tried
            self.service.served = served = load(wanted)  # requests at work finish with the version that they had
        except Unguarded as error:
            self._votes_needed[wanted] = max(error.labels_needed, votes + 1)  # a forgotten row's vote is no label
            self._warn(f"{wanted} cannot have the server's guard, so {current} is still served. {error}")
        except Exception as error:
            self._failed_at[wanted] = time.monotonic()
            self._warn(f"{wanted} cannot be loaded, so {current} is still served: {error}")
        else:
            guard = served.predictor.manifest.guard
            log.info(f"Now serving {wanted}, in place of {current}. {guard.description if guard else ''}".strip())

    def _votes(self, version: Version) -> int:
        """How many of a version's summaries people have judged. That matters only under a promise, and is else 0."""
        if not self.service.served.predictor.manifest.promise:
            return 0
        return len(VoteStore(self.registry, version).polls().faithfulness.latest())

    def _warn(self, warning: str) -> None:
        """Logs a warning, unless it repeats the last one."""
        if warning != self._last_warning:
            log.warning(warning)
        self._last_warning = warning
