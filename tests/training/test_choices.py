"""What follows from the data, or is chosen on the validation rows."""

from types import SimpleNamespace

import pytest
import tiny
from transformers import T5GemmaConfig

from gistline.launch.request import Request
from gistline_core.config import DataSettings, Parameters, load_config, read_settings
from gistline_core.data.loading import load_splits
from gistline_core.errors import Pruned
from gistline_core.inference.manifest import Decoding
from gistline_core.models.pins import NoRegistry, pin_model
from gistline_core.report.advice import for_training
from gistline_core.report.recipe import write_config
from gistline_core.search.decoding import alternatives_to
from gistline_core.search.plan import Plan, searched_space
from gistline_core.search.trials import History, TrialRecord, importance
from gistline_core.tasks import TASKS
from gistline_core.tasks.lengths import activations
from gistline_core.tasks.model_setup import set_up, tuned_decoding
from gistline_core.tasks.tokenization import TokenCounts, TokenProfile, tokenize
from gistline_core.training.budget import TimePlan
from gistline_core.training.callbacks import Pruning
from gistline_core.training.job import TrainingRecord, with_epochs


def set_up_for(rows, model, folder, *overrides):
    folder.mkdir()
    path = tiny.write_rows(folder / "rows.jsonl", rows)
    splits, profile = load_splits(DataSettings(path=str(path)), TASKS["summarize"].columns, folder)
    parameters = load_config("summarize", flags={"model.name": model}, overrides=overrides).parameters
    pin = set_up(pin_model(parameters.model, NoRegistry()), NoRegistry(), parameters, profile, splits)
    return pin.manifest, tuned_decoding(pin, model, parameters), splits


@pytest.mark.parametrize(
    ("rows", "validation", "overrides", "epochs"),
    [
        (400, 50, [], 6),
        (1500, 50, [], 5),
        (100_000, 50, [], 3),
        (400, 49, [], 3),
        (400, 50, ["train.eval_strategy=no"], 3),
        (400, 50, ["train.load_best_model_at_end=false"], 3),
        (400, 50, ["train.num_train_epochs=3"], 3),
        (400, 50, ["train.num_train_epochs=0.5"], 0.5),
    ],
)
def test_few_rows_get_more_epochs_where_the_best_can_be_found(rows, validation, overrides, epochs):
    train = TASKS["summarize"].prepare(load_config("summarize", overrides=overrides).parameters).train
    assert with_epochs(train, {"train": range(rows), "validation": range(validation)}).num_train_epochs == epochs


def test_lengths_follow_the_rows_within_the_model_and_the_same_memory_anywhere(tiny_model, tmp_path, monkeypatch):
    rows = [
        {"text": f"{row['text']} {number} " * 45, "summary": "lamp " * 200}
        for number, row in enumerate(tiny.order_rows(80))
    ]

    def lengths(name, kind, *overrides, rows=rows):
        manifest, decoding, _ = set_up_for(rows, tiny_model(kind), tmp_path / name, *overrides)
        return manifest.max_source_length, manifest.max_target_length, decoding.max_new_tokens

    assert lengths("short", "t5", rows=tiny.order_rows(80)) == (512, 128, 128)
    assert lengths("long", "t5") == (1024, 256, 256)
    assert lengths("limited", "bart") == (512, 256, 256)
    assert lengths("given", "t5", "model.max_source_length=64", "model.max_target_length=32") == (64, 32, 128)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=10**8))
    assert lengths("small machine", "t5") == (1024, 256, 256)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=10**15))
    assert lengths("large batch", "t5", "train.per_device_train_batch_size=4096") == (512, 128, 128)


def test_activations_are_counted_for_a_model_with_a_config_for_each_stack():
    config = T5GemmaConfig()
    assert activations(config, 512, 128, False) == activations(config.decoder, 512, 128, False)


def test_every_reference_is_trained_on(tiny_model, tmp_path):
    rows = [row | {"summary": [row["summary"], "a lamp", "a clock"]} for row in tiny.order_rows(80)]
    manifest, _, splits = set_up_for(rows, tiny_model(), tmp_path / "data")
    assert len(tokenize(splits, tiny_model(), manifest, tmp_path)[0]["train"]) == 3 * len(splits["train"])


@pytest.mark.parametrize(
    ("overrides", "kept"),
    [
        ([], (True, "rougeL")),
        (["gate.metric=rouge2"], (True, "rouge2")),
        (["gate.metric=faithfulness"], (True, "rougeL")),
        (["score.metrics=[mine.py:exact]", "gate.metric=exact"], (True, "mine.py:exact")),
        (["train.eval_strategy=no"], (None, None)),
        (["train.load_best_model_at_end=false", "train.metric_for_best_model=loss"], (False, "loss")),
    ],
)
def test_the_best_weights_are_kept_by_the_gates_metric(overrides, kept):
    train = Request(pipeline="summarize", settings=read_settings(overrides=overrides)).resolve().parameters.train
    assert (train.load_best_model_at_end, train.metric_for_best_model) == kept


@pytest.mark.parametrize(
    ("overrides", "keeps_top_score"),
    [([], False), (["gate.metric=rouge2"], False), (["train.metric_for_best_model=rougeL"], True)],
)
def test_only_a_metric_that_the_user_names_keeps_its_top_score_also_from_a_recipe(overrides, keeps_top_score, tmp_path):
    parameters = TASKS["summarize"].prepare(load_config("summarize", overrides=overrides).with_processes())
    assert parameters.train.keep_top_score is keeps_top_score
    written = write_config(parameters, {}, tmp_path)
    assert (
        TASKS["summarize"].prepare(load_config("summarize", [written.path]).with_processes()).train == parameters.train
    )


