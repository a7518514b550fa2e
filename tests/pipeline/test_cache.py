"""A cached step gives what it would give afresh: all that can change its result is in its key, and nothing else."""

import inspect
import re
import shutil
import sys
from pathlib import Path

import pytest

from gistline.launch.stack import connected

pytestmark = pytest.mark.usefixtures("lean_runs")

ROOT = Path(__file__).parents[2]
VALIDATED = {"train.eval_strategy": "steps", "train.eval_steps": 20}
# What only carries values, files or messages, or only refuses, or is itself in the key as a step's argument.
PLUMBING = (
    "config/",
    "errors.py",
    "files.py",
    "messages.py",
    "migrations.py",
    "plugins.py",
    "models/hub.py",
    "registry/",
    "home.py",
    "relocation.py",
    "databases.py",
    "user_cache.py",
    "report/recipe.py",
    "training/resources.py",
)


@pytest.fixture
def keys():
    with connected():
        from steps.runtime import cache_keys
    return cache_keys


@pytest.fixture
def steps_changed_by(keys, tmp_path, monkeypatch):
    """Appends a text to a file in a copy of the code, and returns the kinds of step whose key that changed."""
    for package in ("gistline_core", "steps"):
        shutil.copytree(ROOT / package, tmp_path / package)
    monkeypatch.setattr(keys, "_ROOT", tmp_path)
    hashes = {
        "tokenize": keys.tokenizing_code,
        "train": keys.training_code,
        "predict": keys.prediction_code,
        "score": keys.scoring_code,
    }

    def changed_by(file, text="CHANGED = True\n"):
        before = {kind: code() for kind, code in hashes.items()}
        path = tmp_path / file
        path.write_text(path.read_text() + text)
        return [kind for kind, code in hashes.items() if code() != before[kind]]

    return changed_by


def test_changed_code_changes_the_keys_of_the_steps_that_run_it(steps_changed_by):
    assert steps_changed_by("gistline_core/training/padding_free/attention.py") == ["train"]
    assert steps_changed_by("gistline_core/inference/vocabulary.py") == ["tokenize", "train", "predict", "score"]
    assert steps_changed_by("gistline_core/inference/engines/ctranslate.py") == ["train", "predict", "score"]
    assert steps_changed_by("gistline_core/scoring/metrics/rouge.py") == ["train", "score"]  # it chooses the weights
    assert steps_changed_by("gistline_core/inference/faithfulness/judge.py") == ["predict", "score"]  # it can rerank
    assert steps_changed_by("gistline_core/scoring/choice.py") == ["train", "score"]
    assert steps_changed_by("steps/evaluation.py") == ["score"]
    assert steps_changed_by("gistline_core/report/pages.py") == []


@pytest.mark.parametrize("prose", ["# A comment.\n", '"""A docstring."""\n', "\n\n"])
def test_prose_changes_no_key(steps_changed_by, prose):
    assert steps_changed_by("gistline_core/training/launchers/torchrun.py", prose) == []


def test_every_pattern_of_code_matches_a_file(keys):
    assert [pattern for patterns in keys.CODE.values() for pattern in patterns if not any(ROOT.glob(pattern))] == []


def test_all_the_code_that_a_cached_step_runs_is_in_its_key(keys, summarize, tmp_path):
    kinds = {
        "tokenize_data": ["tokenizing"],
        "train_model": ["training"],
        "package_model": ["packaging"],
        "predict_with_model": ["predicting"],
        "evaluate_model": ["scoring"],
        "evaluate_lead": ["scoring"],
        "choose_decoding": ["choosing", "training", "scoring"],
    }
    core, step, ran = f"{ROOT}/gistline_core/", None, {name: set() for name in kinds}

    def note(frame, event, _):
        nonlocal step
        file, function = frame.f_code.co_filename, frame.f_code.co_name
        if function in kinds and file.startswith(f"{ROOT}/steps/") and event in ("call", "return"):
            step = function if event == "call" else None
        elif step and event == "call" and file.startswith(core) and frame.f_code.co_flags & inspect.CO_NEWLOCALS:
            ran[step].add(file.removeprefix(core))

    sys.setprofile(note)
    try:
        settings = VALIDATED | {"train.max_steps": 2, "search.decoding": True}
        assert summarize("--no-cache", settings=settings).code == 0
    finally:
        sys.setprofile(None)
    for name, files in ran.items():
        covered = {str(file).removeprefix(core) for kind in kinds[name] for file in keys.files_of(kind)}
        assert files, name
        missing = {file for file in files - covered if not file.startswith(PLUMBING)}
        assert missing == set(), name


def outcome(result):
    return result["train"]["best_step"], result["metrics"]


@pytest.mark.slow
def test_validation_stops_at_the_output_limit_and_another_limit_chooses_the_weights_again(summarize):
    own = VALIDATED | {"train.seed": 7003}  # a training that no other test caches
    short = summarize(settings=own | {"generate.max_new_tokens": 2})
    assert re.search(r"Validation at step 60: .*Length 2.00", short.err)

    longer = summarize(settings=own).json
    assert longer["steps"]["train_model"] == "completed"
    assert outcome(longer) == outcome(summarize("--no-cache", settings=own).json)
    assert summarize(settings=own | {"generate.num_beams": 2}).json["steps"]["train_model"] == "cached"


def test_a_mended_metric_chooses_the_weights_again(summarize, tmp_path):
    def run(sign):
        (tmp_path / "metric.py").write_text(
            "def shared(prediction, references):\n"
            f"    return {sign} * len(set(prediction.split()) & set(references[0].split()))\n"
        )
        return summarize(settings=VALIDATED | {"gate.metric": f"{tmp_path}/metric.py:shared", "train.eval_steps": 10})

    run(-1)
    mended = run(+1).json
    assert mended["steps"]["train_model"] == "completed"
    assert mended["metrics"]["shared"] > 0
    assert mended["steps"]["evaluate_base"] == "completed", "the same outputs are scored again"
