"""Generates summaries and translations, for evaluation, `predict`, the API and the server alike."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from .engines import Engine
from .errors import InputError
from .families.family import Family
from .loops import without_loops
from .manifest import Manifest
from .outputs import Output
from .predictor import Predictor, ProgressCallback
from .reranking import best_candidate
from .sentences import split_sentences, split_to_fit, sure_sentences

# Each round shrinks a text about tenfold, so this covers a book. What is still too long then is cut.
MAX_SUMMARY_ROUNDS = 4
# A text with more parts than this gets a progress bar for its parts.
MANY_PARTS = 20
# How many texts are tokenized and handed to the engine together.
TEXTS_AT_ONCE = 1024
# A translation with less than this share of its source's characters may have lost sentences.
_SHORT_TRANSLATION_SHARE = 0.7


class Generator(Predictor):
    """The predictor for models that write text. It reads a source that is too long in parts."""

    def __init__(self, family: Family, manifest: Manifest, open_engine: Callable[[], Engine]) -> None:
        super().__init__(family, manifest)  # First, so that its checks fail before the slow opening of the engine.
        engine = open_engine()
        precision = manifest.decoding.quantization.replace("none", "fp32")
        self.method = {"engine": engine.name, "device": engine.device, "precision": precision}
        self.forward = engine.generate

    def run(self, texts: Sequence[str], advance: ProgressCallback | None = None, **decoding: Any) -> list[Output]:
        manifest = self.manifest.with_decoding(**decoding)
        self.family.check_lengths(manifest)
        loaded, asked = self.manifest.decoding, manifest.decoding
        if asked.quantization != loaded.quantization or asked.mbr_samples != loaded.mbr_samples:
            raise InputError("Quantization and MBR are chosen when the model is loaded, not for each call.")

        advance = advance or _ignore_progress
        if manifest.task == "translate":
            outputs = self._translate(texts, manifest, advance)
        else:
            rounds = MAX_SUMMARY_ROUNDS if manifest.decoding.long_inputs == "chunk" else 0
            outputs = self._summarize(texts, manifest, rounds, advance)

        return [
            replace(output, wrote_nothing=bool(text.strip()) and not output.text.strip())
            for text, output in zip(texts, outputs, strict=True)
        ]

    def _summarize(
        self, texts: Sequence[str], manifest: Manifest, rounds: int, advance: ProgressCallback
    ) -> list[Output]:
        """A summary of each text.

        A long text is summarised in parts, and the joined summaries are summarised again, at most `rounds` times.
        """
        groups = [self._split(text, manifest) if rounds else [text] for text in texts]
        outputs = [_joined(group) for group in self._generate_groups(groups, manifest, advance)]

        long_rows = [row for row, parts in enumerate(groups) if len(parts) > 1]
        if long_rows:
            drafts = [outputs[row].text for row in long_rows]
            summaries = self._summarize(drafts, manifest, rounds - 1, _ignore_progress)
            for row, summary in zip(long_rows, summaries, strict=True):
                # Cut sources and unknown characters count from every round. The rest describes the last round's text.
                outputs[row] = replace(
                    _joined([outputs[row], summary]),
                    read_in_parts=True,
                    text=summary.text,
                    tokens=summary.tokens,
                    reached_limit=summary.reached_limit,
                    looped=summary.looped,
                )
        return outputs

    def _translate(self, texts: Sequence[str], manifest: Manifest, advance: ProgressCallback) -> list[Output]:
        """A translation of each text.

        With `by_sentence`, each sentence is translated alone and the line breaks are kept, because a model that was
        trained on single sentences drops some of a paragraph's.
        """
        by_sentence = manifest.decoding.by_sentence
        # A layout is a text as a list of lines, each of which is a list of pieces to translate separately.
        layouts = [_layout(text, by_sentence) for text in texts]
        fitted_layouts = [self._fitted_layout(layout, manifest) for layout in layouts]
        groups = self._generate_groups([list(chain(*layout)) for layout in fitted_layouts], manifest, advance)

        outputs = []
        for source, layout, fitted_layout, group in zip(texts, layouts, fitted_layouts, groups, strict=True):
            remaining = iter(group)
            lines = [_joined(list(islice(remaining, len(line)))).text for line in fitted_layout]
            text = "\n".join(lines).strip()
            lost = not by_sentence and _lacks_sentences(text, source)
            in_parts = len(group) > sum(map(len, layout))
            outputs.append(replace(_joined(group), text=text, read_in_parts=in_parts, lost_sentences=lost))
        return outputs

    def _fitted_layout(self, layout: list[list[str]], manifest: Manifest) -> list[list[str]]:
        """The lines of pieces, with each piece that is too long split into parts, unless long inputs are truncated."""
        if manifest.decoding.long_inputs != "chunk":
            return layout
        return [[part for piece in line for part in self._split(piece, manifest)] for line in layout]

    def _split(self, text: str, manifest: Manifest) -> list[str]:
        """The text in parts that each fit the model's input. A text that fits is its own only part."""
        room = self.vocabulary.room(manifest.source_limit)
        if self.vocabulary.fits(manifest.prompt(text), room):
            return [text]

        room -= len(self.vocabulary.encode([manifest.prefix])[0])
        if manifest.task == "translate":  # leave the translation space to be longer than its source
            room = min(room, manifest.decoding.max_new_tokens // 2)
        return split_to_fit(text, self.vocabulary, max(room, 1))

    def _generate_groups(
        self, groups: list[list[str]], manifest: Manifest, advance: ProgressCallback
    ) -> list[list[Output]]:
        """For each group of a text's parts, an output for each part. A blank part gets an empty output.

        The parts of all texts share their batches.
        """
        outputs = [[Output()] * len(parts) for parts in groups]
        places: list[tuple[int, int]] = []
        for row, parts in enumerate(groups):
            places += [(row, position) for position, part in enumerate(parts) if part.strip()]
        unfinished_parts = Counter(row for row, _ in places)
        advance(len(groups) - len(unfinished_parts))

        with ExitStack() as stack:
            bar = None
            if self.progress_bar and max(unfinished_parts.values(), default=0) > MANY_PARTS:
                bar = stack.enter_context(self.progress_bar("Reading long texts", len(places), "part"))

            for index, output in self._generate([groups[row][position] for row, position in places], manifest):
                row, position = places[index]
                outputs[row][position] = output
                unfinished_parts[row] -= 1
                advance(0 if unfinished_parts[row] else 1)
                if bar is not None:
                    bar.update()
        return outputs

    def _generate(self, texts: list[str], manifest: Manifest) -> Iterator[tuple[int, Output]]:
        """Each text's index and output, in the order in which they finish. A text that is too long is cut."""
        vocabulary, limit = self.vocabulary, manifest.source_limit
        room = vocabulary.room(limit)
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            block = texts[start : start + TEXTS_AT_ONCE]
            prompts = [vocabulary.beginning(manifest.prompt(text), room) for text in block]
            prompt_ids = vocabulary.encode(prompts)
            sequences = [vocabulary.frame(ids, limit) for ids in prompt_ids]
            for row, candidates in self.forward(sequences, manifest.decoding):
                yield start + row, self._output(candidates, prompts[row], prompt_ids[row], manifest)

    def _output(self, candidates: list[list[int]], prompt: str, prompt_ids: list[int], manifest: Manifest) -> Output:
        """The output for one prompt: its best candidate as text, with flags for what went wrong."""
        vocabulary, decoding = self.vocabulary, manifest.decoding
        ids = best_candidate(candidates, prompt, decoding, vocabulary.decode)
        written = manifest.restore_line_breaks(vocabulary.decode(ids))
        reached_limit = len(ids) >= decoding.max_new_tokens

        text = without_loops(written, prompt, reached_limit) if decoding.stop_loops else written
        looped = text != written
        kept_ids = vocabulary.encode([text], target=True)[0] if looped else ids

        room = vocabulary.room(manifest.source_limit)
        unknown_id = vocabulary.tokenizer.unk_token_id
        return Output(
            text=text,
            tokens=len(kept_ids),
            reached_limit=reached_limit,
            source_was_cut=len(prompt_ids) > room,
            looped=looped,
            unknown_characters=vocabulary.unknown_characters(prompt) if unknown_id in prompt_ids[:room] else "",
            wrote_unknown=unknown_id in ids,
        )


def _ignore_progress(count: int) -> None:
    """A progress callback that does nothing."""


def _layout(text: str, by_sentence: bool) -> list[list[str]]:
    """The text as lines of sentences, or without `by_sentence` as one line that holds the whole text."""
    if by_sentence:
        return [sure_sentences(line) for line in text.splitlines()]
    return [[text]]


def _joined(parts: list[Output]) -> Output:
    """One output from those of a text's parts: the texts joined by spaces, and the counts and problems combined."""
    unknown_characters = "".join(part.unknown_characters for part in parts)
    return Output(
        text=" ".join(part.text for part in parts if part.text),
        tokens=sum(part.tokens for part in parts),
        reached_limit=any(part.reached_limit for part in parts),
        source_was_cut=any(part.source_was_cut for part in parts),
        looped=any(part.looped for part in parts),
        unknown_characters="".join(dict.fromkeys(unknown_characters)),
        wrote_unknown=any(part.wrote_unknown for part in parts),
    )


def _lacks_sentences(translation: str, source: str) -> bool:
    """Whether a translation seems to leave sentences out: it is much shorter than its source, and has fewer."""
    is_short = len(translation) < _SHORT_TRANSLATION_SHARE * len(source)
    return is_short and len(split_sentences(translation)) < len(sure_sentences(source))
