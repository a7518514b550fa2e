"""ROUGE on rouge-score, with a tokenizer for every script. ASCII text scores exactly as it does there."""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from importlib.metadata import version

import numpy as np
import regex
from nltk.stem.porter import PorterStemmer
from rouge_score.rouge_scorer import RougeScorer
from rouge_score.scoring import fmeasure

from gistline_core.inference.sentences import split_sentences
from gistline_core.scoring.statistics import Measured, ratio

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTER = r"[\p{L}\p{N}]"
_TOKEN = regex.compile(
    rf"(?V1)[{_LETTER}&&[{_UNSPACED}]]\p{{M}}*|[{_LETTER}--[{_UNSPACED}]][[{_LETTER}\p{{M}}]--[{_UNSPACED}]]*"
)
_porter = PorterStemmer()


@lru_cache(maxsize=200_000)  # stemming is most of rouge-score's time
def _stem(word: str) -> str:
    return str(_porter.stem(word)) if len(word) > 3 and word.isascii() else word


class Words:
    """Words of any script; single characters in scripts that use no spaces."""

    def __init__(self, stem: bool) -> None:
        self.stem = stem
        self.tokenize = lru_cache(maxsize=256)(self._tokenize)

    def _tokenize(self, text: str) -> list[str]:
        words: list[str] = _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold())
        return [_stem(word) for word in words] if self.stem else words


def measure_rouge(
    predictions: Sequence[str],
    references: Sequence[Sequence[str]],
    metrics: Sequence[str],
    stem: bool = True,
    combine: str = "best",
) -> dict[str, Measured]:
    """F-measures from 0 to 100. With several references, each metric takes the best or their mean."""
    words = Words(stem)
    ngrams = RougeScorer([name for name in metrics if name[-1].isdigit()], tokenizer=words)
    summary_level = RougeScorer(["rougeLsum"], tokenizer=words)

    def score(prediction: str, reference: str) -> list[float]:
        scores = {name: value.fmeasure for name, value in ngrams.score(reference, prediction).items()}
        scores["rougeL"] = scores["rougeLsum"] = _rouge_l(words.tokenize(prediction), words.tokenize(reference))
        if "rougeLsum" in metrics:
            lines = ["\n".join(split_sentences(text)) for text in (reference, prediction)]
            if any("\n" in text for text in lines):
                scores["rougeLsum"] = summary_level.score(*lines)["rougeLsum"].fmeasure
        return [scores[name] for name in metrics]

    reduce = max if combine == "best" else lambda values: sum(values) / len(values)
    rows = [
        [reduce(values) for values in zip(*(score(prediction, one) for one in several), strict=True)]
        for prediction, several in zip(predictions, references, strict=True)
    ]
    signature = f"stem:{'yes' if stem else 'no'}|refs:{combine}|tok:unicode|rouge-score:{version('rouge-score')}"
    return {name: ratio(100 * column, signature) for name, column in zip(metrics, np.array(rows).T, strict=True)}


def _rouge_l(prediction: list[str], reference: list[str]) -> float:
    """The longest common subsequence by bit-parallel arithmetic: one integer stands for a table's row."""
    if not prediction or not reference:
        return 0.0
    positions: dict[str, int] = {}
    for index, word in enumerate(reference):
        positions[word] = positions.get(word, 0) | 1 << index
    unmatched = every = (1 << len(reference)) - 1
    for word in prediction:
        matches = unmatched & positions.get(word, 0)
        unmatched = ((unmatched + matches) | (unmatched - matches)) & every
    common = len(reference) - unmatched.bit_count()
    return float(fmeasure(common / len(prediction), common / len(reference)))
