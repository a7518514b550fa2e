"""ROUGE on rouge-score, with a tokenizer for every script. ASCII text scores exactly as it does there."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import version

import regex

from gistline_core.config import ScoreSettings
from gistline_core.inference.sentences import split_sentences
from gistline_core.scoring.metrics.metric import Metric, Statistics
from gistline_core.scoring.predictions import Predictions

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTER = r"[\p{L}\p{N}]"
_TOKEN = regex.compile(
    rf"(?V1)[{_LETTER}&&[{_UNSPACED}]]\p{{M}}*|[{_LETTER}--[{_UNSPACED}]][[{_LETTER}\p{{M}}]--[{_UNSPACED}]]*"
)


class Rouge(Metric):
    def measure(self, predictions: Predictions, settings: ScoreSettings) -> Statistics:
        """F-measures from 0 to 100. With several references, the best or their mean."""
        from rouge_score.rouge_scorer import RougeScorer

        words = Words(settings.stem)
        scorer = RougeScorer([self.name], tokenizer=words)

        def score(prediction: str, reference: str) -> float:
            if self.name == "rougeLsum":
                prediction, reference = ("\n".join(split_sentences(text)) for text in (prediction, reference))
            if self.name == "rougeL" or (self.name == "rougeLsum" and "\n" not in prediction + reference):
                return _rouge_l(words.tokenize(prediction), words.tokenize(reference))
            return float(scorer.score(reference, prediction)[self.name].fmeasure)

        scores = ([score(row.text, reference) for reference in row.references] for row in predictions.rows)
        values = [100 * (max(row) if settings.references == "best" else sum(row) / len(row)) for row in scores]
        signature = f"stem:{'yes' if settings.stem else 'no'}|refs:{settings.references}|tok:unicode"
        return self.mean_of(values, f"{signature}|rouge-score:{version('rouge-score')}")


@dataclass(frozen=True)
class Words:
    """Words of any script; single characters in scripts that use no spaces."""

    stem: bool

    def tokenize(self, text: str) -> list[str]:
        return _words(text, self.stem)


@lru_cache(maxsize=50_000)  # each ROUGE asks for the same texts
def _words(text: str, stem: bool) -> list[str]:
    words: list[str] = _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold())
    return [_stemmer()(word) if len(word) > 3 and word.isascii() else word for word in words] if stem else words


@cache
def _stemmer() -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer

    return lru_cache(maxsize=200_000)(PorterStemmer().stem)  # stemming is most of rouge-score's time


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
    precision, recall = common / len(prediction), common / len(reference)
    return 2 * precision * recall / (precision + recall) if common else 0.0


METRICS = [Rouge(f"rouge{kind}", f"ROUGE-{kind}") for kind in ("1", "2", "3", "4", "L", "Lsum")]
