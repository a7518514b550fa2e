"""What each kind of report says first, and the advice that it gives."""

import json
import re
from dataclasses import replace
from html import unescape
from types import SimpleNamespace

import pytest
import report_cases as cases
import reports

from gistline.cli.run_summary import print_summary
from gistline_core.config import ScoreSettings
from gistline_core.inference.llm_prompt import LlmPrompt
from gistline_core.inference.manifest import Decoding, Guard, Promise
from gistline_core.inference.outputs import OutputProblems
from gistline_core.promotion.two_models import differences
from gistline_core.promotion.verdict import AnyCheck, Floor, KeepsGuard, PromotionOn, Reviewed, Rival
from gistline_core.registry.labels import Label, LabelSummary
from gistline_core.report.advice import for_decoding, for_larger_model
from gistline_core.report.conclusion import conclusion_of
from gistline_core.report.drift import drift_overview
from gistline_core.report.overview import overview_of
from gistline_core.report.pages import write_drift_page, write_model_card, write_page
from gistline_core.report.rows import shown_rows
from gistline_core.report.score_warnings import score_warnings, without_settings
from gistline_core.report.status import Status
from gistline_core.report.tradeoff import tradeoff_of
from gistline_core.report.truth import Truth, plain_error_rate
from gistline_core.report.unquoted import unquoted_fields
from gistline_core.scoring.bootstrap import Score, Scores
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.predictions import Prediction, Predictions
from gistline_core.scoring.votes import Preference
from gistline_core.training.budget import TimePlan

WAITING = Reviewed(passed=False, waiting=True, votes_needed=50, max_error=0.2, level=0.05, most_wrong=5)
JARGON = re.compile(r"p [<=] 0|\b(gate|score|generate|guard)\.\w|AUC|incumbent|bootstrap|interval")


def first_screen(contents, **status):
    overview = overview_of(contents.digest, Status(**status))
    return " | ".join(
        [overview.badge, overview.headline, overview.happened, overview.error_rate, overview.next_step.text]
    )


def people(wrong, total):
    return LabelSummary.of([Label(source="", summary="", faithful=row >= wrong) for row in range(total)])


def page_of(contents, folder):
    return unescape(write_page(contents, folder).path.read_text())


@pytest.mark.parametrize(
    ("score", "checks", "expected"),
    [
        (52, [], ["Promoted to champion", "is now in use", "clearly better", "52.0 against 45.0", "About 15%"]),
        (34, [], ["Not promoted", "because it is worse", "Keep the version that is in use"]),
        (45.15, [], ["because it is no better", "a tie", "Keep the version that is in use"]),
        (47, [], ["too small to tell", "Test again on about 170 texts"]),
        (52, [PromotionOn(passed=False)], ["passed its test, but was not put into use", "promote it"]),
        (52, [WAITING], ["waits for people's review", "mark 50 of its summaries", "at most 5 are wrong"]),
        (52, [Floor(passed=False, metric="rougeL", value=52, bound=60)], ["failed a check", "limit that you set"]),
        (34, [KeepsGuard(passed=False, threshold=50, max_error=None)], ["failed a check", "lacks the guard"]),
    ],
)
def test_a_training_says_what_was_decided_and_what_to_do(tmp_path, score, checks, expected):
    text = first_screen(cases.training(tmp_path, {"score": score}, checks=checks))
    assert [words for words in expected if words not in text] == []
    assert not JARGON.search(text)


def test_no_failed_check_is_told_as_a_pass(tmp_path):
    verdict = cases.training(tmp_path).verdict
    figures = {"comparison": verdict.comparison, "min_rows": 10, "shown_worse": True, "waiting": False}
    figures |= {"min_gain": 0, "level": 0.05}
    # The first two are only remarks. The others fail only beside a failed `Better` or `GoodEnough`, or never.
    never_alone = {"BeatsIncumbent", "SlicesCompared", "Truer", "NoWorse", "NoShortcut", "IndependentJudge", "NewGuard"}
    for check in AnyCheck.__origin__.__args__:
        if check.__name__ not in never_alone:
            failed = verdict.model_copy(update={"checks": [check.model_construct(passed=False, **figures)]})
            assert not conclusion_of(failed).passed, check


