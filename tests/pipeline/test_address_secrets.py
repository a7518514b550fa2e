"""A run reads an address with a password and a query, and stores neither."""

import json
from pathlib import Path

import pytest
from private_files import LOGIN, QUERY, files_with, password_server

from gistline.launch.stack import connected
from gistline_core.home import zenml_folder


@pytest.fixture
def address(orders):
    """A function from the name of one of the orders' files to its private address."""
    with password_server(orders) as host:
        yield lambda name: f"http://{LOGIN}@{host}/{name}.jsonl?{QUERY}"


def test_no_store_export_or_message_holds_a_secret(summarize, cli, address, name, registry):
    settings = {f"data.{split}": address(split) for split in ("validation", "test")}
    settings |= {"data.corrections": address("train"), "train.max_steps": 2}
    settings["train.checkpoint_dir"] = f"memory://{LOGIN}@{name}"
    done = summarize("--verbose", data=address("train"), settings=settings)
    assert done.json["rows"] == {"train": 96, "validation": 12, "test": 30}
    failed = summarize("--verbose", data=address("missing"))
    assert failed.code == 2
    assert "MADEUP" not in done.out + done.err + failed.err
    assert files_with("MADEUP", zenml_folder()) == []

    # A version may have been stored with a whole address.
    version = registry.get(f"{name}@1")
    intact = json.loads(registry.read_file(version, "config.json"))
    whole = {"parameters": intact["parameters"] | {"data": {"path": "https://anna:EARLIER@host/a.csv?sig=EARLIER"}}}
    registry.client.log_dict(version.mlflow_run_id, whole, "config.json")
    assert cli("models", "export", version, "out").code == 0
    assert files_with("EARLIER", Path("out")) == []
    assert registry.parameters(version)["data"]["path"] == "https://host/a.csv"


def test_a_step_takes_a_variable_from_its_zenml_secret(summarize, address, name):
    settings = {"steps.load_data.secrets": f"[{name}]", "data.source": "missing"}
    with connected() as client:
        client.create_secret(name, {"GISTLINE_SECRET_QUERY": QUERY})
        try:
            refused = summarize(data=address("train").replace(QUERY, "$GISTLINE_SECRET_QUERY"), settings=settings)
        finally:
            client.delete_secret(name)
    assert "Its columns are:\n  'text'" in refused.refusal


def test_a_pipeline_of_ones_own_reads_the_address_and_stores_no_secret(address):
    with connected():
        from zenml import pipeline

        from gistline import steps

        @pipeline
        def own(parameters: steps.Parameters):
            steps.load_data(parameters.task, parameters.data)

        run = own(steps.parameters_for("summarize", {"data.path": address("train")}))
        assert sum(run.steps["load_data"].outputs["data_profile"][0].load().rows.values()) == 96
    assert files_with("MADEUP", zenml_folder()) == []
