"""What a model is taught: no example states what its input lacks, and no character is lost on the way."""

import random

import pytest
import tiny

from gistline_core.config import DataSettings
from gistline_core.data.loading import load_splits
from gistline_core.errors import InputError
from gistline_core.inference.families import family_of
from gistline_core.inference.manifest import Manifest
from gistline_core.tasks import TASKS
from gistline_core.tasks.tokenization import tokenize


def talk(sentences, seed):
    chance = random.Random(seed)
    return " ".join(" ".join(chance.choices(tiny.FILLER, k=7)) + "." for _ in range(sentences))


@pytest.fixture
def examples(tiny_model, tmp_path, new_folder):
    """Tokenizes ten rows that `row_of(filler)` makes. Gives the training examples as texts, and the profile."""

    def make(row_of, filler_sentences, task="summarize"):
        for seed, split in enumerate(["train", "validation", "test"]):
            rows = [row_of(talk(filler_sentences, 10 * seed + number)) for number in range(10)]
            tiny.write_rows(tmp_path / f"{split}.jsonl", [{"source": source, "target": to} for source, to in rows])
        settings = DataSettings(
            **{split: str(tmp_path / f"{split}.jsonl") for split in ("train", "validation", "test")}
        )
        splits, _ = load_splits(settings, TASKS[task].columns, new_folder())
        lengths = {"max_source_length": 120, "max_target_length": 120}
        manifest = Manifest(task=task, prefix="summarize: ", base_model="tiny", base_revision="0", **lengths)
        tokenized, profile = tokenize(splits, tiny_model(), manifest, new_folder())
        decode = family_of(tiny_model()).vocabulary().decode
        return [(decode(row["input_ids"]), decode(row["labels"])) for row in tokenized["train"].to_pylist()], profile

    return make


def test_a_long_source_is_learnt_from_the_part_that_has_the_fact(examples):
    pairs, profile = examples(lambda filler: (f"{filler} send one red lamp.", "the customer wants a red lamp"), 40)
    assert len(pairs) == 10
    assert all("red lamp" in source and target == "the customer wants a red lamp" for source, target in pairs)
    assert dict(profile.facts())["Read in parts"] == "30 of 30 sources (100.0%), which are over 120 tokens"


def test_facts_that_lie_far_apart_are_learnt_each_alone_and_from_a_digest(examples):
    summary = "a red lamp. a blue clock."
    pairs, _ = examples(lambda filler: (f"send one red lamp. {filler} send one blue clock.", summary), 40)
    assert [target for _, target in pairs] == ["a red lamp.", "a blue clock.", summary] * 10
    assert all(word in source for source, target in pairs for word in target.replace(".", "").split())


def test_long_rows_that_nothing_supports_stop_the_run(examples):
    with pytest.raises(InputError, match=r"(?s)10 of 10 training rows cannot be learnt.*model.max_source_length"):
        examples(lambda filler: (filler, "red lamp"), 40)


def test_a_long_translation_is_learnt_sentence_by_sentence(examples):
    pairs, _ = examples(lambda filler: (filler.title(), filler.upper()), 5, "translate")
    assert len(pairs) == 50
    assert all(source.upper() == f"SUMMARIZE: {target}" for source, target in pairs)


def test_characters_that_the_model_lacks_are_learnt_as_stand_ins(examples):
    pairs, _ = examples(lambda filler: (f"{filler} Muñoz: 5 µg", f"5 µg for the señor Muñoz, {filler}"), 8)
    source, target = pairs[0]
    assert source.endswith("Munoz: 5 mcg")
    assert target.startswith("5 mcg for the se&ntilde;or Munoz,")
