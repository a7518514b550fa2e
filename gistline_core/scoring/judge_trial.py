"""Measures a judge's accuracy on the user's data, and uses it to estimate how many of a model's summaries are wrong."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from pydantic import BaseModel

from gistline_core.inference.faithfulness.finding import Finding
from gistline_core.inference.faithfulness.judge import Judge
from gistline_core.messages import progress_bar
from gistline_core.scoring.planted_errors import planted_errors

_MOST_PLANTED = 60
FEWEST_PLANTED = 8
_ERRORS_AT_ONCE = 10
_FEWEST_JUDGED = 10
LEAST_CAUGHT_SHARE = 0.4
_WIDEST_INTERVAL = 0.7  # a wider one says next to nothing
_SENSITIVITY_TO_OWN_ERRORS = (0.4, 0.8)
"""For a model that was tuned from the judge, as a share of the sensitivity to planted errors (docs/benchmarks.md)."""
_DRAWS = 50_000


class JudgeTrial(BaseModel):
    """How a judge did on some references: as they are, and with errors planted in those that it had believed."""

    references: int
    doubted: int
    planted: int
    caught: int


class WrongShare(BaseModel):
    """The estimated share of summaries that state something false, with its 95% interval, from 0 to 1."""

    share: float
    low: float
    high: float


def try_judge(judge: Judge, sources: Sequence[str], findings: Sequence[Finding | None], seed: int) -> JudgeTrial:
    """Plants errors in the references that the judge believed, and counts how many of them it catches.

    `findings` has the finding of each source's reference. Only those that the judge has read are used.
    """
    read = [(source, finding) for source, finding in zip(sources, findings, strict=True) if finding and finding.judged]
    believed = [(source, finding.summary) for source, finding in read if not finding.doubted_by_judge]
    errors = (
        (source, wrong) for source, summary in believed for wrong in planted_errors(summary, source, seed).values()
    )
    planted = list(islice(errors, _MOST_PLANTED))

    caught = 0
    with progress_bar("Trying the judge", len(planted)) as bar:
        for start in range(0, len(planted), _ERRORS_AT_ONCE):
            batch_sources, sentences = zip(*planted[start : start + _ERRORS_AT_ONCE], strict=True)
            caught += sum(finding.doubted_by_judge for finding in judge.findings(batch_sources, sentences))
            bar.update(len(sentences))
    return JudgeTrial(references=len(read), doubted=len(read) - len(believed), planted=len(planted), caught=caught)


def wrong_share(doubted: int, judged: int, trial: JudgeTrial, is_own_base: bool = False) -> WrongShare | None:
    """About how many summaries are wrong, given how many the judge doubts. None if the judge cannot tell.

    This is the prevalence behind an imperfect test (Rogan and Gladen, 1978), as a posterior with flat priors. The trial
    gives the test's sensitivity, but only a ceiling for its false alarms: references paraphrase more than models do,
    and some are wrong themselves. So the rate of false alarms is taken to be anywhere from none to the references'.

    `is_own_base` says that the model was tuned from the judge. The judge is then less likely to notice its errors.
    """
    if judged < _FEWEST_JUDGED or trial.planted < FEWEST_PLANTED or trial.caught < LEAST_CAUGHT_SHARE * trial.planted:
        return None

    estimate = _posterior(doubted, judged, trial)
    if round(estimate.high - estimate.low, 2) > _WIDEST_INTERVAL:
        return None
    return _posterior(doubted, judged, trial, _SENSITIVITY_TO_OWN_ERRORS) if is_own_base else estimate


def _posterior(doubted: int, judged: int, trial: JudgeTrial, discount: tuple[float, float] = (1, 1)) -> WrongShare:
    """The posterior's median and interval. `discount` is the range of a factor on the trial's sensitivity."""
    chance = np.random.default_rng(0)
    wrong = np.linspace(0, 1, _DRAWS)
    sensitivity = chance.beta(1 + trial.caught, 1 + trial.planted - trial.caught, _DRAWS)
    false_alarms = chance.uniform(size=_DRAWS) * chance.beta(
        1 + trial.doubted, 1 + trial.references - trial.doubted, _DRAWS
    )
    believed = (1 - wrong * sensitivity * chance.uniform(*discount, _DRAWS)) * (1 - false_alarms)

    log_likelihood = doubted * np.log1p(-believed) + (judged - doubted) * np.log(believed)
    weights = np.exp(log_likelihood - log_likelihood.max())
    low, median, high = np.percentile(100 * wrong, [2.5, 50, 97.5], weights=weights, method="inverted_cdf")
    return WrongShare(share=round(median) / 100, low=np.floor(low) / 100, high=np.ceil(high) / 100)
