"""What a training can use beyond its own machine."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from gistline_core.training.checkpoints.mirror import Mirror


class Cluster(Protocol):
    """Something that starts hosts, such as Kubernetes."""

    @property
    def own_address(self) -> str: ...

    def workers(self, count: int, rendezvous: str) -> AbstractContextManager[None]:
        """Hosts like this one, which join the training at `rendezvous`."""

    def was_oom_killed(self, host: str) -> bool: ...


@dataclass(frozen=True)
class Infrastructure:
    mirror: Mirror | None = None
    cluster: Cluster | None = None


THIS_MACHINE = Infrastructure()
