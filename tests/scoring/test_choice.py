"""The rule that chooses on the validation rows, and its use for a decoding and for a search's winner."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from gistline_core.inference.endpoint import Endpoint
from gistline_core.inference.faithfulness.judge import Judge
from gistline_core.inference.manifest import Manifest
from gistline_core.report import pages  # noqa: F401  (adds the templates' filters)
from gistline_core.report.templating import render
from gistline_core.scoring.choice import choose, to_stored
from gistline_core.scoring.metrics import faithfulness, metric_for
from gistline_core.scoring.metrics.metric import Scoring
from gistline_core.scoring.predictions import Prediction, Predictions
from gistline_core.search.decoding import try_decodings
from gistline_core.search.selection import Selection
from gistline_core.search.trials import History, TrialRecord

JUDGED = Scoring(
    metrics=["rougeL", "unsupported", "faithfulness"],
    judge="mine",
    judge_pin=Endpoint(url="http://127.0.0.1/v1", model="big", key_variable="GISTLINE_JUDGE_KEY"),
)


def candidate(**values):
    return {name: metric_for(name).mean_of(rows, "") for name, rows in values.items()}


def scoring(gains, unsupported=10):
    """A candidate on 40 rows that score 40 and their gains, the first of which are unsupported."""
    return candidate(rougeL=40 + np.resize(gains, 40), unsupported=100 * (np.arange(40) < unsupported))


@pytest.mark.parametrize(
    ("gains", "unsupported", "objection"),
    [
        pytest.param([2, 3], 10, "is clearly worse in ROUGE-L", id="clear"),
        pytest.param([0.5, 1], 11, "is clearly worse in ROUGE-L", id="small but clear"),
        pytest.param([30, -28], 10, None, id="could be chance"),
        pytest.param([0.5, 1], 20, None, id="a small gain that invents clearly more"),
        pytest.param([-1], 2, "has clearly more unsupported summaries", id="invents clearly less"),
        pytest.param([-1], 9, None, id="invents less by chance"),
        pytest.param([-3], 2, None, id="invents less at a high cost"),
    ],
)
def test_the_preferred_candidate_gives_way_only_to_a_clearly_better_or_truer_one(gains, unsupported, objection):
    choice = choose([scoring([0]), scoring(gains, unsupported)], "rougeL")
    assert choice.objection == objection
    assert choice.index == (1 if objection else 0)


def test_lower_is_better_where_the_metric_says_so_and_four_rows_show_nothing():
    assert choose([candidate(perplexity=[loss] * 5) for loss in (3, 2, 4)], "perplexity").index == 1
    assert choose([candidate(perplexity=[loss] * 4) for loss in (3, 2, 4)], "perplexity").index == 0


def test_equal_candidates_seldom_displace_the_preferred_one_and_a_truer_tie_wins():
    random = np.random.default_rng(0)

    def winners(runs, *shares_true):
        for _ in range(runs):
            difficulty = random.normal(40, 10, 25)
            candidates = [
                candidate(rougeL=difficulty + random.normal(0, 8, 25), faithfulness=100 * (random.random(25) < share))
                for share in shares_true
            ]
            yield choose(candidates, "rougeL").index

    assert np.count_nonzero(list(winners(60, 0.5, 0.5, 0.5, 0.5))) <= 9  # the top score would displace it 45 times
    assert list(winners(20, 0.4, 0.4, 0.9)).count(2) >= 15


class DoubtsNever(Judge):
    room, precision = 240, "exact"

    def __init__(self):
        self.claims = []

    def tokens_in(self, text):
        return len(text.split())

    def implies(self, pairs):
        self.claims += [claim for _, claim in pairs]
        return [float("never" not in claim) for _, claim in pairs]


@pytest.fixture
def decode(monkeypatch):
    """Chooses among decodings that write the given texts. Returns the choice, and the claims that were judged."""

    def run(*texts_by_beams):
        def predict(self, predictor, rows):
            texts = texts_by_beams[predictor.manifest.decoding.num_beams - 1]
            common = {"source": "The parcel came late.", "references": ["it came"]}
            return Predictions(rows=[Prediction(text=text, key=key, **common) for key, text in enumerate(texts)])

        judge = DoubtsNever()
        monkeypatch.setattr(faithfulness, "open_judge", lambda *_: judge)
        monkeypatch.setattr(Selection, "predict", predict)
        lengths = {"max_source_length": 64, "max_target_length": 24}
        manifest = Manifest(task="summarize", prefix="", base_model="t5", base_revision="0", **lengths)
        alternatives = [{"num_beams": beams + 1} for beams in range(1, len(texts_by_beams))]
        selection = Selection.of(JUDGED, "rougeL")
        return try_decodings(SimpleNamespace(manifest=manifest), alternatives, None, selection), judge.claims

    return run


def test_the_judge_decides_a_tie_on_forty_of_the_rows_that_differ_and_reads_each_output_once(decode):
    def texts(word):
        return [f"it {word} came {'x' * row}" if row % 2 else "it came as always" for row in range(100)]

    choice, claims = decode(texts("never"), texts("really"), texts("really"))
    assert choice.settings == {"num_beams": 2}
    assert [trial.faithfulness for trial in choice.tried] == [0, 100, 100]
    assert len(claims) == 80
    assert "it came as always" not in claims

    page = render("search.html.jinja", run=SimpleNamespace(search=None, decodings=choice, metric="rougeL"))
    assert "It was chosen since the plain one is clearly less true by the judge." in page
    assert "<td>100.0</td>" in page


@pytest.mark.parametrize(
    ("other", "settings"),
    [
        pytest.param(["it came"] * 10, {"num_beams": 2}, id="the score decides"),
        pytest.param(["it really came"] * 4 + ["it never came"] * 6, {}, id="too few rows differ"),
    ],
)
def test_the_judge_is_not_asked_where_it_could_change_nothing(decode, other, settings):
    choice, claims = decode(["it never came"] * 10, other)
    assert choice.settings == settings
    assert claims == []


def test_unrelated_score_settings_are_no_part_of_a_choice():
    changed = JUDGED.model_copy(update={"judge_rows": 7, "seed": 3, "metrics": [*JUDGED.metrics, "bleu"]})
    assert Selection.of(changed, "rougeL") == Selection.of(JUDGED, "rougeL")
    assert Selection.of(changed, "faithfulness").judge_rows == 7
    assert not Selection.of(JUDGED, "faithfulness").asks_judge


def history_of(*candidates, first=1):
    trials = [
        TrialRecord(
            number=number,
            settings={},
            score=one["rougeL"].score,
            statistics=to_stored(one, "rougeL"),
            workdir=Path(str(number)),
        )
        for number, one in enumerate(candidates, first)
    ]
    return History.model_validate_json(History(primary="rougeL", trials=trials).model_dump_json())


def test_of_equal_trials_the_users_own_wins_or_else_the_top_scorer():
    equal = [scoring([0]), scoring([30, -29]), scoring([-28, 30])]
    winner, reason = history_of(*equal).winner()
    assert winner.number == 1
    assert "your settings" in reason

    winner, reason = history_of(*equal, first=2).winner()
    assert winner.number == 4
    assert "top score" in reason


def test_a_truer_trial_wins_and_the_folders_of_those_that_may_yet_win_stay():
    history = history_of(scoring([0]), scoring([30, -29]), scoring([-28, 30]), scoring([-1], unsupported=0))
    winner, reason = history.winner()
    assert winner.number == 4
    assert reason == "trial 1 has clearly more unsupported summaries"
    assert history.beaten_workdirs == {Path("2")}
    assert history.is_contender(scoring([-1]))
    assert not history_of(scoring([0])).is_contender(scoring([-3]))
