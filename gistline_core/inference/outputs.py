"""A model's answers, and what it could not read or write on the way."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Self

from .manifest import Manifest

_NAMED_CHARACTERS = 30


@dataclass(frozen=True)
class Output:
    text: str = ""
    tokens: int = 0
    reached_limit: bool = False
    source_was_cut: bool = False
    read_in_parts: bool = False
    looped: bool = False
    """Repeats were taken out of the text."""
    unknown_characters: str = ""
    """Those of the source that the vocabulary lacks."""
    wrote_unknown: bool = False
    lost_sentences: bool = False
    wrote_nothing: bool = False
    """The text is empty, and its source was not."""


@dataclass
class Losses:
    """Counts over any number of outputs."""

    total: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    characters: Counter[str] = field(default_factory=Counter)

    def add(self, outputs: Iterable[Output]) -> Self:
        for output in outputs:
            self.total += 1
            self.counts.update(name for name, value in vars(output).items() if value)
            self.characters.update(output.unknown_characters)
        return self

    def warnings(self, manifest: Manifest) -> list[str]:
        advice = " To read them whole, set generate.long_inputs=chunk." * (manifest.decoding.long_inputs == "truncate")
        characters = spelled_out(character for character, _ in self.characters.most_common())
        loses = f": {characters}" if characters else "."
        texts = {
            "wrote_nothing": "outputs are empty, though their sources are not. The model may need more training.",
            "source_was_cut": f"sources were cut to {manifest.source_limit:,} tokens.{advice}",
            "unknown_characters": f"sources have characters that the model does not know, and loses{loses}",
            "wrote_unknown": "outputs lack a character, where the model wrote its unknown token.",
            "lost_sentences": "translations seem to leave sentences out. Set generate.by_sentence=true.",
            "looped": "outputs looped, and their repeats were taken out (generate.stop_loops).",
        }
        return [f"{self.counts[name]:,} of {self.total:,} {text}" for name, text in texts.items() if self.counts[name]]


def spelled_out(characters: Iterable[str]) -> str:
    return " ".join(one if one.isprintable() else ascii(one) for one in islice(characters, _NAMED_CHARACTERS))
