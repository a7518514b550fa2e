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
from gistline_core.scoring.subsequences import lcs_length, union_lcs_length

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTER = r"[\p{L}\p{N}]"
# A token is one character of a script without spaces, or a run of other letters and digits, with any combining marks.
_TOKEN = regex.compile(
    rf"(?V1)[{_LETTER}&&[{_UNSPACED}]]\p{{M}}*|[{_LETTER}--[{_UNSPACED}]][[{_LETTER}\p{{M}}]--[{_UNSPACED}]]*"
)
_LONGEST_UNSTEMMED = 3  # in letters, as in rouge-score


class Rouge(Metric):
    """One variant of ROUGE, as the mean F-measure of the rows. The metric's name says which variant."""

    def measure(self, predictions: Predictions, settings: ScoreSettings) -> Statistics:
        """Statistics of each row's F-measure, from 0 to 100. Several references give the best score or the mean."""
        from rouge_score.rouge_scorer import RougeScorer

        tokenizer = WordTokenizer(settings.stem)
        scorer = RougeScorer([self.name], tokenizer=tokenizer)

        def f_measure(prediction: str, reference: str) -> float:
            """The F-measure of one prediction against one reference, from 0 to 1."""
            if self.name == "rougeL":
                return _rouge_l(tokenizer.tokenize(prediction), tokenizer.tokenize(reference))
            if self.name == "rougeLsum":
                return _rouge_lsum(tokenizer.sentences(prediction), tokenizer.sentences(reference))
            return float(scorer.score(reference, prediction)[self.name].fmeasure)

        values = []
        for row in predictions.rows:
            scores = [f_measure(row.text, reference) for reference in row.references]
            score = max(scores) if settings.references == "best" else sum(scores) / len(scores)
            values.append(100 * score)
        signature = f"stem:{'yes' if settings.stem else 'no'}|refs:{settings.references}|tok:unicode"
        return self.mean_of(values, f"{signature}|rouge-score:{version('rouge-score')}")


@dataclass(frozen=True)
class WordTokenizer:
    """A tokenizer for rouge-score that finds words in any script, and single characters in scripts without spaces."""

    stem: bool

    def tokenize(self, text: str) -> list[str]:
        """The text's case-folded words, stemmed if `stem` is set."""
        return _words(text, self.stem)

    def sentences(self, text: str) -> list[list[str]]:
        """The words of each sentence that has any. As in rouge-score, every line break ends a sentence."""
        lines = (line for sentence in split_sentences(text) for line in sentence.split("\n"))
        return [words for line in lines if (words := self.tokenize(line))]


def words_in(text: str, stem: bool = False) -> list[str]:
    """The text's normalized, case-folded words. With `stem`, the longer ASCII words are stemmed."""
    words: list[str] = _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold())
    if not stem:
        return words
    return [_stemmer()(word) if len(word) > _LONGEST_UNSTEMMED and word.isascii() else word for word in words]


_words = lru_cache(maxsize=50_000)(words_in)  # each ROUGE asks for the same texts


@cache
def _stemmer() -> Callable[[str], str]:
    """A cached function that gives a word's Porter stem."""
    from nltk.stem.porter import PorterStemmer

    return lru_cache(maxsize=200_000)(PorterStemmer().stem)  # stemming is most of rouge-score's time


def _rouge_l(prediction: list[str], reference: list[str]) -> float:
    """The ROUGE-L F-measure of two lists of words, from 0 to 1."""
    return _f_measure(lcs_length(prediction, reference), len(prediction), len(reference))


def _rouge_lsum(prediction: list[list[str]], reference: list[list[str]]) -> float:
    """The ROUGE-Lsum F-measure of two lists of sentences, from 0 to 1."""
    return _f_measure(union_lcs_length(prediction, reference), sum(map(len, prediction)), sum(map(len, reference)))


def _f_measure(common_words: int, predicted_words: int, reference_words: int) -> float:
    """The harmonic mean of precision and recall."""
    if not common_words:
        return 0.0
    precision = common_words / predicted_words
    recall = common_words / reference_words
    return 2 * precision * recall / (precision + recall)


METRICS = [Rouge(f"rouge{kind}", f"ROUGE-{kind}") for kind in ("1", "2", "3", "4", "L", "Lsum")]
