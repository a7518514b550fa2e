"""How a summary is put to a judge: its claims, their passages, and what the judge's doubts say of the truth."""

import numpy as np
import pytest

from gistline_core.inference.faithfulness.claims import claims_in
from gistline_core.inference.faithfulness.evidence import Passages
from gistline_core.inference.faithfulness.judge import DOUBT_PER_LONGER_NAME, DOUBT_PER_SPAN, Judge
from gistline_core.scoring.judge_trial import JudgeTrial, try_judge, wrong_share
from gistline_core.scoring.planted_errors import planted_errors


class Literal(Judge):
    """Believes a claim whose words are all in its text, and keeps what it was asked."""

    room, precision = 30, "exact"

    def __init__(self):
        self.asked = []

    def tokens_in(self, text):
        return len(text.split())

    def implies(self, pairs):
        self.asked += pairs
        words = [[set(text.lower().replace(".", "").replace(":", "").split()) for text in pair] for pair in pairs]
        return [0.9 if claim <= text else 0.1 for text, claim in words]


def scores(source, summary, judge=None):
    (finding,) = (judge or Literal()).findings([source], [summary])
    return [sentence.score for sentence in finding.sentences]


@pytest.mark.parametrize(
    ("sentence", "claims"),
    [
        ("The agent paid and left.", ["The agent paid.", "The agent left."]),
        ("Ann called, asked for Bo and then left.", ["Ann called.", "Ann asked for Bo.", "Ann left."]),
        ("She paid, and the parcel was sent.", ["She paid.", "The parcel was sent."]),
        ("She paid, but the shop closed and moved.", ["She paid.", "The shop closed.", "The shop moved."]),
        ("She ordered bread and butter.", None),
        ("She ordered a green and red lamp.", None),
        ("A used lamp was lost and will be resent.", ["A used lamp was lost.", "A used lamp will be resent."]),
        ("When the customer called, the agent apologised and waived the fee.", None),
        ("She injured her right knee and left hip.", None),
        ("The patient reported fever, chills, and increased thirst.", None),
        ("The order was not packed and shipped.", None),
        ("Noncontributory.", None),
        ("Der Kunde hat bezahlt und ist gegangen.", None),
    ],
)
def test_a_sentence_is_split_only_where_its_subjects_are_clear(sentence, claims):
    assert claims_in(sentence) == (claims or [sentence])


@pytest.mark.parametrize(
    ("first", "rest"),
    [
        ("The agent said the order is late", " and will arrive on Friday."),
        ("The agent offered a refund but the customer declined", " and left."),
        ("The customer was sent a link", " and told to wait."),
    ],
)
def test_a_clause_whose_subject_is_unclear_stays_with_the_one_before(first, rest):
    assert claims_in(first + rest) == [f"{first}.", first + rest]


def test_a_sentence_scores_as_its_weakest_claim():
    assert scores("Today Ann paid.", "Ann paid. Ann paid and left. Ann paid 7.") == [90, 10, 10 * DOUBT_PER_SPAN]


def test_a_name_that_the_source_has_only_in_part_lowers_the_score():
    assert scores("We met Smith.", "We met Tom Smith.") == [10 * DOUBT_PER_LONGER_NAME]
    assert scores("Today we met Tom Smith.", "We met Tom Smith.") == [90]


def test_only_the_passages_that_bear_on_a_claim_are_read():
    judge = Literal()
    source = "Hello again today. " * 3000 + "\nAgent: Good news. I looked. Well then. I sent one red lamp today.\nBye."
    assert scores(source, "Agent sent red lamp. Blue chair.", judge) == [90, 10]
    assert len(judge.asked) == 2
    assert all(judge.tokens_in(text) <= judge.room + 2 for text, _ in judge.asked)


def test_a_passage_from_the_middle_of_a_turn_keeps_its_speaker():
    source = "Customer: Hello there.\nAgent: Good news. Here it is. I waived the fee."
    assert Passages(source).context("waived fee", 4, lambda text: len(text.split())) == "Agent: I waived the fee."


def test_the_end_of_a_very_long_sentence_is_judged_too():
    assert scores("lamp red", "red lamp " * 100 + "chair") == [10]


def test_copies_and_layout_are_not_put_to_the_judge():
    source = "Agent: The balance is -320 dollars today."
    assert scores(source, "Summary:\n1. The balance is -320 dollars today.") == [100, 100, 100]
    assert scores(source, "The balance is 320 dollars today.") == [10 * DOUBT_PER_SPAN]
    assert scores(source, "Customer: The balance is -320 dollars today.") == [10]
    assert scores(source, "Summary:") == [10]
    assert scores(source, "Here is a summary of the call:\n## Key points\n---\n**Fees**\nNone.") == [100] * 4 + [10]
    assert scores(source, "The agent waived the tax:\nNone.") == [10, 10]


