"""Whether a model's traffic has left the data that it learnt from, and whether its answers have got worse."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel

LEVEL = 0.05
_MOST_CHECKS = 6
# With enough rows any difference is significant, so it must also be of some size.
_SMALLEST_AUC, _SMALLEST_LENGTH_GAP, _SMALLEST_RISE = 0.6, 0.15, 0.02
_READ_CHARACTERS = 4000


class DriftCheck(BaseModel):
    name: str
    label: str
    expected: float
    observed: float
    p_value: float
    detected: bool

    def __str__(self) -> str:
        return f"{self.label}: {self.observed:.0f}, against {self.expected:.0f}"


class Unusual(BaseModel):
    source: str
    similarity: float
    """To the nearest training text, from 0 to 100."""
    id: str | None = None


class Drift(BaseModel):
    detected: bool
    checks: list[DriftCheck]
    unusual: list[Unusual]

    @property
    def reason(self) -> str:
        if not self.checks:
            return "There are too few texts yet to look for drift."
        found = "; ".join(str(check) for check in self.checks if check.detected)
        return f"Drift was found. {found}." if found else "No drift was found."


def check_length(known: Sequence[str], new: Sequence[str]) -> DriftCheck:
    from scipy.stats import ks_2samp

    before, now = ([len(text) for text in texts] for texts in (known, new))
    test, medians = ks_2samp(before, now, method="asymp"), (float(np.median(before)), float(np.median(now)))
    return _check(
        "length", "Median length in characters", *medians, test.pvalue, test.statistic >= _SMALLEST_LENGTH_GAP
    )


def check_wording(known: Sequence[str], new: Sequence[str]) -> DriftCheck:
    """A classifier two-sample test: it learns to tell half of each apart, and is tried on the other halves."""
    from scipy.stats import mannwhitneyu
    from sklearn.linear_model import LogisticRegression

    chance, vectors = np.random.default_rng(0), _vectors([*known, *new])
    is_new = np.arange(len(known) + len(new)) >= len(known)
    halves: dict[str, bool] = {}  # by text, or a copy learnt on one side would be tested on the other
    for texts in sorted((known, new), key=len, reverse=True):
        halves.update(zip(texts, chance.permutation(len(texts)) % 2 == 0, strict=True))
    learnt = np.array([halves[text] for text in (*known, *new)])
    classifier = LogisticRegression(class_weight="balanced").fit(vectors[learnt], is_new[learnt])
    ours, theirs = (classifier.decision_function(vectors[~learnt & side]) for side in (is_new, ~is_new))
    test = mannwhitneyu(ours, theirs, alternative="greater")
    auc = test.statistic / len(ours) / len(theirs)
    return _check(
        "wording", "Wording unlike the training texts (AUC)", 50, 100 * auc, test.pvalue, auc >= _SMALLEST_AUC
    )


def check_share(name: str, label: str, before: Sequence[bool], now: Sequence[bool]) -> DriftCheck:
    """Only a rise counts."""
    from scipy.stats import fisher_exact

    test = fisher_exact([[sum(rows), len(rows) - sum(rows)] for rows in (now, before)], alternative="greater")
    expected, observed = (sum(rows) / len(rows) for rows in (before, now))
    return _check(
        name, f"% {label}", 100 * expected, 100 * observed, test.pvalue, observed - expected >= _SMALLEST_RISE
    )


def similarities(known: Sequence[str], new: Sequence[str]) -> list[float]:
    """Of each new text to the nearest known one, from 0 to 100."""
    vectors = _vectors([*known, *new])
    return list(100 * (vectors[len(known) :] @ vectors[: len(known)].T).toarray().max(axis=1))


def _check(name: str, label: str, expected: float, observed: float, p_value: float, is_large: bool) -> DriftCheck:
    detected = bool(is_large and p_value < LEVEL / _MOST_CHECKS)  # Bonferroni
    return DriftCheck(name=name, label=label, expected=expected, observed=observed, p_value=p_value, detected=detected)


def _vectors(texts: Sequence[str]) -> Any:
    """Runs of characters, which need no spaces between words."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(4, 4), sublinear_tf=True)
    return vectorizer.fit_transform(text[:_READ_CHARACTERS] for text in texts)
