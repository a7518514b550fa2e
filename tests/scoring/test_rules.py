import random

import pytest

from gistline_core.inference.faithfulness.finding import check_summary
from gistline_core.inference.faithfulness.numbers import numbers_in
from gistline_core.inference.faithfulness.rules import unsupported_spans
from gistline_core.inference.sentences import sentence_spans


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
        ("two point five million", 2_500_000),
        ("two and a half million", 2_500_000),
        ("two dozen", 24),
        ("1 1/2", 1.5),
        ("fıve", 5),
        ("٤٢", 42),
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


@pytest.mark.parametrize(
    ("source", "summary", "spans"),
    [
        ("We paid $75 for 75 items.", "We paid £75.", ["£75"]),
        ("We paid 75 euros.", "We paid 75 dollars.", ["75 dollars"]),
        ("We paid €75.", "We paid EUR 75, or 75 euros.", []),
        ("The total is 75.", "The total is $75.", []),
        ("It was four dollars and ten cents.", "It was $4.10.", []),
        ("It was 50 cents.", "It was $0.50.", []),
        ("It stands at -12 today.", "It stands at 12 today.", ["12"]),
        ("It stands at $12 today.", "It stands at -$12 today.", ["-$12"]),
        ("It is minus 12 outside.", "It is −12 outside.", []),
        ("Sales changed by -5%.", "Sales fell 5%.", []),
        ("Take 5 mg, then 10 mg.", "Doses:\n-5 mg\n- 10 mg", []),
        ("Items:\nLamp -$40\nDesk -$120", "The lamp was $40.", []),
        ("The balance is -320 dollars.", "The balance is 320 dollars.", ["320 dollars"]),
        ("Net income was -$320.", "Net income was $320.", ["$320"]),
        ("The net loss was $(3.2) million.", "The net loss was $3.2 million.", []),
        ("It made $(3.2) million.", "It made -$3.2 million, not $3.2 billion.", ["$3.2 billion"]),
        ("It made $4,213 million.", "It made $4.2 billion, not $4.3 billion.", ["$4.3 billion"]),
        ("It has 12M users.", "It has 12B users.", ["12B"]),
        ("It cost $12 million.", "It cost $12.", ["$12"]),
        ("It cost 1,100,000 dollars.", "It cost $1.1MM, or $1.1 mn.", []),
        ("The wall is 5 metres high.", "The wall is 5m high.", []),
        ("We expect between 6 and 8 billion.", "We expect 6 billion to 8 billion.", []),
        ("We expect $6 billion to $8 billion.", "We expect $6–8 million.", ["$6–8 million"]),
        ("It seats 9,870 people.", "It seats nearly 10,000, not over 10,000.", ["10,000"]),
        (
            "Order 12345678901234567891 came.",
            "Orders 12345678901234567891 and 12345678901234567892.",
            ["12345678901234567892"],
        ),
    ],
)
def test_currencies_signs_scales_and_ranges(source, summary, spans):
    assert unsupported_texts(summary, source) == spans


@pytest.mark.parametrize(
    ("source", "summary", "spans"),
    [
        ("Take a pill of 20 mg.", "Take 1 mg.", ["1 mg"]),
        ("Both took 20 mg.", "The two took 2 mg.", ["2 mg"]),
        ("It took a week and half an hour.", "It took 1 week and 30 minutes.", []),
        ("Take two tablets a day.", "One tablet a day.", ["One"]),
        ("Take two tablets now and a tablet later.", "Take one tablet later.", []),
        ("It took two weeks.", "It took 14 days.", []),
        ("Bake it at 180 °C.", "Bake it at 180 degrees Fahrenheit.", ["180 degrees Fahrenheit"]),
        ("Bake it at 180 degrees.", "Bake it at 180°C.", []),
        ("The plan has 5 GB.", "The plan has 5 MB.", ["5 MB"]),
        ("It is ſeven pounds.", "It is £7.", []),
    ],
)
def test_units_and_implied_numbers(source, summary, spans):
    assert unsupported_texts(summary, source) == spans


