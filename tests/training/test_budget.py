"""A run's time budget: the model and the epochs that it chooses on machines of several speeds."""

from dataclasses import replace
from pathlib import Path

import pytest
import tiny

from gistline.launch.request import Request
from gistline_core.config import DataSettings, load_config, read_settings
from gistline_core.data.loading import load_splits
from gistline_core.errors import InputError
from gistline_core.inference.device import Device
from gistline_core.models.folder import read_manifest
from gistline_core.models.pins import NoRegistry
from gistline_core.report.recipe import recipe
from gistline_core.tasks import TASKS
from gistline_core.training.budget import default_minutes, fit_to_budget
from gistline_core.training.speed import Machine, core_speed, describe_machine

TWO_CORES = Machine("2 cores", training_flops=5e11, writing_flops=2.2e11, memory=24 * 10**9)
SHAPES = {
    "large": {"d_model": 1024, "d_kv": 64, "d_ff": 2816, "num_layers": 24, "num_decoder_layers": 24, "num_heads": 16},
    "base": {"d_model": 768, "d_kv": 64, "d_ff": 2048, "num_layers": 14, "num_decoder_layers": 14, "num_heads": 12},
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Folders whose configs are about as large as flan-t5-large's and -base's. A plan never loads their weights."""
    from transformers import AutoConfig

    folders = {}
    for size, shape in SHAPES.items():
        folder = tiny.build_model("t5-v1_1", tmp_path_factory.mktemp("sizes") / size)
        AutoConfig.from_pretrained(folder, **shape).save_pretrained(folder)
        folders[size] = str(folder)
    return folders


@pytest.fixture(scope="module")
def splits(tmp_path_factory):
    return load_splits(DataSettings(), TASKS["summarize"].columns, tmp_path_factory.mktemp("sample"))[0]


@pytest.fixture
def plan(models, splits):
    def fit(minutes, machine=TWO_CORES, **settings):
        flags = {"minutes": minutes, "model.name": models["large"], "model.smaller": models["base"]} | settings
        parameters = Request(pipeline="summarize", settings=read_settings(["flan_t5"], flags)).resolve().parameters
        return fit_to_budget(parameters, splits, machine, NoRegistry())

    return fit


@pytest.fixture
def needed(plan):
    """The minutes that a plan says the larger model needs."""
    return int(plan(1)[1].passed_over.split("--minutes ")[1].rstrip("."))


def test_more_time_buys_the_larger_model_first_and_then_more_training(plan, models, needed):
    plans = [plan(minutes)[1] for minutes in (1, needed - 1, needed, needed + 2, 90)]
    assert [one.model for one in plans] == [models[size] for size in ("base", "base", "large", "large", "large")]
    assert [one.fits for one in plans] == [False, True, True, True, True]
    assert plans[0].epochs * plans[0].rows == pytest.approx(100)
    assert "which is over the budget of 1 " in plans[0].text
    assert plans[2].epochs < plans[3].epochs < plans[4].epochs == 3


def test_a_model_that_lacks_memory_or_cannot_be_fetched_gives_way(plan, models):
    parameters, small_machine = plan(90, replace(TWO_CORES, memory=8 * 10**9))
    assert parameters.model.name == models["base"]
    assert small_machine.passed_over.endswith("needs more memory.")

    missing = {"model.name": "nobody/nothing"}
    assert plan(90, **missing)[1].passed_over == "nobody/nothing could not be fetched."
    with pytest.raises(InputError, match="nobody/nothing has not been downloaded"):
        plan(90, **missing, **{"model.smaller": None})


def test_a_cpu_writes_in_int8_unless_the_user_decides(plan):
    gpu = Machine("a GPU", 5e12, 5e12, 24 * 10**9, has_cuda=True)
    assert plan(90)[0].generate.quantization == "int8"
    assert plan(90, gpu)[0].generate.quantization == "none"
    assert plan(90, **{"generate.quantization": "none"})[0].generate.quantization == "none"
    assert plan(90, **{"generate.mbr_samples": 4})[0].generate.quantization == "none"


def test_the_users_epochs_and_steps_are_kept(plan, models, needed):
    parameters, long = plan(needed, **{"train.num_train_epochs": 3})
    assert parameters.train.num_train_epochs == 3
    assert long.model == models["base"]

    parameters, _ = plan(needed, **{"train.max_steps": 2})
    assert parameters.train.max_steps == 2
    assert parameters.model.name == models["large"]


def test_only_a_training_of_several_epochs_is_validated(plan, needed):
    assert plan(needed, **{"train.early_stopping_patience": 1})[0].train.eval_strategy == "no"
    assert plan(90)[0].train.eval_strategy == "epoch"


def test_a_recipe_repeats_what_was_planned_on_any_machine(plan, needed):
    planned, _ = plan(needed)
    command = recipe(planned)
    for key in ("model.name", "train.num_train_epochs", "train.lora.r", "train.learning_rate", "generate.quantization"):
        assert f"{key}=" in command
    assert "minutes" not in command
    assert "model.name" in recipe(load_config("summarize", flags={"model.name": "small"}).parameters)


@pytest.mark.parametrize(
    "named", ["model.name=small", "model.revision=main", "model.random_init=true", "search.space={model.name: [base]}"]
)
def test_the_default_recipe_is_only_for_a_run_that_leaves_the_model_open(named):
    default = load_config("summarize", overrides=["train.learning_rate=0.002"]).parameters
    assert (default.model.name, default.minutes, default.train.lora.r) == ("google/flan-t5-large", "auto", 16)
    assert default.train.learning_rate == 0.002

    own = load_config("summarize", overrides=[named, "search.trials=2"]).parameters
    assert (own.model.name, own.minutes, own.train.lora.r) == ("small", None, 0)
    assert load_config("translate").parameters.model.name == "small"


def test_the_sample_gets_ten_minutes_and_masked_lm_takes_no_budget(splits):
    assert default_minutes(splits) == 10
    with pytest.raises(InputError, match="--minutes is for summarize and translate"):
        Request(pipeline="mlm", settings=read_settings(flags={"minutes": 5})).resolve()


def test_a_machine_measures_the_same_each_time():
    speed = core_speed()
    assert core_speed() == speed
    one, four = (describe_machine(Device(threads=cores), speed, "fp32") for cores in (1, 4))
    assert four.training_flops > one.training_flops == speed.float32


def test_corrections_get_a_whole_epoch_of_the_same_model(plan, models, needed):
    _, whole = plan(needed, **{"data.corrections": "records"})
    assert (whole.model, whole.epochs) == (models["large"], 1)


def test_validations_by_steps_come_out_of_the_training_time(plan, models, needed):
    by_steps = {"train.eval_strategy": "steps", "train.eval_steps": 100}
    _, validated = plan(needed + 3, **by_steps)
    assert validated.model == models["large"]
    assert validated.fits
    assert validated.epochs < plan(needed + 3)[1].epochs


def test_planned_parameters_keep_their_model_in_a_run_with_less_time(plan, models, splits, needed):
    planned, _ = plan(needed)
    slower = replace(TWO_CORES, training_flops=1e10)
    assert fit_to_budget(planned, splits, slower, NoRegistry())[1].model == models["large"]
    assert load_config("summarize", ["flan_t5"], {"model.name": "mine"}).parameters.model.smaller is None


@pytest.mark.usefixtures("lean_runs")
def test_a_run_follows_its_plan_and_a_run_from_its_version_keeps_the_budget(summarize, name, cli):
    settings = {"train.max_steps": "null", "train.lora.r": 4, "train.learning_rate": 0.02}
    result = summarize("--minutes", "30", settings=settings).json
    assert result["plan"]["epochs"] == 3
    assert result["train"]["steps"] == 3 * 96 // 8

    def recipe_from(model):
        further = read_settings(flags={"model.name": model, "train.lora.r": 2})
        parameters = Request(pipeline="summarize", settings=further).resolve().parameters
        return parameters.minutes, parameters.train.learning_rate, parameters.train.lora.r

    assert cli("models", "export", f"{name}@1", "exported").code == 0
    assert recipe_from(f"{name}@1") == recipe_from("exported") == (30, 0.02, 2)

    config = Path("exported/evidence/config.json")
    config.write_text("{")
    with pytest.raises(InputError, match="is damaged"):
        recipe_from("exported")

    config.unlink()
    assert recipe_from("exported")[0] is None
    read_manifest(Path("exported")).model_copy(update={"base_model": "google/flan-t5-large"}).write(Path("exported"))
    assert recipe_from("exported") == ("auto", 0.001, 2)
