import random

import pytest

from gistline_core.inference.faithfulness.finding import check_summary
from gistline_core.inference.faithfulness.numbers import numbers_in


def unsupported_texts(summary, source):
    return check_summary(summary, source).unsupported_texts


@pytest.mark.parametrize(
    ("words", "value"),
    [
        ("sixty eight", 68),
        ("Sixty-eighth", 68),
        ("one hundred and twenty five", 125),
        ("two thousand five hundred", 2500),
        ("three million two hundred thousand", 3_200_000),
        ("nineteen ninety eight", 1998),
        ("one oh five", 105),
        ("ninety eight point six", 98.6),
        ("point five", 0.5),
        ("two and a half", 2.5),
        ("1,250.5", 1250.5),
        ("1.5 million", 1_500_000),
        ("3rd", 3),
    ],
)
def test_numbers(words, value):
    (number,) = numbers_in(f"It is {words}, they say.")
    assert value in number.readings


@pytest.mark.parametrize(
    ("source", "summary", "spans"),
    [
        ("I am sixty eight.", "A 68-year-old man.", []),
        ("I am sixty eight.", "He is 63, or 60.", ["63", "60"]),
        ("Take five hundred milligrams.", "Takes 500 mg.", []),
        ("Take 500 mg.", "Takes 45 milligrams, then 500 ml.", ["45 milligrams", "500 ml"]),
        ("For 3 days, not weeks.", "For three weeks.", ["three weeks"]),
        ("On April fifteenth, 1998, I had an M R I.", "MRI on 04/15/98.", []),
        ("It may rain on Monday.", "It may rain on Friday, 5 June.", ["Friday", "5 June"]),
        ("Ana Núñez flew to Syria.", "The Syrian trip of Nunez and Bob Stone.", ["Bob Stone"]),
        ("My parcel is late.", "Marcus's parcel is late. Nothing came.", ["Marcus"]),
        ("Pain and a cough.", "1. Pain. 2. Cough, on one side.", []),
        ("It cost £1.5m, up 20 per cent.", "It cost 1.5 million, up 20%.", []),
    ],
)
def test_unsupported_spans(source, summary, spans):
    assert unsupported_texts(summary, source) == spans


def test_a_copy_is_never_flagged_and_no_text_crashes():
    chance = random.Random(0)
    pieces = [
        "point",
        "hundred",
        "and",
        "a",
        "half",
        "oh",
        "one",
        "7",
        "1,000",
        ".5",
        "mg",
        "%",
        "May",
        "Zoë",
        "ß",
        "İki",
        "-",
        "/",
        "\n",
        "²",
        "9" * 400,
    ]
    for _ in range(500):
        text, other = (" ".join(chance.choices(pieces, k=chance.randint(0, 12))) for _ in range(2))
        assert unsupported_texts(text, text) == []
        assert all(span in text for span in unsupported_texts(text, other))
