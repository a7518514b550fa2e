"""Each setting is tested by what it does to the weights or to the log."""

from functools import partial

import numpy as np
import pytest
import torch
from transformers import AutoModelForSeq2SeqLM

from gistline_core.config import TrainSettings
from gistline_core.errors import InputError, TrainingError
from gistline_core.inference.families import family_of
from gistline_core.inference.vocabulary import IGNORED
from gistline_core.tasks import TASKS
from gistline_core.tasks.task import Example
from gistline_core.tasks.tokenization import Tokenized
from gistline_core.training import fit
from gistline_core.training.batches import collate_examples
from gistline_core.training.checkpoints.kept import Validation
from gistline_core.training.objective import Objective

# Plain gradient descent: unlike Adam, it lets a wrong scale of the gradient show in the weights.
SGD = {"extra": {"optim": "sgd"}, "max_grad_norm": 0, "dropout": 0.0}
ONE_FULL_BATCH = {"max_steps": 1, "per_device_train_batch_size": 21}


@pytest.mark.parametrize(
    ("kind", "fast_path"), [("t5", True), ("t5", False), ("bart", False), ("marian", False), ("bert", False)]
)
def test_accumulation_gives_the_gradients_of_one_large_batch(trained, kind, fast_path):
    whole = trained(kind=kind, fast_path=fast_path, **SGD)
    parts = trained(kind=kind, fast_path=fast_path, per_device_train_batch_size=1, gradient_accumulation_steps=4, **SGD)
    assert parts.curve("loss") == pytest.approx(whole.curve("loss"), rel=1e-4)
    assert parts.distance(whole) < 1e-5 < 1e-3 < whole.distance(whole.job.base_folder)


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_padding_never_counts_in_the_loss(tiny_model, smoothing):
    model = AutoModelForSeq2SeqLM.from_pretrained(tiny_model(), dropout_rate=0.0)
    objective, batch = (
        Objective(model, family_of(tiny_model()), smoothing).train(),
        partial(collate_examples, family_of(tiny_model())),
    )
    short, long = Example([5, 1], [6, 1]), Example([*range(3, 30), 1], [*range(3, 20), 1])
    apart = objective(**batch([short])) + objective(**batch([long]))
    torch.testing.assert_close(objective(**batch([short, long])), apart)
    plain = model(torch.tensor([short.input_ids]), labels=torch.tensor([short.labels])).loss * 2
    assert torch.isclose(objective(**batch([short])), plain) == (smoothing == 0)


def test_the_seed_decides_the_weights(trained):
    assert trained(seed=1).distance(trained(seed=1)) == 0 < trained(seed=1).distance(trained(seed=2))


def test_dropout_is_all_that_the_seed_changes_in_one_full_batch(trained):
    def spread(dropout):
        one, other = (trained(**SGD | {"dropout": dropout}, **ONE_FULL_BATCH, seed=seed) for seed in (1, 2))
        return one.distance(other)

    assert spread(0.0) < 1e-6 < 1e-4 < spread(0.4)


def test_label_smoothing_gives_the_loss_of_torchs_own(trained):
    run = trained(**SGD, **ONE_FULL_BATCH, label_smoothing_factor=0.2)
    examples = [Example(**row) for row in Tokenized(run.job.tokenized)["train"].to_pylist()]
    batch = collate_examples(family_of(run.job.base_folder), examples)
    logits = AutoModelForSeq2SeqLM.from_pretrained(run.job.base_folder)(**batch).logits
    expected = torch.nn.functional.cross_entropy(logits.flatten(0, 1), batch["labels"].flatten(), label_smoothing=0.2)
    assert run.curve("loss") == pytest.approx([expected.item()], abs=1e-3)


@pytest.mark.parametrize(("optim", "moment"), [("adamw", "exp_avg"), ("adafactor", "exp_avg_sq_row")])
def test_the_optimizer_is_the_one_named(trained, optim, moment):
    state = torch.load(trained(optim=optim, save_steps=5).job.workdir / "checkpoint-5" / "optimizer.pt")["state"]
    assert moment in state[0]


def test_bf16_rounds_the_arithmetic_and_keeps_the_weights_in_float32(trained):
    exact, rounded = (trained(**SGD, **ONE_FULL_BATCH, precision=precision) for precision in ("fp32", "bf16"))
    assert rounded.curve("loss") != exact.curve("loss") == pytest.approx(rounded.curve("loss"), rel=0.01)
    assert {weight.dtype for weight in rounded.weights.values()} == {torch.float32}


