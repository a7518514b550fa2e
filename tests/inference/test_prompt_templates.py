"""Chat templates and language tokens, against what stock transformers makes of the same texts."""

import json
import shutil

import huggingface_hub
import pytest
import tiny
import torch
from huggingface_hub.utils import filter_repo_objects
from torch.nn.functional import cross_entropy

from gistline_core.errors import InputError
from gistline_core.inference.families import family_of
from gistline_core.models.hub import hub_folder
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


@pytest.mark.parametrize(
    ("name", "cause"), [("zh", "could be zho_Hans or zho_Hant"), ("body", "not one that it knows")]
)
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


def test_a_download_has_the_chat_template(tiny_model, tmp_path, monkeypatch):
    def download(hub_id, revision, **patterns):
        for file in filter_repo_objects(tiny_model("llama").iterdir(), key=lambda file: file.name, **patterns):
            shutil.copy(file, tmp_path)
        return tmp_path

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    folder = hub_folder("tiny/llama", "0" * 40, weights=False, local_files_only=False)
    assert framed(folder).prompt_template == framed(tiny_model("llama")).prompt_template


def test_a_base_model_learns_to_end_with_its_own_token_and_stops_at_both(tiny_model):
    family = framed(tiny_model("qwen2"))
    assert family.prompt_template.target.closing == ["</s>"]
    assert family.tokenizer().convert_ids_to_tokens(family.generation_settings["eos_token_id"]) == ["</s>", "<|end|>"]


def test_a_stored_template_keeps_its_end(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model("qwen2"), tmp_path / "ours")
    (folder / "gistline.json").touch()
    family = family_of(folder, framed(tiny_model("llama")).prompt_template)
    assert family.tokenizer().decode(example(family)[1]) == f"{TARGET}<|end|>"
    assert family.generation_settings["eos_token_id"] == [0, 2]


def test_every_end_of_the_generation_config_is_kept(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model("llama"), tmp_path / "model")
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": [2, 7]}))
    assert framed(folder).generation_settings["eos_token_id"] == [0, 2, 7]
    assert framed(folder).load().generation_config.eos_token_id == [0, 2, 7]


def test_a_reasoning_model_is_asked_not_to_think(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model("llama"), tmp_path / "model")
    switch = "{% if add_generation_prompt and enable_thinking is false %}<think></think>{% endif %}"
    (folder / "chat_template.jinja").write_text(tiny.CHAT_TEMPLATE + switch)
    family = framed(folder)
    assert family.tokenizer().decode(example(family)[0]).endswith("assistant\n<think></think>")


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
