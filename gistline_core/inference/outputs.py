"""A model's outputs, and counts of the problems in them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Self

from pydantic import BaseModel, Field

from .manifest import Manifest

_NAMED_CHARACTERS = 30


@dataclass(frozen=True)
class Output:
    """The text that a model wrote for one source, with flags for what went wrong."""

    text: str = ""
    tokens: int = 0
    """The length of the text in tokens, or for a masked language model the number of masks filled."""
    reached_limit: bool = False
    """Generation stopped at `max_new_tokens`."""
    source_was_cut: bool = False
    read_in_parts: bool = False
    looped: bool = False
    """Repeats were taken out of the text."""
    unknown_characters: str = ""
    """The characters of the source that the vocabulary lacks."""
    wrote_unknown: bool = False
    """The model wrote its unknown token, which the text leaves out."""
    lost_sentences: bool = False
    """The translation seems to leave sentences out."""
    wrote_nothing: bool = False
    """The text is empty, and its source was not."""


class OutputProblems(BaseModel):
    """Counts of what went wrong in any number of outputs, such as cut sources and loops."""

    total: int = 0
    """The number of outputs."""
    counts: Counter[str] = Field(default_factory=Counter)
    """For each field of `Output`, how many outputs have it set."""
    characters: Counter[str] = Field(default_factory=Counter)
    """For each character that the vocabulary lacks, how many sources have it."""
    source_limit: int = 0
    truncates: bool = False
    """Whether long sources are cut, and not read in parts."""

    @classmethod
    def of(cls, outputs: Iterable[Output], manifest: Manifest) -> Self:
        """The problems of these outputs, which a model with this manifest wrote."""
        problems = cls(source_limit=manifest.source_limit, truncates=manifest.decoding.long_inputs == "truncate")
        problems.add(outputs)
        return problems

    def add(self, outputs: Iterable[Output]) -> None:
        """Adds these outputs to the counts."""
        for output in outputs:
            self.total += 1
            self.counts.update(name for name, value in vars(output).items() if value)
            self.characters.update(output.unknown_characters)

    def warnings(self, quote: bool = True) -> list[str]:
        """A sentence for each kind of problem that occurred. Without `quote`, none shows a character of the texts."""
        cut = f"sources were cut to {self.source_limit:,} tokens."
        if self.truncates:
            cut += " To read them whole, set generate.long_inputs=chunk."

        unknown = "sources have characters that the model does not know, and loses"
        if quote and self.characters:
            unknown += f": {spelled_out(character for character, _ in self.characters.most_common())}"
        else:
            unknown += "."

        texts = {
            "wrote_nothing": "outputs are empty, though their sources are not. The model may need more training.",
            "source_was_cut": cut,
            "unknown_characters": unknown,
            "wrote_unknown": "outputs lack a character, where the model wrote its unknown token.",
            "lost_sentences": "translations seem to leave sentences out. Set generate.by_sentence=true.",
            "looped": "outputs looped, and their repeats were taken out (generate.stop_loops).",
        }
        return [f"{self.counts[name]:,} of {self.total:,} {text}" for name, text in texts.items() if self.counts[name]]


def spelled_out(characters: Iterable[str]) -> str:
    """The first 30 characters, separated by spaces, for a message. Unprintable ones appear as escapes."""
    named = islice(characters, _NAMED_CHARACTERS)
    return " ".join(character if character.isprintable() else ascii(character) for character in named)
