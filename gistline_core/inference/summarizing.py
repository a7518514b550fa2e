"""Summarises texts of any length: a long one in rounds, and a very short one not at all."""

import re
from collections.abc import Sequence
from dataclasses import replace

from .outputs import Output, joined
from .predictor import ProgressCallback
from .writer import Writer

# Each round shrinks a text about tenfold, so this covers a book. What is still too long then is cut.
MAX_ROUNDS = 4
SHORT_SOURCE = 60
"""In characters. A model that has not been trained on a source this short may invent a story for it."""
_LABEL = re.compile(r"\w+:")  # such as "Customer:" or "Subject:", anywhere in a text. It is not counted as a word
_FEW_WORDS = 3
_MUCH_LONGER = 2.25


def summarize(writer: Writer, sources: Sequence[str], advance: ProgressCallback | None) -> list[Output]:
    """A summary of each source. A long one is summarised in parts, and the joined summaries are summarised again."""
    summaries = [output for (output,) in writer.write([[source] for source in sources], advance)]

    drafts = [row for row, summary in enumerate(summaries) if summary.read_in_parts]
    for round_number in range(1, MAX_ROUNDS + 1):
        if not drafts:
            break
        if round_number == MAX_ROUNDS:
            writer = Writer(writer.predictor, writer.manifest.with_decoding(long_inputs="truncate"))
        written = writer.write([[summaries[row].text] for row in drafts], sources=[sources[row] for row in drafts])
        for row, (summary,) in zip(drafts, written, strict=True):
            summaries[row] = _after_draft(summaries[row], summary)
        drafts = [row for row, (summary,) in zip(drafts, written, strict=True) if summary.read_in_parts]

    shortest = min(writer.manifest.shortest_source or SHORT_SOURCE, SHORT_SOURCE)
    for row, source in enumerate(map(str.strip, sources)):
        if len(source) < shortest and _outgrows(summaries[row].text, source):
            (ids,) = writer.vocabulary.encode([source], target=True)
            summaries[row] = Output(text=source, tokens=len(ids), too_short=True)
    return summaries


def _outgrows(summary: str, source: str) -> bool:
    """Whether a summary says more than its source holds: it is much longer, or longer than a source of a few words."""
    words = _LABEL.sub("", source).split()
    if len(words) <= _FEW_WORDS:
        return len(summary) > len(source)
    return len(summary) > _MUCH_LONGER * len(source)


def _after_draft(draft: Output, summary: Output) -> Output:
    """The summary of a draft. What could not be read counts from both; the rest describes the summary alone."""
    both = joined(summary.text, [draft, summary])
    return replace(both, tokens=summary.tokens, reached_limit=summary.reached_limit, looped=summary.looped)
