"""Reranking by the judge: a summary that it doubts gives way to another candidate that it believes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice

import regex

from .english import is_english
from .faithfulness.finding import Finding
from .outputs import Output

Judging = Callable[[Sequence[str], Sequence[str]], list[Finding]]
"""From sources and their summaries to the judge's finding for each."""

_LEAST_LENGTH_SHARE = 0.7
"""A candidate needs this share of the first summary's words, since saying less is the easiest way to be believed."""
JUDGED_AT_ONCE = 8  # few, so that progress shows and a server's requests take turns
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"  # in these scripts, each character counts as a word
_WORD = regex.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")


class Reranker:
    """Chooses the summary of each row of one batch. `sources` holds the text that each row is judged against."""

    def __init__(self, judge: Judging, sources: Sequence[str], only_english: bool) -> None:
        self.judge = judge
        self.sources = sources
        self.only_english = only_english

    def choose(
        self, first: Mapping[int, Output], further: Callable[[list[int]], Mapping[int, list[Output]]]
    ) -> Iterator[tuple[int, Output]]:
        """Each row and its chosen summary, as soon as that is known.

        A row keeps its `first` summary unless that is doubtful. `further` gives those rows' other candidates, likeliest
        first. The first of them that is not doubtful wins, or else the summary with the judge's highest confidence.
        """
        asked = {}
        for row, output in first.items():
            if self._can_read(self.sources[row]) and self._can_read(output.text):
                asked[row] = output
            else:
                yield row, output

        doubted: dict[int, list[tuple[float, Output]]] = {}  # for each open row, its summaries with their confidence
        untried: dict[int, Iterator[Output]] | None = None
        while asked:
            for row, finding in self._findings(asked):
                if finding.doubtful:
                    doubted.setdefault(row, []).append((finding.confidence or 0, asked[row]))
                else:
                    doubted.pop(row, None)
                    yield row, asked[row]

            if untried is None:
                candidates = further(list(doubted)) if doubted else {}
                untried = {row: self._worth_judging(outputs, first[row]) for row, outputs in candidates.items()}
            asked = {row: candidate for row in doubted if (candidate := next(untried[row], None))}

        for row, summaries in doubted.items():
            _, most_confident = max(summaries, key=lambda pair: pair[0])
            yield row, most_confident

    def _findings(self, outputs: Mapping[int, Output]) -> Iterator[tuple[int, Finding]]:
        """Each row and the judge's finding for its output."""
        rows = iter(outputs)
        while batch := list(islice(rows, JUDGED_AT_ONCE)):
            findings = self.judge([self.sources[row] for row in batch], [outputs[row].text for row in batch])
            yield from zip(batch, findings, strict=True)

    def _worth_judging(self, candidates: Iterable[Output], first: Output) -> Iterator[Output]:
        """The candidates that are new, that say about as much as the first summary, and that the judge can read."""
        fewest_words = max(1, _LEAST_LENGTH_SHARE * len(_WORD.findall(first.text)))
        seen = {first.text}
        for candidate in candidates:
            text = candidate.text
            if text not in seen and len(_WORD.findall(text)) >= fewest_words and self._can_read(text):
                seen.add(text)
                yield candidate

    def _can_read(self, text: str) -> bool:
        """Whether the judge reads the text's language."""
        return not self.only_english or is_english(text)