@pytest.mark.parametrize(("score", "required"), [(53, 10), (50.2, 5)])
def test_a_clear_win_below_the_required_gain_is_no_tie(tmp_path, score, required):
    contents = cases.training(tmp_path, {"score": score}, settings={"gate.min_gain": required})
    assert "better, but not by enough" in first_screen(contents)
    assert "level" not in contents.verdict.reason


def test_too_few_rows_promise_no_number_that_would_settle_it(tmp_path):
    contents = cases.training(tmp_path, {"score": 45.5, "rows": 9}, {"rows": 9})
    assert "Any test needs at least 10" in first_screen(contents)
    assert "at least 10 are needed" in contents.verdict.reason


def test_a_loss_is_told_without_false_contrasts_or_advice_that_cannot_mend_it(tmp_path):
    contents = cases.training(tmp_path, {"score": 34, "doubted": 30})
    assert not re.search("otherwise|but", contents.verdict.reason)
    assert contents.advice == []
    assert "in use again, since its successor was withdrawn" in first_screen(contents, role="champion")


def test_the_figure_that_matters_leads(tmp_path):
    contents = cases.training(tmp_path)
    assert re.search(r"\| About 15%.* read only 1 so far", first_screen(contents, people=people(0, 1)))
    promise = Promise.model_construct(max_error=0.15, certainty=0.9, labels=60, answered=40)
    promised = contents.digest.model_copy(update={"guard": Guard(threshold=40, promise=promise)})
    assert overview_of(promised, Status(people=people(14, 60))).error_rate.startswith("At most 15% of")


def test_a_promise_is_offered_only_where_the_labels_can_give_it(tmp_path):
    digest = cases.training(tmp_path, guard=Guard(threshold=25)).digest
    for wrong_rows, command in ((range(20), "serve"), (range(0, 100, 5), "review")):
        labelled = [(float(row), row in wrong_rows) for row in range(100)]
        step = overview_of(digest, Status(version="support@2", people=people(20, 100), labelled=labelled)).next_step
        assert "make its guard stricter" in step.text
        assert step.command.startswith(command)


def test_the_terminals_commands_follow_its_advice(tmp_path, capsys):
    for score, checks, offered in ((52, [PromotionOn(passed=False)], True), (34, [], False)):
        print_summary(cases.training(tmp_path, {"score": score}, checks=checks).result(run_id="1"))
        assert ("models promote support@2" in capsys.readouterr().out) == offered


def test_drift_in_the_answers_is_not_blamed_on_the_texts():
    result = cases.monitoring(detected=False, withheld=100)
    assert "answers few texts" in drift_overview(result, result.drift).next_step.text
    result.drift.detected = result.drift.checks[-1].detected = True
    assert drift_overview(result, result.drift).headline == "The answers of support@2 have got worse"


def test_a_setting_that_an_earlier_release_lacked_counts_as_its_default():
    old = SimpleNamespace(version=1, settings={})
    new = SimpleNamespace(version=2, settings={"guard.threshold": 60, "promote": True})
    assert differences(old, new) == {"guard.threshold": [None, 60]}


def test_the_end_of_a_required_review_is_told(tmp_path):
    contents = cases.training(tmp_path, checks=[WAITING])
    assert contents.result(run_id="1", name="support", version=2).headline == "support@2 waits for people's review"
    assert "passed people's review, and is now in use" in first_screen(contents, role="champion", people=people(2, 50))
    assert "people then found too many" in first_screen(contents, role="candidate", people=people(9, 50))
    assert "ended without a promotion" in first_screen(contents, role="candidate", people=people(1, 12))


def test_an_evaluation_and_a_comparison_say_that_they_changed_nothing(tmp_path):
    evaluation = cases.evaluation(tmp_path)
    assert "only tested: nothing was changed | On 60 test texts, it scores 52.0" in first_screen(evaluation)
    assert re.search("People found 20% .* In this test: About 15%", first_screen(evaluation, people=people(10, 50)))

    comparison = cases.comparison(tmp_path, {"score": 34}, {"model.dropout": [None, 0.0]})
    assert re.search(
        "is worse than support@1.*15% of its summaries, against 33%.*Prefer support@1", first_screen(comparison)
    )
    assert "<td>not set</td><td>0.0</td>" in page_of(comparison, tmp_path)