@pytest.mark.parametrize("kind", ["t5", "bert"])
@pytest.mark.parametrize(
    "change",
    [{"dataloader_num_workers": 2}, {"gradient_checkpointing": True}, {"eval_strategy": "steps", "eval_steps": 4}],
    ids=str,
)
def test_settings_that_leave_the_weights_as_they_are(trained, kind, change):
    assert trained(kind=kind, **change).distance(trained(kind=kind)) < 1e-6


@pytest.mark.parametrize("packed", [True, False])
def test_gradient_checkpointing_keeps_less_for_the_backward_pass(tiny_model, packed):
    def kept(recompute):
        model, sizes = AutoModelForSeq2SeqLM.from_pretrained(tiny_model()), []
        with torch.autograd.graph.saved_tensors_hooks(lambda tensor: sizes.append(tensor.numel()), lambda _: None):
            Objective(model, family_of(tiny_model()), 0, packed, recompute).train()(
                **collate_examples(family_of(tiny_model()), [Example([5] * 60, [6] * 9)])
            )
        return sum(sizes)

    assert kept(True) < kept(False) / 3


@pytest.mark.parametrize(
    ("settings", "rates"),
    [
        ({}, [1, 3 / 4, 1 / 2, 1 / 4]),
        ({"lr_scheduler_type": "constant", "warmup_steps": 2}, [0, 1 / 2, 1, 1]),
        ({"lr_scheduler_type": "cosine"}, [1, 0.854, 1 / 2, 0.146]),
        (
            {"lr_scheduler_type": "polynomial", "warmup_steps": 1, "extra": {"lr_scheduler_kwargs": {"power": 2}}},
            [0, 1, 4 / 9, 1 / 9],
        ),
    ],
)
def test_learning_rate_schedules(trained, settings, rates):
    assert np.array(trained(max_steps=4, **settings).curve("learning_rate")) / 0.01 == pytest.approx(rates, abs=1e-3)


def test_adafactor_with_relative_steps_warms_up(trained):
    warm, cold = (trained(optim="adafactor", learning_rate=None, adafactor_warmup_init=on) for on in (True, False))
    assert 0 < 100 * warm.distance(warm.job.base_folder) < cold.distance(cold.job.base_folder)
    rates = warm.curve("learning_rate")
    assert rates[-1] > rates[1] > 0


def test_clipping_bounds_the_step(trained, tiny_model):
    clipped = trained(**SGD | {"max_grad_norm": 0.1}, max_steps=1, learning_rate=1)
    start = AutoModelForSeq2SeqLM.from_pretrained(tiny_model()).state_dict()
    step = torch.cat([(weight - start[name]).flatten() for name, weight in clipped.weights.items()])
    assert step.norm() == pytest.approx(0.1, rel=1e-3)


def test_weight_decay_shrinks_matrices_and_spares_norms(trained):
    plain, decayed = (trained(max_steps=1, weight_decay=decay).weights for decay in (0, 10))
    assert decayed["shared.weight"].norm().item() == pytest.approx(0.9 * plain["shared.weight"].norm().item(), rel=0.01)
    assert torch.equal(decayed["encoder.final_layer_norm.weight"], plain["encoder.final_layer_norm.weight"])


def test_epochs_logs_and_checkpoints_come_as_asked(trained):
    run = trained(max_steps=None, num_train_epochs=2.5, logging_steps=5, save_steps=4, save_total_limit=2)
    assert run.record.steps == 15
    assert [step for step, _ in run.record.curve("loss")] == [1, 4, 5, 8, 10, 12, 15]
    assert sorted(path.name for path in run.job.workdir.glob("checkpoint-*")) == ["checkpoint-12", "checkpoint-8"]
    assert [path.name for path in trained(save_minutes=1e-9, save_total_limit=1).job.workdir.glob("check*")] == [
        "checkpoint-5"
    ]


def test_validation_generates_after_each_epoch(trained):
    run = trained(max_steps=None, num_train_epochs=2, eval_strategy="epoch")
    for name in ("eval_loss", "eval_rougeL", "eval_gen_len"):
        assert [step for step, _ in run.record.curve(name)] == [6, 12]


