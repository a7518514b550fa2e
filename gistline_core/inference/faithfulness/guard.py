"""The guard: gives every output a confidence, and marks those that are too doubtful for a reader."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace

from ..english import is_english
from ..manifest import STOCK_JUDGES, Guard
from ..outputs import Output
from ..predictor import Predictor
from ..reranking import JUDGED_AT_ONCE, Judging
from .finding import Finding, check_summary
from .judge import DOUBT_PER_SPAN


def confidence(finding: Finding, probability: float) -> float:
    """The confidence in an output, from 0 to 100, given what was found in it and the model's probability of it.

    A stored threshold means something only on this scale. A score that is not a number gives 0.
    """
    if any(map(math.isnan, [probability, *(sentence.score or 0 for sentence in finding.sentences)])):
        return 0.0
    if finding.confidence is not None:
        return finding.confidence
    return 100 * probability * DOUBT_PER_SPAN ** len(finding.unsupported)


def rated(output: Output, finding: Finding) -> Output:
    """An output that a model wrote, with its confidence."""
    # A longer output has more chances to be wrong, which a mean over its tokens hides. Their product would be near 0
    # for most outputs. The square root lies between the two, and ranks errors about as well as the better of them.
    probability = (output.probability or 0) ** math.sqrt(max(output.tokens, 1))
    return replace(output, confidence=round(confidence(finding, probability), 2))


def guarded(predictor: Predictor, sources: Sequence[str], outputs: Sequence[Output]) -> list[Output]:
    """The outputs with their confidence. Those below the guard's threshold are marked, and still have their text."""
    guard = predictor.manifest.guard
    results: dict[int, Output] = {}
    for_judge = []
    for row, (source, output) in enumerate(zip(sources, outputs, strict=True)):
        if _is_its_source(output, source):
            results[row] = replace(output, confidence=100.0)
        elif not output.text.strip() or output.probability is None:
            results[row] = replace(output, confidence=0.0)
        elif not guard or not guard.judge:
            results[row] = rated(output, _finding_of_rules(predictor, source, output))
        elif _can_read(guard, source) and _can_read(guard, output.text):
            for_judge.append(row)
        else:
            results[row] = replace(output, confidence=0.0, unchecked=True)

    findings = _judged(predictor, [sources[row] for row in for_judge], [outputs[row].text for row in for_judge])
    for row, finding in zip(for_judge, findings, strict=True):
        results[row] = rated(outputs[row], finding)

    threshold = guard.threshold if guard else 0
    in_order = (results[row] for row in range(len(outputs)))
    return [replace(output, withheld=(output.confidence or 0) < threshold) for output in in_order]


def remembering(judge: Judging) -> Judging:
    """A judge that reads a summary against a source only once, however often it is asked."""
    known: dict[tuple[str, str], Finding] = {}

    def findings(sources: Sequence[str], summaries: Sequence[str]) -> list[Finding]:
        pairs = list(zip(sources, summaries, strict=True))
        if new := [pair for pair in pairs if pair not in known]:
            known.update(zip(new, judge([source for source, _ in new], [summary for _, summary in new]), strict=True))
        return [known[pair] for pair in pairs]

    return findings


def _is_its_source(output: Output, source: str) -> bool:
    """Whether the source is returned as it is: it is empty, too short to summarise, or has nothing to translate."""
    is_passed_through = output.probability is None and not output.unreadable and output.text.split() == source.split()
    return output.too_short or not source.strip() or is_passed_through


def _finding_of_rules(predictor: Predictor, source: str, output: Output) -> Finding:
    """What the rules find in a summary, against as much of its source as the model read. Empty for a translation."""
    manifest = predictor.manifest
    if manifest.task != "summarize":
        return Finding(summary=output.text)
    if output.source_was_cut and not output.read_in_parts:
        source = predictor.vocabulary.beginning(source, manifest.source_limit)
    return check_summary(output.text, source)


def _can_read(guard: Guard, text: str) -> bool:
    """Whether the guard's judge reads the text's language. The user vouches for a judge of their own."""
    return guard.judge_name not in STOCK_JUDGES or is_english(text)


def _judged(predictor: Predictor, sources: list[str], summaries: list[str]) -> Iterator[Finding]:
    """The judge's finding for each summary, with a progress bar if there are many."""
    with ExitStack() as stack:
        bar = None
        if predictor.progress_bar and len(sources) > JUDGED_AT_ONCE:
            bar = stack.enter_context(predictor.progress_bar("Checking the summaries", len(sources), "row"))

        for start in range(0, len(sources), JUDGED_AT_ONCE):
            assert predictor.guard_judge
            batch = slice(start, start + JUDGED_AT_ONCE)
            findings = predictor.guard_judge(sources[batch], summaries[batch])
            if bar is not None:
                bar.update(len(findings))
            yield from findings