@pytest.mark.parametrize(
    ("source", "summary", "spans"),
    [
        ("Come at 9 a.m. sharp.", "Come at 9 PM sharp.", ["9 PM"]),
        ("Come at 16:30.", "Come at 4:30 p.m., or half past four.", []),
        ("Come at 16:30.", "Come at 4:45 pm.", ["4:45 pm"]),
        ("Come at four in the afternoon.", "Come at 16:00.", []),
        ("Come at four thirty.", "Come at 4.30pm.", []),
        ("Come from 14:00 to 16:00.", "Come 2-4 pm.", []),
        ("Come at noon.", "Come at 12 pm, not 12 am.", ["12 am"]),
        ("Come at 9 am.", "Come at noon.", ["noon"]),
        ("Come at lunchtime.", "Come at noon.", []),
        ("It is dated 2024-03-05T14:30:00Z.", "It is dated 5 March 2024, 14:30.", []),
        ("It is due Tues., Oct. 6.", "It is due on Tuesday, October 6.", []),
        ("It is due on Thursday 6 February.", "It is due Thu, Feb 6, not Fri or in Dec.", ["Fri", "Dec"]),
        ("It is due 2024-03-06.", "It is due on March 6, not in June.", ["June"]),
        ("It may come soon.", "It comes in May.", ["May"]),
    ],
)
def test_times_and_dates(source, summary, spans):
    assert unsupported_texts(summary, source) == spans


@pytest.mark.parametrize(
    ("source", "summary", "spans"),
    [
        ("He moved to Slovakia.", "He moved to Slovenia.", ["Slovenia"]),
        ("He met a Nigerian.", "He went to Niger.", ["Niger"]),
        ("He met Christina.", "He met Christopher.", ["Christopher"]),
        ("She left Scotland for France and Paris.", "The Scottish woman is French, a Parisian, and not in the UK.", []),
        ("The United States and the World Health Organization agree.", "The US and the WHO agree with NASA.", ["NASA"]),
        ("We saw that Acme has bought the mill.", "Globex buys nothing. Initech has bought the mill.", ["Initech"]),
        ("The parcel is late.", "Priya says that it is late. Tracking shows nothing. Weather delayed it.", ["Priya"]),
        ("The parcel is late.", "Emily said so.", ["Emily"]),
        ("We asked John Smith.", "We asked Peter Smith.", ["Peter"]),
        ("We asked President Obama.", "We asked Barack Obama.", []),
        ("It was Leeds City Council.", "It was Bristol City Council.", ["Bristol"]),
        ("We saw the doctor.", "We saw Dr. Patel.", ["Patel"]),
        ("The boss wants to know when it comes.", "The CEO wants an ETA by SMS, ASAP.", []),
    ],
)
def test_names(source, summary, spans):
    assert unsupported_texts(summary, source) == spans


@pytest.mark.parametrize(
    ("source", "summary", "spans"),
    [
        ("Tom sent it.", "Sure! Here is a 2-sentence summary:\n\nTom sent it.", []),
        (
            "Tom sent it.",
            "## Quick Rundown\n**Shipping Woes:** Tom sent it.\n**1. Remedy Chosen**\n(2) He sent it.",
            [],
        ),
        ("The shop sent a lamp.", "Retailer Dispatches Replacement Lamp To Shopper", []),
        ("The shop sent a lamp.", "Retailer Dispatches 3 Lamps To Spain", ["3", "Spain"]),
        ("Tom sent it.", "Key Points: Tom sent it to Bob Stone.", ["Bob Stone"]),
    ],
)
def test_preambles_headings_and_title_case(source, summary, spans):
    assert unsupported_texts(summary, source) == spans


