from pathlib import Path

import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForSeq2SeqLM

from gistline_core.inference.families import family_of
from gistline_core.inference.vocabulary import IGNORED
from gistline_core.tasks.task import Example
from gistline_core.training.batches import collate_examples
from gistline_core.training.objective import Objective
from gistline_core.training.padding_free import forward, sparse_relu
from gistline_core.training.padding_free.attention import attend
from gistline_core.training.padding_free.dropout import Dropout
from gistline_core.training.padding_free.linear import project

EXAMPLES = [
    Example([*range(3, 100), *range(3, 60), 1], [7, 8, 9, 1]),
    Example([5, 1], [*range(10, 40), 1]),
    Example([9, 8, 7, 6, 1], [1]),
    Example([4], [IGNORED]),
]


def family(model):
    return family_of(Path(model.name_or_path))


def loss_and_gradients(model, **options):
    model.zero_grad()
    torch.manual_seed(0)
    loss = Objective(model, family(model), **options).train()(**collate_examples(family(model), EXAMPLES))
    loss.backward()
    return loss.detach(), {
        name: weight.grad.clone() for name, weight in model.named_parameters() if weight.requires_grad
    }


def assert_same(ours, theirs):
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("kind", ["t5", "t5-v1_1", "mt5"])
@pytest.mark.parametrize("variant", ["plain", "sparse", "smoothed", "lora", "recomputed"])
def test_loss_and_every_gradient_equal_the_stock_models(tiny_model, monkeypatch, kind, variant):
    model = AutoModelForSeq2SeqLM.from_pretrained(tiny_model(kind), dropout_rate=0.0)
    monkeypatch.setattr(sparse_relu, "MAX_ACTIVE_SHARE", 1.0 if variant in ("sparse", "recomputed") else 0.0)
    if variant == "lora":
        get_peft_model(model, LoraConfig(r=4, target_modules="all-linear", init_lora_weights=False))
    smoothing = 0.1 * (variant == "smoothed")
    assert forward.is_supported(family(model))
    packed = loss_and_gradients(model, label_smoothing=smoothing, packed=True, recompute=variant == "recomputed")
    assert_same(packed, loss_and_gradients(model, label_smoothing=smoothing))


@pytest.mark.parametrize(
    ("kind", "packed", "share"), [("t5", True, 0), ("t5", True, 1), ("t5-v1_1", True, 0), ("t5", False, 0)]
)
def test_bf16_gives_nearly_the_same_gradients_and_keeps_them_in_float32(tiny_model, monkeypatch, kind, packed, share):
    model = AutoModelForSeq2SeqLM.from_pretrained(tiny_model(kind), dropout_rate=0.0)
    monkeypatch.setattr(sparse_relu, "MAX_ACTIVE_SHARE", share)
    (exact_loss, exact), (loss, rounded) = (
        loss_and_gradients(model, packed=packed, precision=one) for one in ("fp32", "bf16")
    )
    assert {tensor.dtype for tensor in (loss, *rounded.values(), *model.parameters())} == {torch.float32}
    assert loss != exact_loss and loss.item() == pytest.approx(exact_loss.item(), rel=0.01)
    exact, rounded = (torch.cat([one.flatten() for one in gradients.values()]) for gradients in (exact, rounded))
    assert torch.cosine_similarity(exact, rounded, dim=0) > 0.995


def test_loras_dropout_is_unbiased_and_for_training_only():
    torch.manual_seed(0)
    config = LoraConfig(r=4, lora_dropout=0.5, target_modules=["0"], init_lora_weights=False)
    get_peft_model(layers := torch.nn.Sequential(torch.nn.Linear(8, 8, bias=False)), config)
    states = torch.randn(1, 8).expand(20_000, 8)
    exact = layers.eval()(states)
    assert_same(project(layers[0], states), exact)
    ours, theirs = project(layers.train()[0], states), layers(states)
    torch.testing.assert_close(ours.mean(0), exact[0], rtol=0, atol=0.03)
    torch.testing.assert_close(ours.std(0), theirs.std(0), rtol=0.03, atol=0)


def test_recomputing_repeats_the_dropout(tiny_model):
    model = AutoModelForSeq2SeqLM.from_pretrained(tiny_model(), dropout_rate=0.3)
    assert_same(loss_and_gradients(model, packed=True, recompute=True), loss_and_gradients(model, packed=True))


def test_dropout_is_applied_wherever_the_stock_model_applies_it(tiny_model):
    model = AutoModelForSeq2SeqLM.from_pretrained(tiny_model(), dropout_rate=0.3).train()
    batch = collate_examples(family(model), EXAMPLES[1:2])
    torch.manual_seed(0)
    with torch.no_grad():
        ours = torch.stack([forward.packed_logits(model, batch)[0] for _ in range(300)])
        stock = model(**{name: tensor.expand(300, -1).contiguous() for name, tensor in batch.items()}).logits
    assert ours.var(0).mean().item() == pytest.approx(stock.var(0).mean().item(), rel=0.02)
    assert ours.mean(0).norm().item() == pytest.approx(stock.mean(0).norm().item(), rel=0.05)


@pytest.mark.parametrize("rate", [0.1, 0.5])
@pytest.mark.parametrize("place", ["states", "attention", "sparse relu"])
def test_dropout_has_the_right_rate_and_scale(monkeypatch, rate, place):
    torch.manual_seed(0)
    dropout, ones, identity = Dropout(rate), torch.ones(400, 400), torch.eye(400)
    monkeypatch.setattr(sparse_relu, "MAX_ACTIVE_SHARE", 1.0)
    if place == "attention":
        zeros = torch.zeros(400, 1, 400)
        dropped = attend(zeros, zeros, 400 * identity[:, None], None, ([400], [400]), dropout)
    else:
        dropped = (
            dropout(ones) if place == "states" else sparse_relu.relu_feed_forward(ones, identity, identity, dropout)
        )
    assert (dropped == 0).float().mean() == pytest.approx(rate, abs=0.004)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], rel=1e-4)


def test_the_written_out_gradients_are_right_with_dropout_on(monkeypatch):
    monkeypatch.setattr(sparse_relu, "MAX_ACTIVE_SHARE", 1.0)
    torch.manual_seed(0)

    def check(function, *shapes):
        def seeded(*tensors):
            torch.manual_seed(1)
            return function(*tensors, Dropout(0.3))

        inputs = [torch.randn(shape, dtype=torch.double, requires_grad=True) for shape in shapes]
        assert torch.autograd.gradcheck(seeded, inputs)

    lengths = ([3, 2], [2, 4])
    check(
        lambda q, k, v, bias, dropout: attend(q, k, v, bias, lengths, dropout), (5, 2, 3), *[(6, 2, 3)] * 2, (2, 4, 4)
    )
    check(sparse_relu.relu_feed_forward, (5, 3), (7, 3), (3, 7))
    check(lambda residual, update, dropout: dropout.add(residual, update), (4, 3), (4, 3))


def test_other_models_other_versions_and_the_setting_take_the_stock_pass(trained, monkeypatch):
    assert trained(max_steps=1).record.forward_pass == "padding-free"
    assert trained(max_steps=1, fast_path=False).record.forward_pass == "stock"
    assert trained(max_steps=1, kind="bart").record.forward_pass == "stock"
    monkeypatch.setattr(forward.transformers, "__version__", "6.0.0")
    assert trained(max_steps=1).record.forward_pass == "stock"
