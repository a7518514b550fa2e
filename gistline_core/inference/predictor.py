"""What every loaded model offers, whatever its task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from . import log
from .errors import InputError, excerpt
from .families.family import Family
from .manifest import Decoding, Manifest
from .outputs import Output, warnings_with_rows
from .records import Inputs, plain_name, records_of
from .reranking import Judging

ProgressCallback = Callable[[int], object]
Forward = Callable[[list[list[int]], Decoding], Iterator[tuple[int, Any]]]


class Predictor(ABC):
    """A loaded model that turns texts into outputs."""

    method: dict[str, str]
    """The engine, device and precision that are really in use, and any judges as `reranked_by` and `guarded_by`."""
    forward: Forward
    """Runs the model on token sequences, and yields each one's index and result. A server puts its queue here."""
    judge: Judging | None = None
    """The judge of the guard, of reranking, or of both. A server puts its queue here."""
    second_judge: Judging | None = None
    """The judge that reranks, only where the guard has another."""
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
        outputs = self.run(self.sources_of(inputs), **decoding)
        for warning in warnings_with_rows(outputs, self.manifest):
            log.warning(warning)
        return [output.answer for output in outputs]

    def sources_of(self, inputs: Any) -> list[str]:
        """The source text for each of the texts or records."""
        return [self.source_of(record) for record in records_of(inputs)]

    def source_of(self, given: Any) -> str:
        """The source text for one input: a string less the LLM's prompt, or a record's columns as in training."""
        if isinstance(given, str):
            prompt = self.manifest.llm_prompt
            return prompt.taken_off(given) if prompt else given
        if not isinstance(given, Mapping):
            raise InputError(f"Give a list of strings or of records, and not {excerpt(given)}.")

        inputs = self._inputs_for(given)
        try:
            return inputs.source(given)
        except ValueError as error:
            raise InputError(f"A record's {error}.") from error

    def _inputs_for(self, record: Mapping[str, Any]) -> Inputs:
        """The columns to read of a record: those of training, or else its only one if the model reads only one."""
        trained_on = self.manifest.inputs
        present = {_outer_name(str(key)) for key in record}
        if trained_on and all(_outer_name(column) in present for column in trained_on.columns):
            return trained_on
        if len(record) == 1 and not (trained_on and trained_on.is_composed):
            return Inputs(columns=list(record))

        needs = f"the columns {', '.join(trained_on.columns)}" if trained_on else "one column of texts"
        raise InputError(f"This model reads {needs}, and a record has {excerpt(list(record), 200)}.")


def _outer_name(column: str) -> str:
    """The part of a column's name before its first dot, normalised by `plain_name`."""
    return plain_name(column.partition(".")[0])