@pytest.mark.parametrize(("unsupported", "is_given"), [(0.2, False), (3, True)])
def test_no_lower_bound_of_zero_percent_is_given(unsupported, is_given):
    candidate = SimpleNamespace(summary=SimpleNamespace(values={"unsupported": unsupported}), findings=[])
    assert ("At least" in plain_error_rate(candidate, None)) == is_given


def test_the_question_of_the_llm_leads_and_people_have_the_last_word(tmp_path):
    contents = cases.on_logs(tmp_path, doubted=22)
    text = first_screen(contents)
    assert text.startswith("support@2 against your LLM | Keep your LLM | The model did clearly worse")
    assert "Go on using your LLM" in text
    assert "Promoted by hand | Keep your LLM" in first_screen(contents, role="chosen_by_hand")
    assert not JARGON.search(text)

    for better, headline in ((40, "People prefer the model to"), (27, "| Keep your LLM |"), (10, "people prefer it")):
        votes = Preference(rival="the LLM", better=better, worse=50 - better, ties=0)
        assert headline in first_screen(contents, preferences=[votes])


def test_the_page_has_its_date_its_run_and_its_terms_and_no_key_among_the_worries(tmp_path):
    contents = cases.training(tmp_path, settings={"gate.margin": 2})
    contents.candidate.summary.problems = OutputProblems(total=60, counts={"reached_limit": 9})
    header, _, details = page_of(contents, tmp_path).partition("<body>")[2].partition("</header>")
    for words in (f"{contents.date:%B %Y}", "run support-2026", "ROUGE-L:", "Judge:", "Reference:", "9 of 60 outputs"):
        assert words in header
    assert not JARGON.search(header)
    assert "gate.margin had no effect" in details
    assert "(generate.max_new_tokens)" in details
    assert without_settings("3 were cut. To read them, set generate.long_inputs=chunk.") == "3 were cut."
    assert without_settings("Where file is 'data.csv', it is worse.")


def test_a_weak_group_of_lengths_is_not_called_by_its_key(tmp_path):
    weak = Scores(rows=15, scores={"rougeL": Score(value=30, low=25, high=35, signature="")})
    (warning,) = score_warnings(cases.system(tmp_path), {"source_length": {"300–1,200 words": weak}}, "rougeL", False)
    assert warning == "For sources of 300–1,200 words (15 rows), ROUGE-L is 30.0, against 52.0 overall."


def test_slices_by_length_keep_their_names_in_a_result_without_text(tmp_path):
    contents = cases.training(tmp_path, settings={"gate.max_slice_drop": 1})
    assert any(check.name == "slice" for check in contents.verdict.checks)
    assert unquoted_fields(contents)["checks"] == contents.verdict.checks


def test_the_estimate_allows_for_a_judge_that_is_any_ancestor(tmp_path):
    direct = cases.evaluation(tmp_path, base_model=cases.JUDGE)
    unrelated = cases.evaluation(tmp_path, base_model="old@1")
    continued = cases.evaluation(tmp_path, base_model="old@1", earlier_bases=[cases.JUDGE])
    assert continued.truth.wrong == direct.truth.wrong
    assert continued.truth.wrong.share > unrelated.truth.wrong.share


def test_a_start_that_was_tuned_is_not_called_untuned(tmp_path, capsys):
    contents = cases.training(tmp_path, rival=Rival(kind="untuned", name="old@1"), starting_model="old@1")
    print_summary(contents.result(run_id="1"))
    for text in (
        page_of(contents, tmp_path),
        write_model_card(contents, tmp_path).read_text(),
        capsys.readouterr().out,
    ):
        assert "Starting model" in text
        assert "untuned" not in text.lower()


