"""A model's outputs, each with its own warnings, and counts of those warnings."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, Field

from .manifest import Manifest

_NAMED_CHARACTERS = 30
_NAMED_ROWS = 20


class _Wording(NamedTuple):
    """How a problem is put into words. Neither form quotes a text."""

    of_one: str
    """The warning on a single output."""
    of_many: str
    """What follows a count such as "3 of 200"."""


_PROBLEMS = {
    "withheld": _Wording(
        "The answer is withheld, since its confidence is below the guard's threshold.",
        "answers are withheld, since their confidence is below the guard's threshold",
    ),
    "unchecked": _Wording(
        "The guard's judge reads only English, so the summary was not checked, and its confidence is 0.",
        "summaries have the confidence 0, since the guard's judge reads only English. "
        "Set score.judge to a judge that reads their language",
    ),
    "unreadable": _Wording(
        "The model cannot read the script of this text, so there is no output.",
        "sources got no output, because they are in a script that the model cannot read",
    ),
    "wrote_nothing": _Wording(
        "The model wrote nothing for this text.",
        "outputs are empty, though their sources are not. The model may need more training",
    ),
    "too_short": _Wording(
        "The text is too short to summarise, so it is returned as it is.",
        "sources are too short to summarise, and are returned as they are",
    ),
    "source_was_cut": _Wording("Only the beginning of the text was read.", "sources were cut"),
    "reached_limit": _Wording(
        "The output reached its length limit, so it may be incomplete.",
        "outputs reached their length limit (generate.max_new_tokens), and may be incomplete",
    ),
    "unknown_characters": _Wording(
        "The text has characters that the model could not read.",
        "sources have characters that the model does not know, and loses",
    ),
    "wrote_unknown": _Wording(
        "A character in the output may be missing or wrong.", "outputs have a character that may be missing or wrong"
    ),
    "lost_sentences": _Wording(
        "The translation seems to leave part of the text out.", "translations seem to leave part of their text out"
    ),
    "lost_literals": _Wording(
        "The translation lacks a placeholder, address, number or symbol of the text.",
        "translations lack a placeholder, address, number or symbol of their text",
    ),
    "looped": _Wording(
        "The model repeated itself, and the repeats were taken out.",
        "outputs repeated themselves, and the repeats were taken out (generate.stop_loops)",
    ),
}
"""The wording for each field of `Output` that a reader should be warned of."""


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
    """The characters of the source that the model could not read, even through a stand-in."""
    unreadable: bool = False
    """The source is in a script that the vocabulary lacks, so the model was not run."""
    wrote_unknown: bool = False
    """The model wrote its unknown token, or a stand-in that stands for nothing."""
    lost_sentences: bool = False
    """The translation seems to leave part of its source out."""
    lost_literals: bool = False
    """The translation lacks something that it should have copied, such as a placeholder."""
    too_short: bool = False
    """The text is the source itself, which is too short to summarise."""
    wrote_nothing: bool = False
    """The model wrote an empty text for a source that was not empty."""
    unchecked: bool = False
    """The guard's judge cannot read the language of the source or of the summary."""
    withheld: bool = False
    """The confidence is below the guard's threshold. The text is then empty, except from `run_with_drafts`."""
    # The last digits of these two vary with the batch, so they do not make two outputs unequal.
    confidence: float | None = field(default=None, compare=False)
    """How far the text can be trusted, from 0 to 100. Every output that a predictor returns has one."""
    probability: float | None = field(default=None, compare=False)
    """The geometric mean of the probabilities that the model gave its tokens. None if the model wrote none."""

    @property
    def warnings(self) -> list[str]:
        """A sentence for each thing that a reader of this output should know. Empty if nothing went wrong."""
        return [wording.of_one for name, wording in _PROBLEMS.items() if getattr(self, name)]

    @property
    def answer(self) -> str | None:
        """The text, or None if it is withheld. It is for results that have no `withheld` field beside the text."""
        return None if self.withheld else self.text

    def for_reader(self) -> "Output":
        """The output as a client may see it. If it is withheld, its text is gone, with all that describes the text."""
        if not self.withheld:
            return self
        return Output(
            withheld=True,
            confidence=self.confidence,
            probability=self.probability,
            unchecked=self.unchecked,
            unreadable=self.unreadable,
            wrote_nothing=self.wrote_nothing,
            source_was_cut=self.source_was_cut,
            read_in_parts=self.read_in_parts,
            unknown_characters=self.unknown_characters,
        )

    def as_record(self) -> dict[str, Any]:
        """The fields that `predict --json` and plain MLflow give."""
        return {"text": self.text, "warnings": self.warnings, "confidence": self.confidence, "withheld": self.withheld}


def joined(text: str, parts: Sequence[Output]) -> Output:
    """The output with this text, which was put together from these parts: it has their tokens and their problems."""
    flags = {name: any(getattr(part, name) for part in parts) for name in _PROBLEMS}
    unknown_characters = "".join(dict.fromkeys("".join(part.unknown_characters for part in parts)))
    return Output(
        text=text,
        tokens=sum(part.tokens for part in parts),
        read_in_parts=any(part.read_in_parts for part in parts),
        probability=_mean_probability(parts),
        **flags | {"unknown_characters": unknown_characters},  # type: ignore[arg-type]
    )


def _mean_probability(parts: Sequence[Output]) -> float | None:
    """The geometric mean over the tokens of all the parts, with an end token for each. None if none has any."""
    written = [(part.probability, part.tokens + 1) for part in parts if part.probability is not None]
    total = sum(tokens for _, tokens in written)
    return math.prod(probability ** (tokens / total) for probability, tokens in written) if written else None


class OutputProblems(BaseModel):
    """Counts of what went wrong in any number of outputs, such as cut sources and loops."""

    total: int = 0
    """The number of outputs."""
    counts: Counter[str] = Field(default_factory=Counter)
    """For each field of `Output`, how many outputs have it set."""
    characters: Counter[str] = Field(default_factory=Counter)
    """For each character that the model could not read, how many sources have it."""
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
        endings = {"source_was_cut": f" to {self.source_limit:,} tokens."}
        if self.truncates:
            endings["source_was_cut"] += " To read them whole, set generate.long_inputs=chunk."
        if quote and self.characters:
            named = spelled_out(character for character, _ in self.characters.most_common())
            endings["unknown_characters"] = f": {named}"

        return [
            f"{self.counts[name]:,} of {self.total:,} {wording.of_many}{endings.get(name, '.')}"
            for name, wording in _PROBLEMS.items()
            if self.counts[name]
        ]


def warnings_with_rows(outputs: Sequence[Output], manifest: Manifest) -> Iterator[str]:
    """A warning for each kind of problem among the outputs, with the first rows that have it."""
    problems = OutputProblems.of(outputs, manifest)
    for name in _PROBLEMS:
        indices = [str(index) for index, output in enumerate(outputs) if getattr(output, name)]
        if len(indices) > _NAMED_ROWS:
            indices[_NAMED_ROWS:] = ["…"]
        for warning in problems.model_copy(update={"counts": Counter({name: problems.counts[name]})}).warnings():
            yield f"{warning} (Rows, counted from 0: {', '.join(indices)})"


def spelled_out(characters: Iterable[str]) -> str:
    """The first 30 characters, separated by spaces, for a message. Unprintable ones appear as escapes."""
    named = islice(characters, _NAMED_CHARACTERS)
    return " ".join(character if character.isprintable() else ascii(character) for character in named)
