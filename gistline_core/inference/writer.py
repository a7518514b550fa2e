"""One pass of a model over texts: from each text to what the model reads, and from what it writes to an output."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from .candidates import best_candidate
from .engines import Candidate
from .loops import without_loops
from .manifest import STOCK_JUDGES, Decoding, Manifest
from .outputs import Output, joined
from .predictor import Predictor, ProgressCallback
from .reranking import Reranker
from .sentences import split_to_fit, whole_sentences
from .spelling import Spelling
from .vocabulary import Vocabulary

# A text with more parts than this gets a progress bar for its parts.
MANY_PARTS = 20
# How many parts are tokenized and handed to the engine together.
PARTS_AT_ONCE = 1024


@dataclass(frozen=True)
class _Part:
    """As much of a text as the model reads at once."""

    row: int
    piece: int
    """The position of its text among those of its row."""
    text: str
    """With stand-ins, and without the task's prefix."""
    spelling: Spelling
    source: str | None
    """The real source, where the text is a draft."""

    @property
    def evidence(self) -> str:
        """The text that the output is checked against."""
        return self.source or self.spelling.decode(self.text)


class Writer:
    """Runs a predictor's model with the decoding of one manifest."""

    def __init__(self, predictor: Predictor, manifest: Manifest) -> None:
        self.predictor = predictor
        self.vocabulary = predictor.vocabulary
        self.manifest = manifest

    def write(
        self,
        rows: Sequence[Sequence[str]],
        advance: ProgressCallback | None = None,
        sources: Sequence[str] | None = None,
    ) -> list[list[Output]]:
        """For each row of texts, an output for each text. That of a long text is its parts' outputs, joined.

        `advance` is called as rows are finished. Where the texts are drafts, `sources` holds each row's real source,
        which the outputs are checked against.
        """
        truncates = self.manifest.decoding.long_inputs == "truncate"
        outputs = [[Output()] * len(texts) for texts in rows]
        parts = []
        for row, texts in enumerate(rows):
            for piece, text in enumerate(texts):
                if truncates:
                    text = self.vocabulary.beginning(text, self.manifest.source_limit)
                spelling = Spelling(text, self.vocabulary)
                if spelling.is_unreadable:
                    outputs[row][piece] = Output(unreadable=True)
                    continue

                spelled = spelling.encode(text)
                text_parts = [spelled] if truncates else _source_parts(spelled, self.vocabulary, self.manifest)
                # Checking each part of a book against all of it would take quadratic time.
                source = sources[row] if sources and len(text_parts) == 1 else None
                parts += [_Part(row, piece, part, spelling, source) for part in text_parts if part.strip()]

        by_text: dict[tuple[int, int], list[Output]] = {}
        for part, output in zip(parts, self._write_parts(parts, len(rows), advance), strict=True):
            by_text.setdefault((part.row, part.piece), []).append(output)
        for (row, piece), written in by_text.items():
            text = " ".join(output.text for output in written if output.text)
            outputs[row][piece] = replace(joined(text, written), read_in_parts=len(written) > 1)
        return outputs

    def _write_parts(self, parts: list[_Part], rows: int, advance: ProgressCallback | None) -> list[Output]:
        """An output for each part, in order, with progress reported on the way."""
        outputs = [Output()] * len(parts)
        unfinished = Counter(part.row for part in parts)
        advance = advance or (lambda count: None)
        advance(rows - len(unfinished))

        with ExitStack() as stack:
            bar = None
            if self.predictor.progress_bar and max(unfinished.values(), default=0) > MANY_PARTS:
                bar = stack.enter_context(self.predictor.progress_bar("Reading long texts", len(parts), "part"))

            for index, output in self._generate(parts):
                outputs[index] = output
                row = parts[index].row
                unfinished[row] -= 1
                advance(0 if unfinished[row] else 1)
                if bar is not None:
                    bar.update()
        return outputs

    def _generate(self, parts: list[_Part]) -> Iterator[tuple[int, Output]]:
        """Each part's index and output, in the order in which they finish. A part that is too long is cut."""
        for start in range(0, len(parts), PARTS_AT_ONCE):
            block = parts[start : start + PARTS_AT_ONCE]
            outputs = self._reranked(block) if self.manifest.decoding.rerank else self._first_outputs(block)
            for index, output in outputs:
                yield start + index, output

    def _first_outputs(self, parts: list[_Part]) -> Iterator[tuple[int, Output]]:
        """Each part's index, and the output that the decoding gives without a judge."""
        decoding = self.manifest.decoding
        for index, prompt_ids, candidates in self._forward(parts, decoding):
            part = parts[index]
            best = best_candidate(candidates, part.evidence, decoding, partial(self._text, part))
            yield index, self._output(part, prompt_ids, best)

    def _reranked(self, parts: list[_Part]) -> Iterator[tuple[int, Output]]:
        """Each part's index, and the output that the judge chooses."""
        judge = self.predictor.rerank_judge
        assert judge
        only_english = self.manifest.decoding.judge_name in STOCK_JUDGES
        reranker = Reranker(judge, [part.evidence for part in parts], only_english)
        return reranker.choose(dict(self._first_outputs(parts)), partial(self._beams, parts))

    def _beams(self, parts: list[_Part], indices: list[int]) -> dict[int, list[Output]]:
        """For the part at each of these indices, the outputs of a search with `rerank` beams, likeliest first."""
        usual = self.manifest.decoding
        # With `prefer_supported`, an engine returns every beam.
        search = usual.model_copy(update={"num_beams": usual.rerank, "prefer_supported": True, "mbr_samples": 0})
        asked = [parts[index] for index in indices]
        return {
            indices[position]: [self._output(asked[position], prompt_ids, beam) for beam in beams]
            for position, prompt_ids, beams in self._forward(asked, search)
        }

    def _forward(self, parts: list[_Part], decoding: Decoding) -> Iterator[tuple[int, list[int], list[Candidate]]]:
        """Each part's index, the token ids of its whole prompt, and the model's candidates."""
        prompts = self.vocabulary.encode([self.manifest.prompt(part.text) for part in parts])
        sequences = [self.vocabulary.frame(ids, self.manifest.source_limit) for ids in prompts]
        for index, candidates in self.predictor.forward(sequences, decoding):
            yield index, prompts[index], candidates

    def _text(self, part: _Part, ids: list[int]) -> str:
        """The text of a candidate for this part, in the source's own spelling."""
        return part.spelling.decode(self.manifest.restore_line_breaks(self.vocabulary.decode(ids)))

    def _output(self, part: _Part, prompt_ids: list[int], candidate: Candidate) -> Output:
        """One candidate for a part as an output: its text, mended, with flags for what went wrong."""
        vocabulary, decoding = self.vocabulary, self.manifest.decoding
        ids = candidate.ids
        written = self._text(part, ids)
        reached_limit = len(ids) >= decoding.max_new_tokens
        text = without_loops(written, part.evidence, reached_limit) if decoding.stop_loops else written
        looped = text != written
        if reached_limit and self.manifest.task == "summarize":
            text = whole_sentences(text)  # Half a sentence can say the opposite of the whole.

        room = vocabulary.room(self.manifest.source_limit)
        unknown_id = vocabulary.tokenizer.unk_token_id
        return Output(
            text=text,
            tokens=len(ids if text == written else vocabulary.encode([text], target=True)[0]),
            probability=candidate.probability,
            reached_limit=reached_limit,
            source_was_cut=len(prompt_ids) > room,
            looped=looped,
            unknown_characters=vocabulary.unknown_characters(part.text) if unknown_id in prompt_ids[:room] else "",
            wrote_unknown=unknown_id in ids or part.spelling.is_garbled(vocabulary.decode(ids)),
        )


def _source_parts(source: str, vocabulary: Vocabulary, manifest: Manifest) -> list[str]:
    """The source in parts that each fit the model's input. A source that fits is its own only part."""
    if vocabulary.fits(manifest.prompt(source), vocabulary.room(manifest.source_limit)):
        return [source]

    room = room_for_source(vocabulary, manifest)
    if manifest.task == "translate":  # A translation needs space to be longer than its source.
        room = min(room, max(manifest.decoding.max_new_tokens // 2, 1))
    return split_to_fit(source, vocabulary, room)


def room_for_source(vocabulary: Vocabulary, manifest: Manifest) -> int:
    """How many tokens of a source the model reads at once, beside the task's prefix."""
    (prefix_ids,) = vocabulary.encode([manifest.prefix])
    return max(vocabulary.room(manifest.source_limit) - len(prefix_ids), 1)