def test_the_users_decoding_is_kept():
    assert alternatives_to(Decoding(), ["num_beams"]) == []
    assert not any("repetition_penalty" in settings for settings in alternatives_to(Decoding(), []))
    assert not any("num_beams" in one for one in alternatives_to(Decoding(num_beams=2), ["num_beams"]))


def test_the_users_settings_come_first_then_the_defaults_and_then_the_search_learns(tiny_model):
    space = searched_space(Parameters())  # the user's rate lies outside it
    flags = {"model.name": tiny_model(), "train.learning_rate": 0.5, "search.trials": 25, "search.space": space}
    plan, history = Plan.of(load_config("summarize", flags=flags).parameters, NoRegistry()), History()
    for number in range(1, 26):
        settings = plan.propose(number, history)
        assert settings == plan.propose(number, history)
        history.trials.append(
            TrialRecord(number=number, settings=settings, score=-abs(settings["train.learning_rate"] - 0.002))
        )
    default = load_config("summarize", flags={"model.name": "small"}).parameters.train.learning_rate
    assert [one.settings["train.learning_rate"] for one in history.trials[:2]] == [0.5, default]
    top_scorer = max(history.trials, key=lambda trial: trial.score)
    assert top_scorer.settings["train.learning_rate"] == pytest.approx(0.002, rel=0.15)
    assert importance(history)["train.learning_rate"] > 0.8


@pytest.mark.parametrize(
    ("task", "recipes", "ends"),
    [
        ("summarize", [], (1e-4, 3e-3)),
        ("summarize", ["lora"], (2e-4, 6e-3)),
        ("translate", ["marian"], (4e-6, 1.8e-3)),
        ("mlm", [], (1e-5, 3e-4)),
    ],
)
def test_the_searched_learning_rates_surround_the_runs_own_and_the_default(task, recipes, ends):
    parameters = load_config(task, recipes, {"model.name": "any"}).parameters
    rates = searched_space(parameters)["train.learning_rate"]
    assert (rates.low, rates.high) == pytest.approx(ends)


def test_no_learning_rate_is_searched_where_adafactor_chooses_its_own():
    parameters = load_config("summarize", ["vit5"]).parameters
    assert list(searched_space(parameters)) == ["train.label_smoothing_factor", "model.dropout"]


def test_a_search_with_the_default_recipe_spends_no_trial_on_the_rate_for_training_every_weight(tiny_model):
    parameters = load_config("summarize", ["flan_t5"], {"model.name": tiny_model(), "search.trials": 2}).parameters
    plan = Plan.of(parameters, NoRegistry())
    assert plan.propose(2, History())["train.learning_rate"] != Parameters().train.learning_rate


def test_what_mattered_follows_the_scores_shown_also_of_pruned_trials_and_the_users_own():
    tried = [(1e-5, None, 29), (5e-4, None, 48), (7e-4, 0.2, 49), (3e-3, 0.0, 45), (2e-4, 0.0, 47), (9e-4, 0.2, 46)]
    states = ["complete"] * 3 + ["pruned"] * 3
    trials = [
        TrialRecord(number=at, settings={"rate": rate, "dropout": dropout}, score=score, state=states[at])
        for at, (rate, dropout, score) in enumerate(tried)
    ]
    assert importance(History(trials=trials))["rate"] > 0.7


def test_a_trial_below_the_median_is_stopped():
    curves = [[10, 30, 20], [20, 25, 40], [30, 35, 50]]
    history = History(trials=[TrialRecord(number=at, settings={}, curve=curve) for at, curve in enumerate(curves)])
    pruning = Pruning("rougeL", history.pruning_thresholds(1))

    def validate(*curve):
        state = SimpleNamespace(
            log_history=[{"eval_rougeL": one} for one in curve], global_step=len(curve), max_steps=3
        )
        pruning.on_evaluate(None, state, None)

    validate(20), validate(31, 5), validate(31, 5, 5)
    with pytest.raises(Pruned):
        validate(25, 29)


@pytest.mark.parametrize(
    ("losses", "scores", "cut", "expected"),
    [
        ([3, 2, 1.5], [10, 20, 25], 0, ["still improving"]),
        ([2, 1.5, 1.9], [10, 20, 15], 30, ["overfits", "Raise model.max_source_length"]),
        ([2, 1.5, 1.5], [10, 20, 20], 5, []),
    ],
)
def test_advice_follows_the_curves(losses, scores, cut, expected):
    history = [{"step": at + 1, "eval_loss": losses[at], "eval_rougeL": scores[at]} for at in range(3)]
    tokens = TokenProfile(sides={"sources": TokenCounts(limit=512, texts=100, cut=cut)}, unknown_characters=[])
    parameters = Parameters(train={"metric_for_best_model": "rougeL"})
    lines = map(str, for_training(parameters, TrainingRecord(steps=3, history=history), tokens))
    assert all(words in line for words, line in zip(expected, lines, strict=True))


@pytest.mark.parametrize(("epochs", "expected"), [(0.5, ["Raise --minutes."]), (0.95, [])])
def test_more_time_is_advised_only_if_many_rows_were_left_out(epochs, expected):
    plan = TimePlan(model="", machine="", budget_minutes=10, minutes=9, rows=105, epochs=epochs)
    tokens = TokenProfile(sides={}, unknown_characters=[])
    advice = for_training(Parameters(), TrainingRecord(steps=3, history=[]), tokens, plan)
    assert [suggestion.how for suggestion in advice] == expected