@pytest.mark.parametrize(
    ("source", "summary", "spans"),
    [
        ("I am 54 and have a cough.", "Age: 45. Has a cough.", ["45"]),
        ("I am 54 and have a cough.", "The patient (45) has a cough.", ["45"]),
        ("Your pain is 3 out of ten.", "Pain score: 8. Patient is stable.", ["8"]),
        ("It crashes, so reinstall it.", "1) It crashes 2) The fix is to reinstall it", []),
        ("I am 54, so rest.", "Notes: 1. Age: 45. Tired. 2. Rest.", ["45"]),
        ("The order ships with FedEx, so pick it up.", "- **Carrier:** UPS", ["UPS"]),
        ("Sarah from billing helped.", "**Agent:** Michael\n**Sentiment:** Neutral", ["Michael"]),
        ("The order ships to Austin.", "**Destination:** Boston\n**Agent:** Unknown", ["Boston"]),
        ("The order ships to Austin.", "**Destination:** Austin", []),
    ],
)
def test_lists_and_fields(source, summary, spans):
    assert unsupported_texts(summary, source) == spans


@pytest.mark.parametrize(
    ("source", "summary", "spans"),
    [
        ("I have asthma.", "History of COPD, CHF and HTN.", ["COPD", "CHF", "HTN"]),
        ("I have asthma.", "PMH:\n- COPD", ["COPD"]),
        ("I have copd, heart failure and high blood pressure.", "History of COPD, CHF and HTN.", []),
        ("We will do an EKG.", "The plan is an ECG.", []),
        ("Your oxygen saturation is 94%.", "Her SpO2 is 94%.", []),
        ("Revenue in Q3 rose in both regions after a slump.", "It rose in Q2 and Q1.", ["2", "1"]),
        ("Revenue rose in the third quarter.", "It rose in Q3.", []),
        ("Revenue for fiscal 2024 rose.", "It rose in FY24, not FY23.", ["23"]),
        ("Revenue for FY24 rose.", "It rose in fiscal 2024.", []),
        ("Call us at 5551234567.", "Call 555-123-4567, not 555-123-4568.", ["555-123-4568"]),
        ("Call us at (555) 123-4567.", "Call 5551234567.", []),
        ("The model needs no examples.", "It is a zero-shot model.", []),
    ],
)
def test_abbreviations_and_codes(source, summary, spans):
    assert unsupported_texts(summary, source) == spans


@pytest.mark.parametrize(
    ("amount", "spans"), [("1000,5", []), ("1 000,50", []), ("1,000.5", []), ("1.000,6", ["1.000,6"]), ("5", ["5"])]
)
def test_in_another_language_only_digits_are_compared(amount, spans):
    source = "Der Kunde hat die Rechnung über 1.000,5 Euro noch nicht bezahlt und möchte mit uns darüber sprechen."
    summary = f"Die Zahlung von {amount} Euro steht noch aus, und der Käufer wünscht ein Gespräch mit der Buchhaltung."
    assert unsupported_texts(summary, source) == spans


@pytest.mark.parametrize("piece", ["9", "9,", "one ", "hundred ", "point one ", "\n", "Ab ", "a\u0301\u0316"])
def test_long_runs_are_read(piece):
    text = f"The number is {piece * 1000}"
    assert unsupported_spans(text, text) == []


def test_a_copy_is_never_marked_and_spans_start_in_sentences_in_order():
    chance = random.Random(0)
    words = (
        "point hundred and a half oh one 7 1,000 .5 mg % May may Sept. Zoë ß İki ſix ² ½ ٣ ９ $ € m pm 3:30 US the Dr."
    )
    pieces = [*words.split(), "-", "/", ":", ". ", "\n", "\x1c", "\ud800", "ﷺ", "about", "9" * 400]
    for _ in range(200):
        text, other = (
            "".join(piece + chance.choice(["", " ", " "]) for piece in chance.choices(pieces, k=chance.randint(0, 12)))
            for _ in range(2)
        )
        assert unsupported_spans(text, text) == []

        spans = unsupported_spans(text, other)
        offsets = [offset for span in spans for offset in span]
        assert offsets == sorted(offsets)
        assert all(0 <= start < end <= len(text) for start, end in spans)
        assert all(any(first <= start < last for first, last in sentence_spans(text)) for start, _ in spans)
