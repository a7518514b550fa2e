import shutil
from functools import partial

import pytest
import tiny
import torch
from transformers import AutoModelForSeq2SeqLM, StaticCache

from gistline_core.errors import GistlineError, InputError, OutOfMemory
from gistline_core.inference.candidates import best_candidate
from gistline_core.inference.device import Device
from gistline_core.inference.engines import Candidate
from gistline_core.inference.engines.huggingface import TransformersEngine
from gistline_core.inference.families import family_of
from gistline_core.inference.manifest import Decoding, Manifest
from gistline_core.inference.outputs import OutputProblems
from gistline_core.models.loading import load_predictor
from gistline_core.training.objective import Objective, collate
from gistline_core.training.weights import load_for_training

ROWS = list(tiny.order_rows(24, seed=7))
TEXTS = [row["text"] for row in ROWS]


def load(folder, task="summarize", device="cpu", **decoding):
    prompt_template = family_of(folder).prompt_template_for(())
    lengths = {
        "max_source_length": 64 if prompt_template else 32,
        "max_target_length": 40,
        "prompt_template": prompt_template,
    }
    decoding = Decoding(**{"max_new_tokens": 40, "stop_loops": False, "long_inputs": "truncate"} | decoding)
    manifest = Manifest(task=task, prefix="", base_model="tiny", base_revision="0", decoding=decoding, **lengths)
    return load_predictor(folder, manifest, Device(device, 1))


def probabilities(outputs):
    return [output.probability for output in outputs]


@pytest.fixture(scope="module")
def taught(tiny_model, tmp_path_factory):
    """Models that have half learnt the orders, so that their outputs vary and come to an end."""
    root = tmp_path_factory.mktemp("taught")

    def teach(kind):
        if not (root / kind).exists():
            torch.manual_seed(0)
            family = family_of(tiny_model(kind), family_of(tiny_model(kind)).prompt_template_for(()))
            objective, vocabulary = Objective(load_for_training(family), family), family.vocabulary()
            sides = [
                [vocabulary.frame(ids, 99, target) for ids in vocabulary.encode([row[key] for row in ROWS], target)]
                for key, target in (("text", False), ("summary", True))
            ]
            optimizer = torch.optim.Adam(objective.parameters(), 0.01)
            for _ in range(50):
                optimizer.zero_grad()
                objective(**collate(family, *sides)).backward()
                optimizer.step()
            objective.model.save_pretrained(root / kind)
            family.tokenizer().save_pretrained(root / kind)
        return root / kind

    return teach


@pytest.mark.parametrize("kind", ["t5", "t5-v1_1", "mt5", "marian", "bart", "pegasus", *tiny.DECODER_ONLY])
@pytest.mark.parametrize(
    "decoding",
    [
        {},
        {"num_beams": 3},
        {"no_repeat_ngram_size": 3},
        {"max_new_tokens": 3},
        {"min_new_tokens": 9},
        {"repetition_penalty": 1.5},
        {"num_beams": 3, "prefer_supported": True},
    ],
    ids=str,
)
def test_both_engines_give_the_same_text(taught, kind, decoding):
    predictor = load(taught(kind), **decoding)
    assert predictor.method["engine"] == "ctranslate2"
    fast = predictor.run(TEXTS)
    predictor.forward = TransformersEngine(predictor.family, Device()).generate
    plain = predictor.run(TEXTS)
    assert plain == fast
    rounding = 0.01 if "repetition_penalty" in decoding else 1e-4  # The engines penalise slightly differently.
    assert probabilities(plain) == pytest.approx(probabilities(fast), abs=rounding)
    assert all(output.reached_limit for output in fast) == ("max_new_tokens" in decoding)


@pytest.mark.parametrize(
    "decoding", [{}, {"length_penalty": 500}, {"num_beams": 3, "length_penalty": -0.5}, {"mbr_samples": 4}], ids=str
)
def test_an_outputs_probability_is_the_one_that_the_models_loss_gives(taught, decoding):
    predictor, model = load(taught("t5"), **decoding), AutoModelForSeq2SeqLM.from_pretrained(taught("t5"))
    tokenizer = predictor.vocabulary.tokenizer
    for text, output in zip(TEXTS[:4], predictor.run(TEXTS[:4]), strict=True):
        loss = model(**tokenizer(text, text_target=output.text, return_tensors="pt")).loss
        assert output.probability == pytest.approx(torch.exp(-loss).item(), abs=1e-4)


