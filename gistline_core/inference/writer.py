"""One pass of a model over texts: from each text to what the model reads, and from what it writes to an output."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from .loops import without_loops
from .manifest import Manifest
from .outputs import Output, joined
from .predictor import Predictor, ProgressCallback
from .reranking import best_candidate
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
    evidence: str | None
    """The text that the output is checked against. None means the part itself."""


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
                evidence = sources[row] if sources and len(text_parts) == 1 else None
                parts += [_Part(row, piece, part, spelling, evidence) for part in text_parts if part.strip()]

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
            prompts = self.vocabulary.encode([self.manifest.prompt(part.text) for part in block])
            sequences = [self.vocabulary.frame(ids, self.manifest.source_limit) for ids in prompts]
            for index, candidates in self.predictor.forward(sequences, self.manifest.decoding):
                yield start + index, self._output(block[index], prompts[index], candidates)

    def _output(self, part: _Part, prompt_ids: list[int], candidates: list[list[int]]) -> Output:
        """The output for one part: its best candidate as text, mended, with flags for what went wrong."""
        vocabulary, decoding = self.vocabulary, self.manifest.decoding
        evidence = part.evidence or part.spelling.decode(part.text)

        def text_of(ids: list[int]) -> str:
            return part.spelling.decode(self.manifest.restore_line_breaks(vocabulary.decode(ids)))

        ids = best_candidate(candidates, evidence, decoding, text_of)
        written = text_of(ids)
        reached_limit = len(ids) >= decoding.max_new_tokens
        text = without_loops(written, evidence, reached_limit) if decoding.stop_loops else written
        looped = text != written
        if reached_limit and self.manifest.task == "summarize":
            text = whole_sentences(text)  # Half a sentence can say the opposite of the whole.

        room = vocabulary.room(self.manifest.source_limit)
        unknown_id = vocabulary.tokenizer.unk_token_id
        return Output(
            text=text,
            tokens=len(ids if text == written else vocabulary.encode([text], target=True)[0]),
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
