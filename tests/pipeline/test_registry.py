import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tiny

from gistline.launch.stack import connected
from gistline_core import migrations
from gistline_core.environment import environment_variable
from gistline_core.home import home, zenml_folder
from gistline_core.inference.engines.cache import engine_cache
from gistline_core.inference.manifest import Decoding
from gistline_core.models.folder import fingerprint, package
from gistline_core.promotion.champion import apply_verdict, promote_by_hand, roll_back
from gistline_core.registry.client import Registry
from gistline_core.registry.mlflow_internals import tracking_at
from gistline_core.registry.pruning import delete_version, engine_key, prunable
from gistline_core.registry.registration import register
from gistline_core.registry.version import Lineage

pytestmark = pytest.mark.usefixtures("lean_runs")

TEXT = "please now. send one red lamp soon."
BULKY_OUTPUTS = [("load_data", "data_splits"), ("tokenize_data", "tokenized_data"), ("train_model", "trained_weights")]


def artifact_folder(run_id, step, output):
    with connected() as client:
        return Path(client.get_pipeline_run(run_id).steps[step].outputs[output][0].uri)


@pytest.fixture
def add_version(champion, registry, name, tmp_path_factory):
    """Registers the champion's weights under this test's name. Each letter gives them another decoding."""

    def add(letter):
        folder = package(
            Path(champion.model_dir), Decoding(max_new_tokens=ord(letter)), tmp_path_factory.mktemp(letter)
        )
        lineage = Lineage(**registry.get("orders").model_dump() | {"fingerprint": fingerprint(folder.path)})
        return register(registry, name, folder.path, lineage, {}, "test")

    return add


def test_of_two_runs_that_finish_together_only_one_replaces_the_champion(add_version, registry, name):
    first, *rivals = map(add_version, "abc")
    apply_verdict(registry, first, tiny.passed_against(None))
    with ThreadPoolExecutor() as pool:
        verdicts = list(pool.map(lambda version: apply_verdict(registry, version, tiny.passed_against(first)), rivals))
    loser, winner = sorted(verdicts, key=lambda verdict: verdict.promoted)
    assert loser.promoted is False
    assert winner.promoted is True
    assert f"The champion changed to {registry.champion(name)}" in loser.reason


def test_rollback_walks_back_and_what_it_withdrew_never_returns_by_itself(add_version, registry, name, cli):
    for letter in "abc":
        in_use = registry.champion(name)
        apply_verdict(registry, add_version(letter), tiny.passed_against(in_use))
    assert [version.version for version in prunable(registry, name)] == [1]
    assert not delete_version(registry, registry.get(f"{name}@2"))
    assert [roll_back(registry, name)[1].version for _ in range(2)] == [2, 1]
    assert "no earlier champion" in cli("models", "rollback", name).refusal

    assert not apply_verdict(registry, add_version("c"), tiny.passed_against(f"{name}@1")).promoted
    assert delete_version(registry, registry.get(f"{name}@3"))
    assert "rolled back before" in apply_verdict(registry, add_version("c"), tiny.passed_against(f"{name}@1")).reason
    assert promote_by_hand(registry, f"{name}@4").aliases == ["champion"]


def test_a_rollback_of_format_1_still_bans_its_model(add_version, registry, name):
    version = add_version("a")
    old_fingerprint = migrations.format_1_fingerprints(registry.folder(version), version.manifest.model_dump())[0]
    registry.client.set_registered_model_tag(name, f"gistline.rolled_back.{old_fingerprint}", "7")
    assert "rolled back before" in apply_verdict(registry, version, tiny.passed_against(None)).reason
    assert apply_verdict(registry, add_version("b"), tiny.passed_against(None)).promoted


def test_a_model_is_the_same_however_its_manifest_is_spelled(add_version, registry, name, tmp_path):
    first = add_version("a")
    folder = Path(shutil.copytree(registry.folder(first), tmp_path / "copy"))
    stored = json.loads((folder / "gistline.json").read_text())
    del stored["decoding"]["min_new_tokens"]
    (folder / "gistline.json").write_text(json.dumps(stored, sort_keys=True))
    lineage = Lineage(**first.model_dump() | {"fingerprint": fingerprint(folder)})
    assert register(registry, name, folder, lineage, {}, "test") == first


def test_the_quick_reader_agrees_with_mlflow(add_version, registry, name):
    for letter in "abc":
        in_use = registry.champion(name)
        apply_verdict(registry, add_version(letter), tiny.passed_against(in_use))
    roll_back(registry, name, "A note, with ü and 'quotes'.")
    add_version("d")
    assert delete_version(registry, registry.get(f"{name}@3"))
    registry.client.set_registered_model_alias(name, "mine", "1")
    registry.client.create_model_version(name, registry.location(registry.get(name)))  # as another tool would
    registry.client.copy_model_version(f"models:/{name}/1", name)

    quick, through_mlflow = Registry.for_tracker(), Registry.for_tracker()
    through_mlflow._reader = None
    assert quick._reader, "MLflow's schema has changed: check the queries, and then set KNOWN_SCHEMA"
    assert quick.names() == through_mlflow.names()
    assert [version.version for version in quick.versions(name)] == [1, 2, 4, 6]
    assert quick.versions(name) == through_mlflow.versions(name)
    assert list(map(quick.location, quick.versions(name))) == list(map(through_mlflow.location, quick.versions(name)))
    assert list(map(quick.files, quick.versions(name))) == list(map(through_mlflow.files, quick.versions(name)))
    assert quick.entry(name).tags == through_mlflow.entry(name).tags
    assert [quick.has(one) for one in (name, "absent")] == [through_mlflow.has(one) for one in (name, "absent")]


