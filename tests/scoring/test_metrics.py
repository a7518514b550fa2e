import random
import string
import unicodedata

import pytest
import sacrebleu
from rouge_score.rouge_scorer import RougeScorer

from gistline_core.config import ScoreSettings
from gistline_core.errors import InputError
from gistline_core.inference.sentences import split_sentences
from gistline_core.scoring.bootstrap import estimate
from gistline_core.scoring.evaluation import is_degenerate
from gistline_core.scoring.metrics import measure
from gistline_core.scoring.predictions import Prediction, Predictions

ROUGE_METRICS = ("rouge1", "rouge2", "rouge3", "rouge4", "rougeL", "rougeLsum")
WORDS = "the a cats cat Running runs ran dog's 3.14 x_y e-mail generously it was skies dying".split()  # noqa: SIM905


def measure_texts(texts, references, settings):
    return measure(Predictions.of(texts, references), settings)


def scores(prediction, *references, **settings):
    measured = measure_texts([prediction], [references], ScoreSettings(**settings))
    return {name: one.score for name, one in measured.items()}


def ascii_text(chance):
    ends = [" "] * 20 + [". ", "\n", *string.punctuation]
    return "".join(chance.choice(WORDS) + chance.choice(ends) for _ in range(chance.choice([0, 1, 8, 30, 90])))


@pytest.mark.parametrize("stem", [True, False])
def test_rouge_on_ascii_equals_rouge_score_row_by_row(stem):
    chance = random.Random(0)
    predictions = [ascii_text(chance) for _ in range(120)]
    references = [[ascii_text(chance) for _ in range(chance.randint(1, 3))] for _ in predictions]
    measured = measure_texts(predictions, references, ScoreSettings(metrics=list(ROUGE_METRICS), stem=stem))
    theirs = RougeScorer(ROUGE_METRICS, use_stemmer=stem)
    for row, (prediction, several) in enumerate(zip(predictions, references, strict=True)):
        in_lines = ["\n".join(split_sentences(text)) for text in (prediction, *several)]
        for name, score in theirs.score_multi(in_lines[1:], in_lines[0]).items():
            assert measured[name].rows[row, 0] == 100 * score.fmeasure


@pytest.mark.parametrize(
    ("prediction", "reference", "rouge1"),
    [
        ("кот спит", "Кот спит.", 100),
        ("bàn", "bán", 0),
        ("ba\u0300n", "bàn", 100),
        ("猫が寝る", "犬が寝る", 75),
        ("แมวนอน", "แมว", 200 / 3),
        ("किताब", "कुतुब", 0),
        ("GPU加速", "gpu 加 速", 100),
    ],
)
def test_rouge_in_other_scripts(prediction, reference, rouge1):
    assert scores(prediction, reference)["rouge1"] == pytest.approx(rouge1)


def test_rouge_lsum_finds_the_sentences_itself():
    swapped = scores("Cats sleep. Dogs bark.", "Dogs bark. Cats sleep.")
    assert swapped["rougeL"] == 50
    assert swapped["rougeLsum"] == 100


def test_rouge_lsum_of_long_texts():
    sentences = [" ".join(f"w{number}x{word}" for word in range(20)) + "." for number in range(500)]
    assert scores(" ".join(sentences[:125]), " ".join(reversed(sentences)), stem=False)["rougeLsum"] == 40


@pytest.mark.parametrize("metric", ["rougeL", "rougeLsum"])
def test_two_huge_texts_are_refused_but_one_is_scored(metric):
    huge = "a " * 20_001
    with pytest.raises(InputError, match="limit is 20,000 × 20,000 words"):
        scores(huge, huge, metrics=[metric])
    assert scores(huge, "a", metrics=[metric])[metric] == pytest.approx(200 / 20_002)


@pytest.mark.parametrize("metric", ["bleu", "chrf"])
def test_decomposed_accents_count_as_composed_ones(metric):
    text = "Die Tür öffnet sich für größere Gäste."
    decomposed = unicodedata.normalize("NFD", text)
    measured = measure_texts([decomposed, text], [[text], [decomposed]], ScoreSettings(metrics=[metric]))[metric]
    assert measured.score == pytest.approx(100)
    assert "norm:NFC" in measured.signature


def test_several_references_count_by_the_best_or_the_mean():
    assert scores("a b", "a b", "c d")["rouge1"] == 100
    assert scores("a b", "a b", "c d", references="mean")["rouge1"] == 50


def test_bleu_and_chrf_equal_sacrebleu_with_uneven_references():
    predictions = ["the cat sat on the mat today", "a dog ran in the big park", "it rains a lot in here"]
    references = [["the cat sat on a mat today"], ["the dog ran in the park", "a dog ran in a big park"], ["it rains"]]
    sets = [[row[0] for row in references], [None, references[1][1], None]]
    found = estimate(measure_texts(predictions, references, ScoreSettings(metrics=["bleu", "chrf"])))
    assert found["bleu"].value == pytest.approx(sacrebleu.corpus_bleu(predictions, sets).score)
    assert found["chrf"].value == pytest.approx(sacrebleu.corpus_chrf(predictions, sets).score)
    assert "tok:13a" in found["bleu"].signature


def test_chinese_gets_its_own_bleu_tokenizer():
    prediction, reference = "今天天气很好我们去公园", "今天天气很好我们去学校"
    expected = sacrebleu.corpus_bleu([prediction], [[reference]], tokenize="zh").score
    assert scores(prediction, reference, metrics=["bleu"])["bleu"] == pytest.approx(expected)
    assert expected > 50


@pytest.mark.parametrize(
    ("text", "degenerate"),
    [
        (" ", True),
        ("the patient is " * 8, True),
        ("哈" * 40, True),
        ("No.", False),
        ("The customer asked for a refund, and the agent gave the customer a refund.", False),
    ],
)
def test_degenerate_outputs(text, degenerate):
    assert is_degenerate(text) == degenerate


@pytest.mark.parametrize(
    ("source", "summary", "references", "expected"),
    [
        ("Send the red lamps today.", "send the RED, lamps", ["red lamps"], [100, 4, 0]),
        ("Send the red lamps today.", "They want the red lamps now", ["Send lamps today, please"], [50, 6, 200 / 3]),
        ("Send the red lamps today.", "red lamp", ["blue chairs", "send today", "send lamps"], [0, 2, 50]),
        ("Send the red lamps today.", "Red lamps.", ["blue chairs"], [100, 2, 0]),
        ("Send the red lamps today.", "", ["red lamps"], [0, 0, 100]),
        ("请今天寄出红色的灯。", "红色的灯坏了", ["寄出红灯"], [200 / 3, 6, 50]),
    ],
)
def test_what_a_summary_copies_says_and_omits(source, summary, references, expected):
    predictions = Predictions(rows=[Prediction(source=source, text=summary, references=references)])
    measured = measure(predictions, ScoreSettings(metrics=["copied", "gen_words", "omitted"]))
    assert [statistics.score for statistics in measured.values()] == pytest.approx(expected)