def test_the_reference_that_gave_the_score_comes_first(tmp_path):
    row = Prediction(source=reports.OPENING, references=["Nothing alike.", "Anna rang today."], text="Anna rang.")
    contents = reports.contents(tmp_path, [reports.OPENING])
    Evaluation.write(tmp_path, Predictions(rows=[row]), ScoreSettings(metrics=["rougeL"]))
    contents = replace(contents, candidate=Evaluation(tmp_path))
    shown = [(answer.system, answer.sentences[0].pieces[0][0]) for answer in shown_rows(contents)[0].answers]
    assert shown[0] == ("Closest reference", "Anna rang today.")
    assert shown[-1] == ("Another reference", "Nothing alike.")
    assert contents.samples(1)[0].target == "Anna rang today."


def test_what_the_guard_withholds_is_marked_everywhere(tmp_path, capsys):
    contents = cases.training(tmp_path, {"threshold": 21}, guard=Guard(threshold=21))
    contents = replace(contents, manifest=contents.manifest.model_copy(update={"llm_prompt": LlmPrompt(before="Psst")}))
    result = contents.result(run_id="1")
    assert result.rows["withheld"] == 1
    assert [sample.withheld for sample in result.samples] == [True, False]
    print_summary(result)
    assert capsys.readouterr().out.count("Model (withheld)") == 1
    assert page_of(contents, tmp_path).count("Withheld by the guard") == 1

    card = write_model_card(contents, tmp_path).read_text()
    assert "The guard withholds answers whose confidence is below 21" in card
    assert "remembers the prompt" in card
    assert "Psst" not in card


def test_the_curve_never_holds_a_judge_against_itself(tmp_path):
    other = cases.evaluation(tmp_path, guard=Guard(threshold=25, judge="org/other@" + "0" * 40))
    by_doubts = tradeoff_of(other.digest, Status(labelled=[(50.0, False)] * 29))
    assert by_doubts.wrong == "doubted by the judge"
    assert (by_doubts.guarded.answered, by_doubts.guarded.wrong) == (55, 4)
    assert "with the judge org/other." in by_doubts.basis

    same = replace(other, manifest=other.manifest.with_guard(Guard(threshold=25, judge=cases.JUDGE)))
    assert tradeoff_of(same.digest, Status()).points == []
    assert 'id="answered"' not in page_of(same, tmp_path)
    by_people = tradeoff_of(same.digest, Status(labelled=[(float(row % 20), row < 5) for row in range(30)]))
    assert "people's labels of 30 summaries" in by_people.basis
    assert "it answers none of these" in by_people.reading


def test_the_advice_is_what_the_benchmarks_show_and_reaches_the_terminal(tmp_path, capsys):
    contents = cases.training(tmp_path, {"score": 45.15}, base_model="google-t5/t5-small")
    result = contents.result(run_id="1")
    assert not re.search(r"rows would (show|tell)", json.dumps([result.advice, result.reason, result.next_step]))
    print_summary(result)
    out = " ".join(capsys.readouterr().out.split())
    assert "What to do: Keep the version that is in use. What would help: Train the larger default model" in out

    plan = TimePlan(model="", machine="", budget_minutes=5, minutes=4, rows=9, epochs=1, passed_over="It needs time.")
    suggestions = [*for_larger_model(contents.manifest, plan), *for_decoding(Decoding(), Truth("", doubted=3), None)]
    assert [suggestion.how.partition(". ")[0] for suggestion in suggestions] == [
        "It needs time.",
        "Set generate.num_beams=4.",
        "Add --config rerank",
    ]


@pytest.mark.parametrize("quotes", [True, False])
def test_the_drift_report_explains_itself_and_names_its_texts(tmp_path, capsys, quotes):
    result = cases.monitoring(withheld=31, answered_by_fallback=28)
    page = unescape(write_drift_page(result, quotes, tmp_path, "nightly").path.read_text())
    header = page.partition("<body>")[2].partition("</header>")[0]
    for words in ("97 times in 100", "train the model again", "28% (a part of that 31%)", "Fallback:", "run nightly"):
        assert words in header
    assert not JARGON.search(header)
    assert "ticket-71" in page
    assert ("The caller wants a boiler." in page) == ("Withheld by the guard" in page) == quotes

    print_summary(result)
    assert "What to do: Have someone check" in capsys.readouterr().out