def test_the_probability_of_a_text_in_parts_covers_them_all(taught):
    predictor = load(taught("t5"), "translate", by_sentence=True)
    first, second, both, empty = predictor.run(["Send one red lamp.", "Hello.", "Send one red lamp. Hello.", ""])
    total = first.probability ** (first.tokens + 1) * second.probability ** (second.tokens + 1)
    assert both.probability ** (both.tokens + 2) == pytest.approx(total, rel=1e-3)
    assert empty.probability is None


def test_outputs_keep_their_order_and_an_empty_source_gives_nothing(taught):
    predictor = load(taught("t5"))
    together = predictor.predict([*TEXTS, " "])
    assert together == [predictor.predict([text])[0] for text in TEXTS] + [""]
    assert len(set(together)) > 5


def test_a_model_that_is_not_converted_runs_on_transformers(taught):
    predictor = load(taught("mbart-50"))
    assert predictor.method["engine"] == "transformers"
    assert predictor.predict(TEXTS[:1])[0].startswith("the customer wants")
    with pytest.raises(InputError, match="int8 needs CTranslate2"):
        load(taught("mbart-50"), quantization="int8")


def test_a_marian_model_that_would_convert_wrongly_is_not_converted(taught, tmp_path):
    model = AutoModelForSeq2SeqLM.from_pretrained(taught("marian"))
    model.lm_head.weight.data[model.config.pad_token_id] = 0.1
    model.save_pretrained(shutil.copytree(taught("marian"), tmp_path / "moved"))
    assert load(tmp_path / "moved").method["engine"] == "transformers"


def test_int8_really_runs_in_int8(taught):
    predictor = load(taught("t5"), quantization="int8")
    assert predictor.forward.__self__._model.compute_type.startswith("int8")
    assert predictor.predict(TEXTS[:1])[0].startswith("the customer wants")


def test_a_long_source_is_cut_with_a_warning_or_read_in_parts(taught, caplog, monkeypatch):
    predictor, long, read = load(taught("t5")), " ".join(TEXTS), []
    predictor.predict([long, TEXTS[0]])
    assert "1 of 2 sources were cut to 32 tokens" in caplog.text
    assert not predictor.run([long], max_source_length=1000)[0].source_was_cut

    generate = predictor.forward
    monkeypatch.setattr(predictor, "forward", lambda ids, how: (read.append(ids), generate(ids, how))[1])
    (output,) = predictor.run([long], long_inputs="chunk")
    assert output.text.startswith("the customer wants")
    assert not output.source_was_cut
    assert " ".join(map(predictor.vocabulary.decode, read[0])) == long


def test_summaries_that_never_shrink_end_and_are_reported_as_cut(tiny_model):
    assert load(tiny_model(), long_inputs="chunk").run([" ".join(TEXTS[:3])])[0].source_was_cut


def test_a_long_translation_is_its_parts_joined(taught):
    (output,) = load(taught("t5"), "translate", long_inputs="chunk").predict([" ".join(TEXTS[:6])])
    assert output.count("the customer") >= 6


def test_each_sentence_of_a_paragraph_is_translated_on_its_line(taught, caplog):
    sentences = ["Send one red lamp.", "Send one blue chair today.", "Please send one black clock."]
    paragraph = "{} {}\n\n{}".format(*sentences)
    predictor = load(taught("t5"), "translate", by_sentence=True)
    assert predictor.predict([paragraph]) == ["{} {}\n\n{}".format(*predictor.predict(sentences))]
    assert "leave part of their text out" not in caplog.text


def test_characters_that_cannot_even_be_stood_in_for_are_named(taught, caplog):
    load(taught("marian")).predict([f"{TEXTS[0]} 灯", "send one red lamp"])
    assert "1 of 2 sources have characters that the model does not know, and loses: " in caplog.text
    assert "灯" in caplog.text


def test_only_what_is_read_of_a_huge_text_is_tokenized(taught, monkeypatch):
    predictor, sizes = load(taught("t5")), []
    encode = predictor.vocabulary.encode

    def counting_encode(texts, target=False):
        sizes.extend(map(len, texts))
        return encode(texts, target)

    monkeypatch.setattr(predictor.vocabulary, "encode", counting_encode)
    assert predictor.run([" ".join(TEXTS * 3000)]) == predictor.run([" ".join(TEXTS[:6])])
    assert max(sizes) < 5000


def test_lengths_beyond_a_models_positions_are_refused(tiny_model):
    with pytest.raises(InputError, match=r"at most 512 tokens. Lower generate.max_new_tokens"):
        load(tiny_model("bart"), max_new_tokens=600)