def test_files_that_a_copy_or_another_tool_has_put_into_use_are_never_pruned(add_version, registry, name, cli):
    for letter in "abcdefg":
        in_use = registry.champion(name)
        apply_verdict(registry, add_version(letter), tiny.passed_against(in_use))
    client, other = registry.client, f"{name}-elsewhere"
    second, third, fourth = registry.versions(name)[1:4]
    client.copy_model_version(f"models:/{name}/1", other)
    with tracking_at(registry.uri):
        client.create_model_version(other, second.model_uri)
    client.create_model_version(other, str(registry.folder(third)))
    client.create_model_version(other, f"runs:/{fourth.mlflow_run_id}/{name}")
    assert [version.version for version in prunable(registry, name)] == [5]
    assert not delete_version(registry, second)

    client.delete_model_version(name, "1")
    assert prunable(registry, other) == []
    assert cli("predict", f"{other}@1", TEXT).out == cli("predict", name, TEXT).out
    client.delete_registered_model(other)
    assert [version.version for version in prunable(registry, name)] == [2, 3, 4, 5]
    client.delete_registered_model(name)


def test_the_list_has_each_versions_size(champion, cli):
    size = sum(path.stat().st_size for path in Path(champion.model_dir).iterdir())
    assert cli("models", "list", "orders", "--json").json[0]["size_bytes"] == size
    assert f"{size / 1e6:.1f} MB" in cli("models", "list", "orders").out


def test_the_artifacts_of_another_registrys_versions_are_not_ours_to_prune(champion, registry, tmp_path):
    with environment_variable("ZENML_CONFIG_PATH", str(tmp_path)):
        other = Registry.for_tracker()
        assert other.names() == []

    with connected() as client:
        from steps.runtime.unneeded_artifacts import unneeded_artifacts

        unneeded = unneeded_artifacts(client, registry, kept=[], pipelines=[])
        assert champion.run_id in {str(artifact.producer_pipeline_run_id) for artifact in unneeded}
        assert unneeded_artifacts(client, other, kept=[], pipelines=[]) == []


def test_the_list_says_when_scores_are_from_different_data(add_version, registry, name, cli):
    _, second = map(add_version, "ab")
    assert "different data" not in cli("models", "list", name).out
    registry.client.set_model_version_tag(name, str(second.version), "gistline.data_fingerprint", "other")
    assert "different data" in cli("models", "list", name).out


def test_a_newer_format_is_refused(add_version, registry, name, cli):
    registry.client.set_model_version_tag(name, str(add_version("a").version), "gistline.format_version", "99")
    try:
        assert "Upgrade gistline" in cli("models", "list", name).refusal
    finally:
        registry.client.delete_registered_model(name)


def test_refuse_promote_by_hand_roll_back_prune_and_run_again(summarize, cli, registry, name, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "assets"))
    good = summarize().json
    assert good["promoted"]
    answer = cli("predict", name, TEXT).out

    data = tiny.write_orders(tmp_path / "shuffled")
    chance = random.Random(0)
    tiny.write_rows(
        data / "train.jsonl", (row | {"summary": chance.choice(tiny.FILLER)} for row in tiny.order_rows(96))
    )
    bad = summarize(data=data).json
    assert bad["version"] == 2
    assert bad["promoted"] is False
    assert bad["champion"] == 1
    assert f"is worse than the champion {name}@1" in bad["reason"]

    assert cli("models", "promote", f"{name}@2").code == 0
    assert cli("models", "show", name, "--json").json["promoted_by"] == "hand"
    assert "champion (by hand)" in cli("models", "list").out
    assert cli("predict", name, TEXT).out != answer
    assert cli("models", "rollback", name).code == 0
    assert cli("predict", name, TEXT).out == answer

    with connected():
        from gistline.launch.killed_runs import marked_alive

        with marked_alive("another-run"):
            assert "another-run is under way" in cli("models", "prune", "--yes").refusal
    assert len(registry.versions(name)) == 2

    bulk = [artifact_folder(bad["run_id"], *output) for output in BULKY_OUTPUTS]
    assert all(folder.is_dir() for folder in bulk)
    weights = Path(bad["model_dir"], "model.safetensors").read_bytes()
    assert f"{name}@2" in cli("models", "prune").out
    assert len(registry.versions(name)) == 2
    (pruned_engine,) = engine_cache().glob(f"{engine_key(registry, registry.get(f'{name}@2'))}-*")
    other_engines = set(engine_cache().iterdir()) - {pruned_engine}
    assert other_engines
    assert cli("models", "prune", "--yes").code == 0
    assert set(engine_cache().iterdir()) == other_engines
    assert [version["version"] for version in json.loads(cli("models", "list", name, "--json").out)] == [1]
    assert not [path for path in zenml_folder().rglob("model.safetensors") if path.read_bytes() == weights]
    assert not any(folder.exists() for folder in bulk)
    assert all(path.stat().st_nlink > 1 for path in home("rows").iterdir())
    assert all(artifact_folder(good["run_id"], *output).is_dir() for output in BULKY_OUTPUTS)
    assert Path(bad["report"]).is_file()
    assert cli("predict", name, TEXT).out == answer

    again = summarize(data=data).json
    assert again["steps"]["train_model"] == "completed"
    assert again["version"] == 3
    assert again["metrics"] == bad["metrics"]


def test_the_registry_can_be_apart_from_the_tracking_store(champion, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", f"sqlite:///{tmp_path}/other.db")
    assert Registry.for_tracker().names() == []