def test_evidence_covers_the_sentence_wherever_it_lies():
    source = "The shop is open. " * 500 + "The lamp broke. The shop is open. We refunded forty euros."
    found = Passages(source).evidence("The lamp broke and forty euros were refunded.")
    assert [source[start:end] for start, end in found] == ["The lamp broke.", "We refunded forty euros."]
    assert Passages(source).evidence("Nothing matches") == []
    assert Passages("猫が寝ている。犬は走る。").evidence("犬の走る") == [(7, 12)]


SOURCE = "Customer: I paid 40 euros for the lamp, and 5 for the shade.\nAgent: Your refund is on its way."


def test_each_kind_of_error_is_planted_with_the_sources_own_words():
    assert planted_errors("Hello. The customer was charged 40 euros.", SOURCE, seed=0) == {
        "speaker": "The agent was charged 40 euros.",
        "negation": "The customer was not charged 40 euros.",
        "number": "The customer was charged 5 euros.",
        "splice": "The refund was charged 40 euros.",
    }
    assert planted_errors("They bought the lamp.", SOURCE, seed=0) == {"splice": "They bought the refund."}
    assert planted_errors("It did not work.", "It did not work at all.", seed=0) == {"negation": "It did work."}


@pytest.mark.parametrize(
    ("summary", "source"),
    [
        ("", SOURCE),
        ("1,000 dollars.", "1000 dollars, yes, 1,000."),
        ("1. Paid.\n2. Left.", SOURCE),
        ("Der Kunde will 40 Euro zurück, weil sie nicht angekommen ist.", SOURCE),
    ],
)
def test_nothing_is_planted_that_would_be_no_error(summary, source):
    assert planted_errors(summary, source, seed=0) == {}


def test_errors_are_planted_only_in_the_references_that_the_judge_believes():
    judge = Literal()
    sources = ["Today the lamp is here by the door."] * 3
    findings = judge.findings(sources[:2], ["The lamp is here.", "The chair is here."])
    # It sees the new "not", and misses the door in place of the lamp.
    assert try_judge(judge, sources, [*findings, None], 0) == JudgeTrial(references=2, doubted=1, planted=2, caught=1)


def test_a_judge_that_misses_errors_raises_the_estimate():
    sharp = wrong_share(60, 200, JudgeTrial(references=200, doubted=0, planted=60, caught=60))
    dull = wrong_share(60, 200, JudgeTrial(references=200, doubted=0, planted=60, caught=30))
    assert sharp.share == pytest.approx(0.3, abs=0.011)
    assert dull.share == pytest.approx(0.6, abs=0.031)


def test_doubted_references_never_explain_all_doubts_away():
    wrong = wrong_share(16, 40, JudgeTrial(references=40, doubted=16, planted=60, caught=55))
    assert wrong.share > 0.15
    assert wrong.high > 0.4


@pytest.mark.parametrize(("doubted", "planted", "caught"), [(0, 60, 10), (0, 3, 3), (40, 0, 0), (30, 10, 6)])
def test_a_judge_that_cannot_tell_gives_no_figure(doubted, planted, caught):
    assert wrong_share(18, 40, JudgeTrial(references=40, doubted=doubted, planted=planted, caught=caught)) is None


def test_the_interval_holds_the_true_share():
    chance, held = np.random.default_rng(0), []
    for _ in range(30):
        share, sensitivity, false_alarms = chance.uniform([0.05, 0.6, 0], [0.9, 0.95, 0.2])
        doubted = chance.binomial(40, 1 - (1 - share * sensitivity) * (1 - false_alarms * chance.uniform()))
        caught = chance.binomial(60, sensitivity)
        trial = JudgeTrial(references=40, doubted=chance.binomial(40, false_alarms), planted=60, caught=caught)
        if wrong := wrong_share(doubted, 40, trial):
            held.append(wrong.low <= share <= wrong.high)
    assert len(held) >= 25
    assert np.mean(held) >= 0.9


def test_a_model_that_was_tuned_from_its_judge_is_taken_to_hide_more_errors():
    trial = JudgeTrial(references=40, doubted=6, planted=60, caught=40)
    assert wrong_share(17, 100, trial).share < 0.2
    assert 0.25 < wrong_share(17, 100, trial, is_own_base=True).share < 0.35  # 31 of those 100 were labelled wrong
