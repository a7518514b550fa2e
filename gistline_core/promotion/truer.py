"""The gate's second route: a candidate that is clearly more faithful, and is shown to be no worse in the gate's metric.

Each route can promote an equal model by luck, so the two split the level (Bonferroni). The test of non-inferiority
takes no part of it: whatever passes either route has passed that test too, so it alone bounds the chance of promoting a
model that loses the whole margin.
"""

from collections.abc import Mapping
from pathlib import Path

from gistline_core.config import GateSettings
from gistline_core.promotion.margin import is_no_worse
from gistline_core.promotion.tries import level_for
from gistline_core.promotion.verdict import AnyCheck, NoShortcut, Truer
from gistline_core.scoring.bootstrap import paired_test
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.metrics import metric_for
from gistline_core.scoring.metrics.descriptive import COPIED, OMITTED, WORDS
from gistline_core.scoring.metrics.faithfulness import FAITHFULNESS
from gistline_core.scoring.metrics.metric import Statistics

TRUER_SHARE = 0.1
"""The second route's share of the level. `benchmarks/gate.py` shows what other shares would cost the first."""
RERANKED_BY = "reranked_by"
"""The key of an evaluation's `method` that names the judge which chose the outputs."""

# In percentage points above the rival. On many rows any excess would be significant, and two honest models often
# differ by ten points in what they copy.
TOLERATED = {OMITTED: 2.0, COPIED: 10.0}

Paired = Mapping[str, tuple[Statistics, Statistics]]
"""By metric, the candidate's statistics and the rival's on the same rows."""


def metrics_of_route(gate: GateSettings) -> list[str]:
    """The metrics that the route reads."""
    return [gate.primary, FAITHFULNESS, WORDS, *TOLERATED]


def is_allowed(gate: GateSettings) -> bool:
    """Whether the settings let faithfulness stand in for a gain.

    Without `keep_faithful` the rival could win its place back by its gain, and the two would replace each other.
    """
    if gate.max_loss_if_truer is None:
        return False
    return gate.keep_faithful and not gate.min_gain and metric_for(gate.primary).measures_quality


def was_chosen_by_its_judge(system: Evaluation) -> bool:
    """Whether the judge that scored the system's outputs also chose them, and so flatters them."""
    return is_its_judge(system.summary.method.get(RERANKED_BY), system)


def is_its_judge(model: str | None, system: Evaluation) -> bool:
    """Whether the model, in any revision, is the judge that scored the system's outputs."""
    if not model or FAITHFULNESS not in system.summary.scores:
        return False
    # A signature names a hub model by its id, a folder by its whole path, and an endpoint by its address.
    spellings = (f"judge:{model}@", f"judge:{Path(model).expanduser().resolve()}@", f"@{model.rstrip('/')}|")
    return any(spelling in system.summary.scores[FAITHFULNESS].signature for spelling in spellings)


def route_checks(paired: Paired, gate: GateSettings, seed: int = 0, tries: int = 1) -> list[AnyCheck]:
    """The route's checks: `Truer`, `NoWorse`, and a `NoShortcut` each for omitting and for copying."""
    level = level_for(gate.level, tries)
    test = paired_test(*paired[FAITHFULNESS], seed=seed)
    our_words, their_words = paired[WORDS]
    truer = Truer(
        passed=test.gain > 0 and test.p_value <= TRUER_SHARE * level,
        comparison=test,
        tries=tries,
        level=TRUER_SHARE * level,
        our_words=our_words.score,
        their_words=their_words.score,
    )
    assert gate.max_loss_if_truer, "the route is closed without a margin"
    ours, theirs = paired[gate.primary]
    no_worse = is_no_worse(ours, theirs, gate.max_loss_if_truer * abs(theirs.score), level, seed)
    shortcuts = [takes_no_shortcut(*paired[metric], excess, gate.level, seed) for metric, excess in TOLERATED.items()]
    return [truer, no_worse, *shortcuts]


def takes_no_shortcut(ours: Statistics, theirs: Statistics, tolerated: float, level: float, seed: int) -> NoShortcut:
    """The `NoShortcut` check, which fails if the paired test shows us to be more than `tolerated` behind the rival."""
    p_value = paired_test(theirs, ours, tolerated, seed).p_value
    return NoShortcut(
        passed=p_value > level, metric=ours.metric.name, ours=ours.score, theirs=theirs.score, p_value=p_value
    )
