"""Documents as format 1 stored them. Each hash here is one that the released code gave for these settings."""

import json
from pathlib import Path

import pytest

from gistline_core import migrations
from gistline_core.batch.journal import Journal, PredictionJob
from gistline_core.config import TrainSettings
from gistline_core.inference.manifest import Decoding
from gistline_core.inference.outputs import Output, OutputProblems
from gistline_core.models.folder import package, read_manifest
from gistline_core.promotion.verdict import Verdict
from gistline_core.training.job import Job, with_epochs
from gistline_core.training.run import in_its_earlier_folder

FORMAT_1_MANIFEST = {
    "format_version": 1,
    "task": "summarize",
    "prefix": "summarize: ",
    "max_source_length": 512,
    "max_target_length": 128,
    "decoding": {
        "num_beams": 1,
        "max_new_tokens": 128,
        "no_repeat_ngram_size": 3,
        "length_penalty": 1.0,
        "quantization": "none",
        "long_inputs": "truncate",
        "max_source_length": None,
    },
    "base_model": "t5",
    "base_revision": "0",
    "data_fingerprint": None,
}


@pytest.fixture
def manifest():
    Path("gistline.json").write_text(json.dumps(FORMAT_1_MANIFEST))
    return read_manifest(Path())


@pytest.fixture
def job_with(manifest, tmp_path):
    def job(**settings):
        places = dict.fromkeys(("base_folder", "splits", "tokenized", "checkpoint_root"), tmp_path)
        settings = with_epochs(TrainSettings(**settings), {"train": range(100)})
        return Job(**places, inputs_fingerprint="rows", manifest=manifest, settings=settings)

    return job


def test_a_manifest_keeps_the_decoding_that_it_was_scored_with(manifest):
    assert Decoding().stop_loops
    assert not manifest.decoding.stop_loops
    assert manifest.decoding.long_inputs == "truncate"


def test_the_bundle_states_the_manifests_version(manifest):
    assert manifest.format_version == migrations.MANIFEST.version


@pytest.mark.parametrize(
    ("name", "settings"), [("f1bfada0b02b3cc2", {}), ("9617f6c979ade48d", {"learning_rate": 1e-3, "lora": {"r": 8}})]
)
def test_a_training_finds_its_folder_of_format_1_and_no_other(job_with, tmp_path, name, settings):
    (tmp_path / name).mkdir()
    assert in_its_earlier_folder(job_with(**settings)).workdir == tmp_path / name
    assert in_its_earlier_folder(job_with(**settings, save_steps=7)).workdir == tmp_path / name
    assert in_its_earlier_folder(job_with(**settings, seed=1)).workdir != tmp_path / name


def test_a_training_finds_a_folder_that_was_written_before_a_setting_existed(job_with, tmp_path):
    recipe = job_with().recipe.document()
    del recipe["settings"]["weight_decay"]
    (tmp_path / "any-name").mkdir()
    (tmp_path / "any-name" / "recipe.json").write_text(json.dumps(migrations.CHECKPOINT.stamp({"recipe": recipe})))
    assert in_its_earlier_folder(job_with()).workdir == tmp_path / "any-name"
    assert in_its_earlier_folder(job_with(weight_decay=0.1)).workdir != tmp_path / "any-name"


def test_a_model_is_known_by_its_fingerprint_of_format_1(manifest, tmp_path):
    Path("generation_config.json").write_text('{"eos_token_id": 1}')
    folder = package(Path(), Decoding(num_beams=2, stop_loops=False), tmp_path).path
    fingerprints = migrations.format_1_fingerprints(folder, read_manifest(folder).model_dump())
    assert fingerprints == ["2d635b1f6bb7181fe5627e4bd168bb17"]
    assert migrations.format_1_fingerprints(folder, read_manifest(folder).with_decoding(rerank=4).model_dump()) == []


@pytest.mark.parametrize(("revision", "kept"), [("0", ["One.", "Two.", "Three."]), ("1", ["Three."])])
def test_a_progress_file_is_resumed_by_its_own_job_alone(manifest, tmp_path, revision, kept):
    lines = [{"format_version": 1, "job": "83607a534c54deee3bb0aebe043013fc"}, [["One.", True], {"text": "Two."}]]
    (tmp_path / "progress").write_text("".join(json.dumps(line) + "\n" for line in lines))
    journal = Journal(
        tmp_path / "progress", PredictionJob(revision=revision, manifest=manifest, rows_fingerprint="texts")
    )
    journal.add([Output("Three.")])
    assert [output.text for output in journal.outputs()] == kept


def test_an_evaluations_warnings_become_the_counts_that_say_the_same():
    warnings = [
        "1,200 of 2,000 sources were cut to 1,024 tokens.",
        "3 of 2,000 sources have characters that the model does not know, and loses: { }",
    ]
    stored = {"rows": 2000, "sources_cut": 1200, "warnings": warnings}
    assert OutputProblems(**migrations.EVALUATION.upgrade(stored, "it")["problems"]).warnings() == warnings


def test_a_verdict_keeps_its_outcome_its_sentence_and_its_champion():
    stored = {"promoted": False, "reason": "It is no better.", "champion": "orders@1", "comparison": None}
    verdict = Verdict(**migrations.VERDICT.upgrade(stored, "it"))
    assert not verdict.promoted
    assert verdict.reason == "It is no better."
    assert verdict.champion == "orders@1"


@pytest.mark.parametrize(("pipeline", "prompt"), [("summarize", "off"), ("predict", None)])
def test_a_training_schedule_goes_on_reading_whole_chat_turns(pipeline, prompt):
    parameters = {"data": {}, "model": {}, "score": {}, "generate": {}}
    configuration = {"name": pipeline, "parameters": {"parameters": parameters}}
    request = migrations.REQUEST.upgrade({"pipeline_configuration": configuration, "step_configurations": {}}, "it")
    assert request["settings"]["parameters"]["data"].get("prompt") == prompt
