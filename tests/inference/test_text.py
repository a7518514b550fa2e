import pickle
import random

import pytest
import tiny

from gistline_core.inference.batching import batches_by_length
from gistline_core.inference.families import family_of
from gistline_core.inference.sentences import split_sentences, split_to_fit


@pytest.mark.parametrize("kind", ["t5", "bert", "marian"])
def test_typed_special_tokens_stay_text(tiny_model, kind):
    vocabulary = family_of(tiny_model(kind)).vocabulary()
    tokenizer = vocabulary.tokenizer
    (ids,) = vocabulary.encode(["red </s> <pad> [SEP] [MASK] lamp"])
    assert not set(ids) & (set(tokenizer.all_special_ids) - {tokenizer.unk_token_id})
    assert vocabulary.frame(vocabulary.encode(["red lamp"])[0], 99) == tokenizer("red lamp").input_ids


def test_cutting_keeps_the_one_end_mark(tiny_model):
    vocabulary = family_of(tiny_model()).vocabulary()
    assert vocabulary.frame([5] * 20, 8) == [5] * 7 + [vocabulary.tokenizer.eos_token_id]


def test_marian_targets_use_the_target_tokenizer(tiny_model):
    vocabulary = family_of(tiny_model("marian")).vocabulary()
    assert [len(vocabulary.encode(["red lamp"], target)[0]) for target in (False, True)] == [2, len(" red lamp")]


def test_blocks_hold_all_of_a_long_text(tiny_model):
    blocks = family_of(tiny_model("bert")).vocabulary().blocks(list(range(10, 35)), 12)
    assert [token for block in blocks for token in block[1:-1]] == list(range(10, 35))
    assert max(map(len, blocks)) <= 12


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Lee et al. paid 3.50, e.g. in cash.", "Really?!", '"Yes."', "it is ."],
        ["今天下雨。", "明天呢？"],
        ["I don't.", "Fine"],
    ],
)
def test_sentences(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


def test_parts_fit_and_lose_nothing(tiny_model):
    vocabulary, chance = family_of(tiny_model()).vocabulary(), random.Random(0)
    for _ in range(30):
        pieces = [*tiny.WORDS, "x" * 70, "now.", "well!\n"]
        text, room = " ".join(chance.choices(pieces, k=chance.randint(1, 200))), chance.randint(4, 40)
        parts = split_to_fit(text, vocabulary, room)
        assert "".join("".join(parts).split()) == "".join(text.split())
        assert max(map(len, vocabulary.encode(parts))) <= room


def test_parts_end_at_sentences(tiny_model):
    parts = split_to_fit("send one lamp. " * 5, family_of(tiny_model()).vocabulary(), 9)
    assert parts == ["send one lamp. send one lamp."] * 2 + ["send one lamp."]


def test_batches_are_bounded_by_tokens_and_rows():
    assert list(batches_by_length([1, 50, 2, 200, 3, 40, 4], max_tokens=100, max_rows=3)) == [
        [3],
        [1, 5],
        [6, 4, 2],
        [0],
    ]


def test_a_vocabulary_can_go_to_a_spawned_worker(tiny_model):
    vocabulary = family_of(tiny_model()).vocabulary()
    assert pickle.loads(pickle.dumps(vocabulary)).encode(["red lamp"]) == vocabulary.encode(["red lamp"])
