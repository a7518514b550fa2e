"""BLEU and chrF. sacrebleu gives a row's statistics only through private methods, which are called here alone."""

import unicodedata
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import regex

from gistline_core.config import ScoreSettings
from gistline_core.scoring.metrics.metric import Floats, Metric, Statistics
from gistline_core.scoring.predictions import Predictions

# sacrebleu's tokenizers. Languages that are written without spaces cannot use the default.
_DEFAULT_TOKENIZER = "13a"
_BY_LANGUAGE = {"zh": "zh", "ja": "char", "th": "char", "lo": "char", "km": "char", "my": "char"}
_BY_SCRIPT = {r"[\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]": "char", r"\p{Han}": "zh"}

_SAMPLED_ROWS = 1000
_MIN_SCRIPT_SHARE = 0.15  # of the sample's characters


class Sacrebleu(Metric):
    """Corpus-level BLEU or chrF, as sacrebleu computes them. The metric's name says which."""

    def measure(self, predictions: Predictions, settings: ScoreSettings) -> Statistics:
        references = [list(map(_composed, row.references)) for row in predictions.rows]
        scorer = self._scorer(_tokenizer(settings.language, references))
        reference_sets = list(zip_longest(*references))  # sacrebleu wants a list for each set, not each row
        rows = scorer._extract_corpus_statistics([_composed(row.text) for row in predictions.rows], reference_sets)
        return Statistics(self, np.array(rows, dtype=float), f"{scorer.get_signature()}|norm:NFC")

    def aggregate(self, sums: Floats) -> Floats:
        scorer = self._scorer()
        return np.array([scorer._compute_score_from_stats(line).score for line in sums.tolist()])

    def _scorer(self, tokenizer: str = _DEFAULT_TOKENIZER) -> Any:
        """sacrebleu's `BLEU` or `CHRF` object. Only BLEU uses the tokenizer."""
        from sacrebleu import BLEU, CHRF

        return BLEU(tokenize=tokenizer, force=True) if self.name == "bleu" else CHRF()


def _composed(text: str) -> str:
    """The text in NFC, so that an accent counts the same whether it is part of its letter or follows it."""
    return unicodedata.normalize("NFC", text)


def _tokenizer(language: str | None, references: Sequence[Sequence[str]]) -> str:
    """The name of sacrebleu's tokenizer for the language or, if none is named, for the script of the references."""
    if language:
        return _BY_LANGUAGE.get(language[:2].lower(), _DEFAULT_TOKENIZER)
    sample = "".join(row_references[0] for row_references in references[:_SAMPLED_ROWS])
    for script, tokenizer in _BY_SCRIPT.items():
        if len(regex.findall(script, sample)) > _MIN_SCRIPT_SHARE * len(sample):
            return tokenizer
    return _DEFAULT_TOKENIZER


METRICS = [Sacrebleu("bleu", "BLEU"), Sacrebleu("chrf", "chrF")]
