"""What a training can use beyond its own machine: a bucket for checkpoints, and a cluster for more hosts."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from gistline_core.training.checkpoints.mirror import Mirror


class Cluster(Protocol):
    """A service that starts hosts, such as Kubernetes."""

    @property
    def own_address(self) -> str:
        """The address, without a port, at which the cluster's other hosts reach this one."""

    def workers(self, count: int, rendezvous: str, token: str) -> AbstractContextManager[None]:
        """A context in which `count` more hosts like this one run, and join at `rendezvous` with the join token."""

    def was_oom_killed(self, host: str) -> bool:
        """Whether the cluster is known to have killed this host for lack of memory."""


@dataclass(frozen=True)
class Infrastructure:
    """A training's checkpoint mirror and cluster. Each is None where the training has none."""

    mirror: Mirror | None = None
    cluster: Cluster | None = None


THIS_MACHINE = Infrastructure()
