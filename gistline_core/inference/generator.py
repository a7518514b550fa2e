"""Summaries and translations: the path that evaluation, `predict`, the API and the server share."""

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
MANY_PARTS = 20
TEXTS_AT_ONCE = 1024


class Generator(Predictor):
    def __init__(self, family: Family, manifest: Manifest, open_engine: Callable[[], Engine]) -> None:
        super().__init__(family, manifest)  # its refusals come before the slow part
        engine, precision = open_engine(), manifest.decoding.quantization.replace("none", "fp32")
        self.method = {"engine": engine.name, "device": engine.device, "precision": precision}
        self.forward = engine.generate

    def run(self, texts: Sequence[str], advance: ProgressCallback | None = None, **decoding: Any) -> list[Output]:
        manifest = self.manifest.with_decoding(**decoding)
        self.family.check_lengths(manifest)
        if {"quantization", "mbr_samples"} & {
            key for key, value in manifest.decoding if (key, value) not in self.manifest.decoding
        }:
            raise InputError("Quantization and MBR are chosen when the model is loaded, not for each call.")
        advance = advance or (lambda count: None)
        if manifest.task == "translate":
            outputs = self._translate(texts, manifest, advance)
        else:
            rounds = MAX_SUMMARY_ROUNDS * (manifest.decoding.long_inputs == "chunk")
            outputs = self._summarize(texts, manifest, rounds, advance)
        return [
            replace(output, wrote_nothing=bool(text.strip()) and not output.text.strip())
            for text, output in zip(texts, outputs, strict=True)
        ]

    def _summarize(
        self, texts: Sequence[str], manifest: Manifest, rounds: int, advance: ProgressCallback
    ) -> list[Output]:
        """The summaries of a long text's parts are summarised in turn."""
        parts = [self._split(text, manifest) if rounds else [text] for text in texts]
        outputs = [_joined(several) for several in self._generate_groups(parts, manifest, advance)]
        if long := [row for row, several in enumerate(parts) if len(several) > 1]:
            summaries = self._summarize([outputs[row].text for row in long], manifest, rounds - 1, lambda count: None)
            for row, summary in zip(long, summaries, strict=True):
                reading = _joined([outputs[row], summary])
                writing = {name: getattr(summary, name) for name in ("text", "tokens", "reached_limit", "looped")}
                outputs[row] = replace(reading, read_in_parts=True, **writing)
        return outputs

    def _translate(self, texts: Sequence[str], manifest: Manifest, advance: ProgressCallback) -> list[Output]:
        """A model that has learnt from sentences drops some of a paragraph's, so each can be translated alone."""
        by_sentence, chunk = manifest.decoding.by_sentence, manifest.decoding.long_inputs == "chunk"
        layouts = [[sure_sentences(line) for line in text.splitlines()] if by_sentence else [[text]] for text in texts]
        split = [
            [
                [part for piece in line for part in (self._split(piece, manifest) if chunk else [piece])]
                for line in lines
            ]
            for lines in layouts
        ]
        groups = self._generate_groups([list(chain(*lines)) for lines in split], manifest, advance)
        outputs = []
        for source, layout, lines, group in zip(texts, layouts, split, groups, strict=True):
            parts = iter(group)
            text = "\n".join(_joined(list(islice(parts, len(line)))).text for line in lines).strip()
            lost = not by_sentence and _lacks_sentences(text, source)
            in_parts = len(group) > sum(map(len, layout))
            outputs.append(replace(_joined(group), text=text, read_in_parts=in_parts, lost_sentences=lost))
        return outputs

    def _split(self, text: str, manifest: Manifest) -> list[str]:
        room = self.vocabulary.room(manifest.source_limit)
        if len(self.vocabulary.encode([self.vocabulary.beginning(manifest.prompt(text), room)])[0]) <= room:
            return [text]
        room -= len(self.vocabulary.encode([manifest.prefix])[0])
        if manifest.task == "translate":  # leave the translation space to be longer than its source
            room = min(room, manifest.decoding.max_new_tokens // 2)
        return split_to_fit(text, self.vocabulary, max(room, 1))

    def _generate_groups(
        self, groups: list[list[str]], manifest: Manifest, advance: ProgressCallback
    ) -> list[list[Output]]:
        """An output for each part of each text. The parts of all texts share their batches."""
        outputs = [[Output()] * len(parts) for parts in groups]
        places = [(row, at) for row, parts in enumerate(groups) for at, part in enumerate(parts) if part.strip()]
        waiting = Counter(row for row, _ in places)
        advance(len(groups) - len(waiting))
        with ExitStack() as stack:
            bar = None
            if self.progress_bar and max(waiting.values(), default=0) > MANY_PARTS:
                bar = stack.enter_context(self.progress_bar("Reading long texts", len(places), "part"))
            for index, output in self._generate([groups[row][at] for row, at in places], manifest):
                row, at = places[index]
                outputs[row][at] = output
                waiting[row] -= 1
                advance(int(not waiting[row]))
                if bar is not None:
                    bar.update()
        return outputs

    def _generate(self, texts: list[str], manifest: Manifest) -> Iterator[tuple[int, Output]]:
        vocabulary, limit = self.vocabulary, manifest.source_limit
        room, unknown = vocabulary.room(limit), vocabulary.tokenizer.unk_token_id
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            read = [vocabulary.beginning(manifest.prompt(text), room) for text in texts[start : start + TEXTS_AT_ONCE]]
            sources = vocabulary.encode(read)
            for row, candidates in self.forward([vocabulary.frame(one, limit) for one in sources], manifest.decoding):
                ids = best_candidate(candidates, read[row], manifest.decoding, vocabulary.decode)
                written = manifest.restore_line_breaks(vocabulary.decode(ids))
                cut_off = len(ids) >= manifest.decoding.max_new_tokens
                text = without_loops(written, read[row], cut_off) if manifest.decoding.stop_loops else written
                output = Output(
                    text=text,
                    tokens=len(ids if text == written else vocabulary.encode([text], target=True)[0]),
                    reached_limit=cut_off,
                    source_was_cut=len(sources[row]) > room,
                    looped=text != written,
                    unknown_characters=vocabulary.unknown_characters(read[row])
                    if unknown in sources[row][:room]
                    else "",
                    wrote_unknown=unknown in ids,
                )
                yield start + row, output


def _joined(parts: list[Output]) -> Output:
    flags = ("reached_limit", "source_was_cut", "looped", "wrote_unknown")
    return Output(
        text=" ".join(part.text for part in parts if part.text),
        tokens=sum(part.tokens for part in parts),
        unknown_characters="".join(dict.fromkeys(chain(*(part.unknown_characters for part in parts)))),
        **{flag: any(getattr(part, flag) for part in parts) for flag in flags},
    )


def _lacks_sentences(translation: str, source: str) -> bool:
    return len(translation) < 0.7 * len(source) and len(split_sentences(translation)) < len(sure_sentences(source))
