"""What every loaded model offers, whatever its task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from numbers import Number
from typing import Any

from . import log
from .errors import InputError, excerpt
from .families.family import Family
from .manifest import Decoding, Manifest
from .outputs import Output, warnings_with_rows
from .records import Inputs, cell_at, plain_name, records_of
from .reranking import Judging

ProgressCallback = Callable[[int], object]
Forward = Callable[[list[list[int]], Decoding], Iterator[tuple[int, Any]]]


class Predictor(ABC):
    """A loaded model that turns texts into outputs."""

    method: dict[str, str]
    """The engine, device and precision that are really in use, and any judges as `reranked_by` and `guarded_by`."""
    forward: Forward
    """Runs the model on token sequences, and yields each one's index and result. A server puts its queue here."""
    rerank_judge: Judging | None = None
    """The judge that chooses among candidates, if the model reranks. A server puts its queue here."""
    guard_judge: Judging | None = None
    """The judge that gives each output its confidence, if the guard has one. A server puts its queue here."""
    progress_bar: Callable[[str, int, str], Any] | None = None
    """Makes a tqdm bar from a title, a total and a unit, for a text that is read in many parts."""

    def __init__(self, family: Family, manifest: Manifest) -> None:
        family.check_lengths(manifest)
        self.family = family
        self.manifest = manifest
        self.vocabulary = family.vocabulary()

    def run(self, texts: Sequence[str], advance: ProgressCallback | None = None, **decoding: Any) -> list[Output]:
        """One output for each text, in order. One that the guard withholds has no text.

        `advance` is called with the number of texts just finished. `decoding` overrides the manifest's settings.
        """
        return [output.for_reader() for output in self.run_with_drafts(texts, advance, **decoding)]

    @abstractmethod
    def run_with_drafts(
        self, texts: Sequence[str], advance: ProgressCallback | None = None, **decoding: Any
    ) -> list[Output]:
        """Like `run`, but a withheld output keeps its text. That is for measuring a model, and never for a client."""

    def predict(self, inputs: Any, **decoding: Any) -> list[str | None]:
        """The output text for each of the texts or records, or None where it is withheld. Problems are logged."""
        return self.answers_to(self.sources_of(inputs), **decoding)

    def answers_to(self, sources: Sequence[str], **decoding: Any) -> list[str | None]:
        """Like `predict`, for sources from which the LLM's prompt has been taken off already."""
        outputs = self.run(sources, **decoding)
        for warning in warnings_with_rows(outputs, self.manifest):
            log.warning(warning)
        return [output.answer for output in outputs]

    def sources_of(self, inputs: Any) -> list[str]:
        """The source text for each of the texts or records."""
        records = list(records_of(inputs))
        sources = [self.source_of(record) for record in records]
        self._check_lone_columns(records, sources)
        return sources

    def _check_lone_columns(self, records: Sequence[Any], sources: Sequence[str]) -> None:
        """Raises InputError if a lone column stood in for the model's own, and no record has a letter in it."""
        columns: dict[str, list[str]] = {}
        for record, source in zip(records, sources, strict=True):
            if isinstance(record, Mapping) and len(record) == 1:
                columns.setdefault(str(*record), []).append(source)
        for column, texts in columns.items():
            check_stands_in(column, texts, self.manifest.inputs)

    def source_of(self, given: Any) -> str:
        """The source text for one input: a string, or a record's columns as in training, less the LLM's prompt."""
        source = given if isinstance(given, str) else self._record_text(given)
        prompt = self.manifest.llm_prompt
        return prompt.taken_off(source) if prompt else source

    def _record_text(self, record: Any) -> str:
        """The text of a record's columns. Raises InputError if it is no record, or holds no text."""
        if not isinstance(record, Mapping):
            raise InputError(f"Give a list of strings or of records, and not {excerpt(record)}.")

        inputs = self._inputs_for(record)
        try:
            text = inputs.source(record)
        except ValueError as error:
            raise InputError(f"A record's {error}.") from error
        if text.strip():
            check_holds_text(record, inputs, self.manifest.inputs)
        return text

    def _inputs_for(self, record: Mapping[str, Any]) -> Inputs:
        """The columns to read of a record: those of training, or else its only one if the model reads only one."""
        trained_on = self.manifest.inputs
        present = {_outer_name(str(key)) for key in record}
        if trained_on and all(_outer_name(column) in present for column in trained_on.columns):
            return trained_on
        if len(record) == 1 and not (trained_on and trained_on.is_composed):
            return Inputs(columns=list(record))
        raise InputError(f"This model reads {_needs(trained_on)}, and a record has {excerpt(list(record), 200)}.")


def check_holds_text(record: Mapping[str, Any], read: Inputs, trained_on: Inputs | None) -> None:
    """Raises InputError if the columns that were `read` hold only numbers. A template may make a text of those."""
    if read.template is None and all(_holds_only_numbers(cell_at(record, column)) for column in read.columns):
        raise _no_text(read.columns[0], trained_on)


def check_stands_in(column: str, texts: Iterable[str], trained_on: Inputs | None) -> None:
    """Raises InputError if a column is not the model's own, and has no letter, as one of ids has none."""
    own = trained_on.columns if trained_on else ["text"]
    has_letter = any(character.isalpha() for text in texts for character in text)
    if not has_letter and _outer_name(column) not in map(_outer_name, own):
        raise _no_text(column, trained_on)


def _no_text(column: str, trained_on: Inputs | None) -> InputError:
    """The error for a column that holds no text."""
    return InputError(f"This model reads {_needs(trained_on)}, and a record's {excerpt(column)} holds no text.")


def _needs(trained_on: Inputs | None) -> str:
    """The columns that a model reads, in words for a message."""
    if not trained_on:
        return "one column of texts"
    return f"the column{'s' if len(trained_on.columns) > 1 else ''} {', '.join(trained_on.columns)}"


def _holds_only_numbers(cell: Any) -> bool:
    """Whether a cell is a number or a truth value, or a list of nothing else."""
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    items = cell if isinstance(cell, list) else [cell]
    return all(isinstance(item, Number | None) for item in items)


def _outer_name(column: str) -> str:
    """The part of a column's name before its first dot, normalised by `plain_name`."""
    return plain_name(column.partition(".")[0])