def test_the_best_weights_are_restored_and_training_stops_early(trained, monkeypatch):
    scores = iter([10, 30, 20, 25, 99])
    monkeypatch.setattr(
        fit, "validate", lambda *given: Validation(step=given[-1], scores={"rougeL": next(scores), "loss": 1.0})
    )
    common = {"lr_scheduler_type": "constant", "save_steps": 3, "save_total_limit": 1}
    choosing = {"metric_for_best_model": "rougeL", "load_best_model_at_end": True, "early_stopping_patience": 2}
    run = trained(max_steps=20, eval_strategy="steps", eval_steps=2, **choosing, **common)
    assert run.record.best_step == 4
    assert run.record.steps == 8
    assert run.record.stopped_early is True
    assert run.distance(trained(max_steps=4, **common)) == 0


@pytest.mark.parametrize("kind", ["t5", "t5-v1_1"])
def test_random_initialisation_forgets_the_weights(trained, kind):
    run = trained(kind=kind, random_init=True, max_steps=1, learning_rate=1e-9)
    assert run.distance(run.job.base_folder) > 0.5
    assert ("lm_head.weight" in run.weights) == (kind == "t5-v1_1")


@pytest.mark.parametrize("kind", ["t5", "t5-v1_1"])
@pytest.mark.parametrize("rank", [0, 4])
def test_the_saved_model_gives_the_logits_of_the_trained_one(trained, monkeypatch, kind, rank):
    inputs, logits, save = (
        {"input_ids": torch.tensor([[5, 6, 1]]), "labels": torch.tensor([[7, 1]])},
        [],
        fit.save_model,
    )
    monkeypatch.setattr(
        fit, "save_model", lambda model, *rest: (logits.append(model.eval()(**inputs).logits), save(model, *rest))
    )
    run = trained(kind=kind, lora={"r": rank})
    saved, base = (AutoModelForSeq2SeqLM.from_pretrained(folder) for folder in (run.folder, run.job.base_folder))
    torch.testing.assert_close(saved(**inputs).logits, logits[0], atol=1e-4, rtol=1e-4)
    assert not torch.allclose(base(**inputs).logits, logits[0], atol=0.01)
    assert (saved.lm_head.weight is saved.shared.weight) == (kind == "t5")
    assert torch.equal(saved.shared.weight, base.shared.weight) == (rank > 0)
    assert not any("lora" in name for name in run.weights)


def test_marian_keeps_its_zero_start_embedding(trained):
    embeddings = trained(kind="marian", weight_decay=0.1).weights["model.shared.weight"]
    assert embeddings.any(dim=1).tolist() == [True] * (len(embeddings) - 1) + [False]


def test_masking_follows_its_probability_and_never_leaves_a_text_unmasked(tiny_model):
    vocabulary, chance = family_of(tiny_model("bert")).vocabulary(), np.random.default_rng(0)

    def labelled(length, probability):
        stored = Example(vocabulary.frame([7] * length, 10_000), [])
        shown = TASKS["mlm"].present(stored, vocabulary, TrainSettings(mlm_probability=probability), chance)
        assert shown.labels[0] == shown.labels[-1] == IGNORED
        return sum(label != IGNORED for label in shown.labels), shown.input_ids.count(4)

    assert labelled(5000, 0.4) == pytest.approx((2000, 1600), rel=0.06)
    assert {labelled(1, 0.01)[0] for _ in range(20)} == {1}


def test_a_loss_that_is_not_finite_stops_the_training(trained):
    with pytest.raises(TrainingError, match=r"The loss became (nan|inf)"):
        trained(learning_rate=1e30)


@pytest.mark.parametrize(("extra", "cause"), [({"adam_beta": 1}, "adam_beta"), ({"fp16": True}, "overflow")])
def test_extra_arguments_are_checked(trained, extra, cause):
    with pytest.raises(InputError, match=cause):
        trained(extra=extra)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_on_a_gpu_training_is_mixed_precision_and_agrees_with_the_cpu(trained):
    gpu, cpu = (
        trained(device=device, precision="auto", fast_path=False, eval_strategy="epoch", **SGD)
        for device in ("cuda", "cpu")
    )
    assert gpu.record.precision == ("bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32")
    assert gpu.curve("loss") == pytest.approx(cpu.curve("loss"), rel=0.03)
