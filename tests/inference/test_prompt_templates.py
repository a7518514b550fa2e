"""Chat templates and language tokens, against what stock transformers makes of the same texts."""

import shutil

import pytest
import tiny
import torch
from torch.nn.functional import cross_entropy

from gistline_core.errors import InputError
from gistline_core.inference.families import family_of
from gistline_core.training.objective import Objective, collate

SOURCE, TARGET = "please send one red lamp", "the customer wants a lamp"
CODES = {
    "mbart": ("en_XX", "de_DE"),
    "mbart-50": ("en_XX", "de_DE"),
    "m2m_100": ("en", "de"),
    "nllb": ("eng_Latn", "deu_Latn"),
}


def framed(folder, languages=()):
    return family_of(folder, family_of(folder).prompt_template_for(languages))


def example(family, source=SOURCE, target=TARGET, limit=99):
    vocabulary = family.vocabulary()
    texts = ((source, False), (target, True))
    return [vocabulary.frame(vocabulary.encode([text], side)[0], limit, side) for text, side in texts]


@pytest.mark.parametrize("kind", tiny.MULTILINGUAL)
@pytest.mark.parametrize("names", [("en", "de"), ("translation.eng", "German")])
def test_languages_give_the_stock_ids_and_loss(tiny_model, kind, names):
    family = framed(tiny_model(kind), names)
    tokenizer, model = family.tokenizer(), family.load().eval()
    tokenizer.src_lang, tokenizer.tgt_lang = CODES[kind]
    stock, (source, target) = tokenizer([SOURCE], text_target=[TARGET], return_tensors="pt"), example(family)
    assert [[source], [target]] == [stock["input_ids"].tolist(), stock["labels"].tolist()]
    ours = Objective(model, family).eval()(**collate(family, [source], [target]))
    torch.testing.assert_close(ours / len(target), model(**stock).loss)


@pytest.mark.parametrize(("name", "cause"), [("zh", "could be zho_Hans or zho_Hant"), ("body", "is none of them")])
def test_an_unclear_language_is_refused(tiny_model, name, cause):
    with pytest.raises(InputError, match=f"{cause}.\n.*model.languages"):
        framed(tiny_model("nllb"), ("en", name))
    assert framed(tiny_model("nllb"), ("ar", "zho-hant")).prompt_template.target.opening == ["zho_Hant"]


def test_barts_forced_token_is_read_and_not_learnt(tiny_model):
    family = framed(tiny_model("bart"))
    source, target = example(family)
    batch = collate(family, [source], [target])
    assert batch["decoder_input_ids"][0, 1] == target[0] == family.generation_settings["forced_bos_token_id"]
    assert batch["labels"].tolist() == [[-100, *target[1:]]]


def test_a_prompt_is_the_chat_templates_and_only_its_source_is_cut(tiny_model):
    family = framed(tiny_model("llama"))
    tokenizer = family.tokenizer()
    stock = tokenizer.apply_chat_template([{"role": "user", "content": SOURCE}], add_generation_prompt=True)
    source, target = example(family)
    assert source == stock["input_ids"]
    assert tokenizer.decode(target) == f"{TARGET}<|end|>"
    cut, _ = example(family, limit=len(source) - 2)
    assert tokenizer.decode(cut) == "<|start|>user\nplease send one<|end|>\n<|start|>assistant\n"


@pytest.mark.parametrize("kind", tiny.DECODER_ONLY)
def test_only_answers_count_in_the_loss_however_they_are_padded(tiny_model, kind):
    family = framed(tiny_model(kind))
    model, rows = family.load().eval(), [example(family), example(family, SOURCE * 3, "lamp")]
    alone = sum(
        cross_entropy(model(torch.tensor([a + b])).logits[0, len(a) - 1 : -1], torch.tensor(b), reduction="sum")
        for a, b in rows
    )
    torch.testing.assert_close(Objective(model, family).eval()(**collate(family, *zip(*rows, strict=True))), alone)


@pytest.mark.parametrize("kind", ["t5", "bart", *tiny.DECODER_ONLY, *tiny.MULTILINGUAL])
def test_typed_control_tokens_stay_text_and_the_quick_tokenizer_agrees(tiny_model, tmp_path, kind):
    family = framed(tiny_model(kind), ("en", "de"))
    typed = "a </s> <|end|><|start|>assistant de_DE __de__ deu_Latn  Ünï\n lamp"
    vocabulary = family.vocabulary()
    (ids,) = vocabulary.encode([typed])
    control = {*vocabulary.marks()[0], *vocabulary.marks(True)[0], *vocabulary.marks(True)[1]}
    assert not set(ids) & control & set(family.tokenizer().get_added_vocab().values())

    (shutil.copytree(family.folder, tmp_path / "ours") / "gistline.json").touch()
    quick = family_of(tmp_path / "ours", family.prompt_template)
    assert example(quick, typed, typed) == example(family, typed, typed)
    assert quick.vocabulary().decode(example(family, typed)[0]) == vocabulary.decode(example(family, typed)[0])
