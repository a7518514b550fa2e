"""What follows from people's votes: the gate's decision on a version that waits, its notice, and current reports."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gistline.launch.stack import connected
from gistline_core.messages import log, visible
from gistline_core.promotion.champion import apply_votes
from gistline_core.promotion.verdict import Verdict
from gistline_core.registry.client import Registry
from gistline_core.registry.version import CHAMPION, Version
from gistline_core.report.upkeep import refresh_or_warn, refreshing_ended_waits

_PAUSE_SECONDS = 1
"""The least time between two updates of the reports, however fast the votes come."""


class AfterVotes:
    """The work after votes on a version. Deciding is quick, and publishing is not, so the two are apart."""

    def __init__(self, registry: Registry, version: Version, stack: str | None) -> None:
        self.registry = registry
        self.version = version
        self.stack = stack
        self._unpublished: deque[Verdict] = deque()

    def decide(self) -> None:
        """Promotes or refuses each waiting version of the name whose votes are all in, and prints its verdict."""
        with refreshing_ended_waits(self.registry, self.version.name):
            verdicts = apply_votes(self.registry, self.version.name)
        for verdict in verdicts:
            print(visible(_outcome(str(verdict.model), verdict.promoted, verdict.reason)), flush=True)
            self._unpublished.append(verdict)

    def outcome(self) -> str | None:
        """What became of a version that waited, whoever ended the wait. None while it waits."""
        version = self.registry.get(str(self.version))
        return None if version.waiting else _outcome(str(version), CHAMPION in version.aliases, str(version.reason))

    def publish(self) -> None:
        """Brings the stored reports up to date, and tells ZenML and the receivers of notices of any decision.

        A failure is only a warning, since the votes and the decision are stored.
        """
        refresh_or_warn(self.registry, self.version)
        while self._unpublished:
            verdict = self._unpublished.popleft()
            try:
                self._announce(verdict)
            except Exception as error:  # its message may hold an address
                log.warning(f"The decision on {verdict.model} stands, but ZenML was not told ({type(error).__name__}).")

    @contextmanager
    def publishing(self) -> Iterator[Callable[[], None]]:
        """Yields a function that has `publish` called soon in another thread, so that no reviewer waits for it.

        It is also called at the end, and at the start, which makes up for a server that was killed.
        """
        is_due, stopping = threading.Event(), threading.Event()

        def work() -> None:
            while not stopping.is_set():
                is_due.clear()
                self.publish()
                if not stopping.wait(_PAUSE_SECONDS):
                    is_due.wait()

        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        try:
            yield is_due.set
        finally:
            stopping.set()
            is_due.set()
            thread.join()
            self.publish()

    def _announce(self, verdict: Verdict) -> None:
        version = self.registry.get(str(verdict.model))
        with connected(self.stack):
            from steps.runtime.alerts import announce_verdict
            from steps.runtime.model_versions import mirror_champion

            if CHAMPION in version.aliases:
                mirror_champion(version)
            announce_verdict(str(version), verdict)


def _outcome(model: str, is_champion: bool, reason: str) -> str:
    return f"{model} {'is now the champion' if is_champion else 'was not promoted'}. {reason}"
