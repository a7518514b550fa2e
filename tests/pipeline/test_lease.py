"""The lock between hosts, on a real MLflow store. tests/integration has it on a server."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gistline_core.errors import GistlineError
from gistline_core.registry import lease


def test_holders_never_overlap_even_when_all_find_a_dead_one(registry, name, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1.0)
    registry.client.create_registered_model(name + lease.SUFFIX, {"holder": "dead"})
    events = []

    def hold(number):
        with lease.leased(registry.client, name):
            events.append(number)
            time.sleep(0.05)
            events.append(number)

    assert not [one for one in registry.names() if one.startswith(name)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(hold, range(4)))
    assert events[::2] == events[1::2] and sorted(events[::2]) == [0, 1, 2, 3]
    assert not registry.client.search_registered_models(f"name LIKE '{name}%'")


def test_a_holder_that_has_lost_its_lease_learns_it_and_leaves_the_next_one_alone(registry, name):
    with lease.leased(registry.client, name) as confirm:
        confirm()
        registry.client.set_registered_model_tag(name + lease.SUFFIX, "holder", "another")
        with pytest.raises(GistlineError, match="ran out"):
            confirm()
    assert registry.entry(name + lease.SUFFIX).tags["holder"] == "another"
