"""The statistics of people's votes: a share with its exact interval, and the number of votes that settles a question.

The interval is Clopper and Pearson's (1934), which assumes that the number of votes did not depend on the result.
Stopping as soon as it clears a limit would find too many differences. So an early stop needs the stricter evidence of a
mixture likelihood ratio (Robbins 1970), whose error rate holds however often it is looked at.
"""

import math
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, computed_field

from gistline_core.errors import plural

MARGIN = 0.1
"""A question is settled once its interval reaches no further than this from the share."""
MARGIN_AT_A_LIMIT = 0.05
"""The same for an error rate that is held against a limit, which is often as small as `MARGIN` itself."""
_TAIL = 0.025
_EARLY_STOP_LEVEL = 0.01  # small, so that the look at the end can keep its 5% (as Haybittle and Peto do)
_PRIOR_VOTES = 4  # these keep the first few votes from deciding the forecast
_MOST_VOTES = 500  # any share is within the smaller margin by then


class Share(BaseModel):
    """A count among some votes, with its share and that share's exact 95% interval, from 0 to 1."""

    count: int
    total: int
    share: float
    low: float
    high: float

    @classmethod
    def of(cls, count: int, total: int) -> Self | None:
        """The share of `count` in `total`. None if the total is 0."""
        if not total:
            return None
        low, high = _interval(count, total)
        return cls(count=count, total=total, share=count / total, low=float(low), high=float(high))

    def phrase(self, what: str = "") -> str:
        """The share in words, such as `6 of 30 as wrong (20%; 95% interval 8% to 39%)` for `what="as wrong"`."""
        digits = 0 if self.total <= 100 else 1
        share, low, high = (f"{value:.{digits}%}" for value in (self.share, self.low, self.high))
        counts = f"{self.count:,} of {self.total:,} {what}".rstrip()
        return f"{counts} ({share}; 95% interval {low} to {high})"


class Preference(BaseModel):
    """How often people preferred a model's summary to a rival's, with the sign test, which leaves out the ties."""

    rival: str
    better: int
    worse: int
    ties: int

    @computed_field  # type: ignore[prop-decorator]
    @property
    def preferred(self) -> Share | None:
        """The model's share of the votes that were no tie. None if all were."""
        return Share.of(self.better, self.better + self.worse)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def p_value(self) -> float:
        """The chance of a split at least as uneven, in either direction, if the two were equally good."""
        from scipy.special import bdtr

        return min(1.0, 2 * float(bdtr(min(self.better, self.worse), self.better + self.worse, 0.5)))

    def sentences(self, model: str) -> str:
        """The result in words, for the model of this name."""
        if not (preferred := self.preferred):
            return f"People found no difference between {model} and {self.rival}, in {plural(self.ties, 'vote')}."
        if preferred.low > 0.5:
            outcome = f"People prefer {model} to {self.rival}."
        elif preferred.high < 0.5:
            outcome = f"People prefer {self.rival} to {model}."
        else:
            outcome = f"The votes show no clear difference between {model} and {self.rival}."
        p_value = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.3f}"
        ties = f", apart from {plural(self.ties, 'tie')}" if self.ties else ""
        return f"{outcome} {model} won {preferred.phrase('votes')}{ties}. Sign test: {p_value}."


def votes_to_settle(count: int, total: int, limit: float | None = None, margin: float = MARGIN) -> int:
    """The number of votes in all at which a share is settled, if the votes go on as they have. `total` if it is now.

    A share is settled when its interval is within `margin` of it, or when it is clear of `limit`.
    """
    prior = 0.5 if limit is None else limit
    expected_share = (count + _PRIOR_VOTES * prior) / (total + _PRIOR_VOTES)
    totals = np.arange(max(total, 1), total + _MOST_VOTES)
    counts = count + expected_share * (totals - total)

    low, high = _interval(counts, totals)
    settled = np.maximum(high - counts / totals, counts / totals - low) <= margin
    if limit is not None:
        settled |= _log_evidence_against(limit, counts, totals) >= -math.log(_EARLY_STOP_LEVEL)
    return int(totals[settled.argmax()])


def _interval(count: Any, total: Any) -> tuple[Any, Any]:
    """The ends of the exact 95% interval, for numbers or for arrays of them."""
    from scipy.special import betaincinv

    low = np.where(count > 0, betaincinv(count, total - count + 1, _TAIL), 0.0)
    high = np.where(count < total, betaincinv(count + 1, total - count, 1 - _TAIL), 1.0)
    return low, high


def _log_evidence_against(share: float, count: Any, total: Any) -> Any:
    """The log of how much likelier the votes are with an unknown, uniformly drawn share than with this one."""
    from scipy.special import betaln

    rest = total - count
    return betaln(count + 1, rest + 1) - count * math.log(share) - rest * math.log1p(-share)
