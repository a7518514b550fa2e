"""Statistical tests of whether a model's traffic is unlike its training data, and whether its answers got worse."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

LEVEL = 0.05
_MOST_CHECKS = 7  # the checks of one run share the level (Bonferroni)

# With enough rows any difference is significant, so it must also be of some size.
_SMALLEST_AUC = 0.6
_SMALLEST_KS_STATISTIC = 0.15
_SMALLEST_RISE = 0.02

_CHANCE_AUC_PERCENT = 50
_READ_CHARACTERS = 4000  # of each text


class DriftCheck(BaseModel):
    """One test for drift: the value that the model's own data leads one to expect, and the value in the traffic."""

    name: str
    label: str
    """What is measured, in words that can open a sentence."""
    expected: float
    observed: float
    p_value: float
    detected: bool

    def __str__(self) -> str:
        return f"{self.label} is {self.observed:,.0f}, where {self.expected:,.0f} was expected."


class Unusual(BaseModel):
    """A text of the traffic that is unlike the training texts, and so is worth labelling."""

    source: str
    """Empty where texts are not to be quoted."""
    similarity: float
    """The similarity to the nearest training text, from 0 to 100."""
    id: str | None = None
    """The id of a server's record, or of a table's row."""
    place: str | None = None
    """For a row of a table, its file and its line."""
    answer: str = ""
    """The model's answer. Empty where texts are not to be quoted, and where the guard withheld it."""
    withheld: bool = False


class Drift(BaseModel):
    """The result of monitoring: every check, whether any found drift, and the most unusual texts."""

    detected: bool
    checks: list[DriftCheck]
    unusual: list[Unusual]
    withheld: float | None = None
    """The percentage of the texts whose answers the guard withheld. None where there is no sign of a guard."""
    answered_by_fallback: float | None = None
    """The percentage of the texts that the fallback answered. None without a guard, or without a server's records."""

    @property
    def reason(self) -> str:
        """The result in words: the checks that found drift or that none did, and the share that was withheld."""
        if not self.checks:
            return "There are too few texts yet to look for drift."
        found = " ".join(str(check) for check in self.checks if check.detected)
        opening = f"Drift was found. {found}" if found else "No drift was found."
        return f"{opening} {self.on_guard}".strip()

    @property
    def on_guard(self) -> str:
        """The sentence on the shares that were withheld and that the fallback answered. Empty without a guard."""
        if self.withheld is None:
            return ""
        sentence = f"Of these texts, the guard withheld {self.withheld:.0f}%"
        if self.answered_by_fallback:
            sentence += (
                f", and the fallback answered {self.answered_by_fallback:.0f}% (a part of that {self.withheld:.0f}%)"
            )
        return f"{sentence}."

    def unquoted(self) -> Self:
        """A copy without any text of the traffic. An unusual text stays only as its record's id, or its place."""
        unusual = [
            row.model_copy(update={"source": "", "answer": "", "id": None if row.place else row.id})
            for row in self.unusual
        ]
        return self.model_copy(update={"unusual": unusual})


def check_length(known: Sequence[str], new: Sequence[str]) -> DriftCheck:
    """The check on whether the new texts differ in length from the known ones (a Kolmogorov-Smirnov test)."""
    from scipy.stats import ks_2samp

    known_lengths = [len(text) for text in known]
    new_lengths = [len(text) for text in new]
    test = ks_2samp(known_lengths, new_lengths, method="asymp")
    return _drift_check(
        "length",
        "The texts' median length in characters",
        expected=float(np.median(known_lengths)),
        observed=float(np.median(new_lengths)),
        p_value=test.pvalue,
        is_large=test.statistic >= _SMALLEST_KS_STATISTIC,
    )


def check_wording(known: Sequence[str], new: Sequence[str]) -> DriftCheck:
    """The check on whether the new texts are worded unlike the known ones (a classifier two-sample test).

    A classifier learns to tell the two sets apart on half of each. The observed value is its AUC on the other halves,
    in percent.
    """
    from scipy.stats import mannwhitneyu
    from sklearn.linear_model import LogisticRegression

    vectors = _tfidf_vectors([*known, *new])
    is_new = np.arange(len(known) + len(new)) >= len(known)
    is_training = _training_half(known, new)
    classifier = LogisticRegression(class_weight="balanced").fit(vectors[is_training], is_new[is_training])

    new_scores = classifier.decision_function(vectors[~is_training & is_new])
    known_scores = classifier.decision_function(vectors[~is_training & ~is_new])
    test = mannwhitneyu(new_scores, known_scores, alternative="greater")
    auc = test.statistic / len(new_scores) / len(known_scores)
    return _drift_check(
        "wording",
        "The score for unfamiliar wording (AUC)",
        expected=_CHANCE_AUC_PERCENT,
        observed=100 * auc,
        p_value=test.pvalue,
        is_large=auc >= _SMALLEST_AUC,
    )


def _training_half(known: Sequence[str], new: Sequence[str]) -> NDArray[np.bool_]:
    """A mask over the known texts and then the new ones, which selects a seeded random half of each set.

    Equal texts fall in the same half. Otherwise a text learnt as one set's could be tested as the other's.
    """
    generator = np.random.default_rng(0)
    is_training: dict[str, bool] = {}
    # The smaller set comes last and so decides for the shared texts, which keeps its own halves even.
    for texts in sorted((known, new), key=len, reverse=True):
        is_training.update(zip(texts, generator.permutation(len(texts)) % 2 == 0, strict=True))
    return np.array([is_training[text] for text in (*known, *new)])


def check_share(name: str, counted: str, before: Sequence[bool], now: Sequence[bool]) -> DriftCheck:
    """The check on whether the share of true flags rose from `before` to `now` (a one-sided Fisher's exact test).

    `counted` says what a true flag stands for, such as "answers that are cut off".
    """
    from scipy.stats import fisher_exact

    table = [[sum(flags), len(flags) - sum(flags)] for flags in (now, before)]
    test = fisher_exact(table, alternative="greater")
    share_before = sum(before) / len(before)
    share_now = sum(now) / len(now)
    return _drift_check(
        name,
        f"The percentage of {counted}",
        expected=100 * share_before,
        observed=100 * share_now,
        p_value=test.pvalue,
        is_large=share_now - share_before >= _SMALLEST_RISE,
    )


def similarities(known: Sequence[str], new: Sequence[str]) -> list[float]:
    """For each new text, its cosine similarity to the nearest known text, from 0 to 100."""
    vectors = _tfidf_vectors([*known, *new])
    cosines = vectors[len(known) :] @ vectors[: len(known)].T
    return list(100 * cosines.toarray().max(axis=1))


def _drift_check(name: str, label: str, expected: float, observed: float, p_value: float, is_large: bool) -> DriftCheck:
    """A `DriftCheck` that detects drift if the difference is both large and significant."""
    detected = bool(is_large and p_value < LEVEL / _MOST_CHECKS)
    return DriftCheck(name=name, label=label, expected=expected, observed=observed, p_value=p_value, detected=detected)


def _tfidf_vectors(texts: Sequence[str]) -> Any:
    """A sparse TF-IDF matrix with a row for each text. Its features are character 4-grams, which need no spaces."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(4, 4), sublinear_tf=True)
    return vectorizer.fit_transform(text[:_READ_CHARACTERS] for text in texts)