def test_masks_are_filled_in_place_however_long_the_text(tiny_model):
    text = "Send  ONE [MASK]! " + "please " * 80 + "Then a [MASK]?"
    filled, untouched = load(tiny_model("bert"), "mlm").predict([text, "No mask."])
    assert "[MASK]" not in filled
    assert filled.startswith("Send  ONE ")
    assert "please " * 80 + "Then a " in filled
    assert untouched == "No mask."


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_a_gpu_gives_the_text_of_the_cpu(taught):
    assert load(taught("t5"), device="cuda").predict(TEXTS) == load(taught("t5")).predict(TEXTS)


def test_mbr_gives_a_text_one_answer_whatever_comes_with_it(taught, tiny_model):
    untrained = load(tiny_model("t5-v1_1"), mbr_samples=4)
    together = untrained.predict(TEXTS[:3])
    assert together == [untrained.predict([text])[0] for text in TEXTS[:3]]
    assert together != load(tiny_model("t5-v1_1")).predict(TEXTS[:3])
    assert load(taught("t5"), mbr_samples=6).predict(TEXTS[:1])[0].startswith("the customer wants")


def test_of_several_candidates_the_typical_or_the_supported_one_is_taken():
    def best(**decoding):
        candidates = [Candidate(ids, 0.5) for ids in ([9, 1], [1, 2, 45], [1, 2, 45, 3], [1, 2, 3])]
        return best_candidate(candidates, "1, 2 and 3", Decoding(**decoding), str).ids

    assert best() == [9, 1]
    assert best(mbr_samples=4) == [1, 2, 45, 3]
    assert best(prefer_supported=True) == best(mbr_samples=4, prefer_supported=True) == [1, 2, 3]


def test_generation_goes_on_in_smaller_batches_when_memory_runs_out(taught, monkeypatch):
    predictor = load(taught("mbart-50"))
    expected, model, room = predictor.predict(TEXTS), predictor.forward.__self__.model, 5
    generate = model.generate

    def cramped(**inputs):
        if len(inputs["input_ids"]) > room:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return generate(**inputs)

    monkeypatch.setattr(model, "generate", cramped)
    assert predictor.predict(TEXTS) == expected
    room = 0
    with pytest.raises(GistlineError, match="while generating") as refusal:
        predictor.predict(TEXTS)
    assert not isinstance(refusal.value, OutOfMemory)  # or training would shrink its own batch


def test_a_gpus_batches_follow_its_free_memory(taught, monkeypatch):
    engine, tokens = TransformersEngine(family_of(taught("t5")), Device()), []
    engine.device = "cuda"
    for free in (1e9, 8e9):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda free=free: (free, 80e9))
        tokens.append(engine._batch_tokens(512))
    assert tokens[1] == pytest.approx(8 * tokens[0], rel=0.01)


@pytest.mark.parametrize("kind", ["t5", "bart", "llama", "gpt2"])
@pytest.mark.parametrize("beams", [1, 3])
def test_bf16_with_a_static_cache_writes_nearly_the_same(taught, kind, beams, monkeypatch):
    predictor = load(taught(kind), quantization="bf16", num_beams=beams)
    engine = predictor.forward.__self__
    monkeypatch.setattr(engine, "cache", "static")  # as on a GPU
    caches = []
    engine.model.register_forward_hook(lambda model, inputs, output: caches.append(output.past_key_values))
    assert engine.model.dtype == torch.bfloat16
    assert predictor.method["precision"] == "bf16"
    assert sum(map(str.__eq__, predictor.predict(TEXTS), load(taught(kind), num_beams=beams).predict(TEXTS))) >= 20
    assert isinstance(getattr(caches[-1], "self_attention_cache", caches[-1]), StaticCache)


def test_an_engine_leaves_torch_its_threads(tiny_model, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(3)
    predictor = load(tiny_model())
    predictor.predict(TEXTS[:1])
    assert predictor.method["engine"] == "ctranslate2"
    assert torch.get_num_threads() == 3


@pytest.mark.parametrize("task", ["summarize", "translate"])
def test_an_empty_answer_to_a_text_is_warned_about(tiny_model, tmp_path, task):
    model = AutoModelForSeq2SeqLM.from_pretrained(folder := shutil.copytree(tiny_model("t5-v1_1"), tmp_path / "mute"))
    model.lm_head.weight.data.zero_()  # every token is as likely, so the first is written, which is padding
    model.save_pretrained(folder)
    predictor = load(folder, task, max_new_tokens=3)
    warning, *_ = OutputProblems.of(predictor.run([TEXTS[0], " "]), predictor.manifest).warnings()
    assert warning.startswith("1 of 2 outputs are empty")
