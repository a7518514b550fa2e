"""BLEU and chrF on sacrebleu."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import regex
from sacrebleu import BLEU, CHRF

from gistline_core.scoring.statistics import Measured

_BY_LANGUAGE = {"zh": "zh", "ja": "char", "th": "char", "lo": "char", "km": "char", "my": "char"}
_BY_SCRIPT = {r"[\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]": "char", r"\p{Han}": "zh"}


def measure_bleu(
    predictions: Sequence[str], references: Sequence[Sequence[str]], metric: str, language: str | None = None
) -> Measured:
    scorer: Any = BLEU(tokenize=_tokenizer(language, references), force=True) if metric == "bleu" else CHRF()
    reference_sets = list(zip_longest(*references))  # sacrebleu wants a list for each set, not each row
    rows = scorer._extract_corpus_statistics(predictions, reference_sets)
    return Measured(np.array(rows, dtype=float), str(scorer.get_signature()))


def _tokenizer(language: str | None, references: Sequence[Sequence[str]]) -> str:
    """Languages without spaces need their own. With none named, the references' script tells."""
    if language:
        return _BY_LANGUAGE.get(language[:2].lower(), "13a")
    sample = "".join(several[0] for several in references[:1000])
    for script, tokenizer in _BY_SCRIPT.items():
        if len(regex.findall(script, sample)) > 0.15 * len(sample):
            return tokenizer
    return "13a"
