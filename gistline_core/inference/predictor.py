"""What every loaded model offers, whatever its task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from . import log
from .errors import InputError, excerpt
from .families.family import Family
from .manifest import Decoding, Manifest
from .outputs import Output, OutputProblems
from .records import Inputs, plain_name, records_of

ProgressCallback = Callable[[int], object]
Forward = Callable[[list[list[int]], Decoding], Iterator[tuple[int, Any]]]


class Predictor(ABC):
    method: dict[str, str]
    """The engine, device and precision that it really uses."""
    forward: Forward
    """The model itself: from token sequences to each one's number and result. A server puts its queue here."""
    progress_bar: Callable[[str, int, str], Any] | None = None
    """Makes a tqdm bar from a title, a total and a unit, for a text that is read in many parts."""

    def __init__(self, family: Family, manifest: Manifest) -> None:
        family.check_lengths(manifest)
        self.family, self.manifest, self.vocabulary = family, manifest, family.vocabulary()

    @abstractmethod
    def run(self, texts: Sequence[str], advance: ProgressCallback | None = None, **decoding: Any) -> list[Output]:
        """One output for each text, in order. `advance` is told of finished texts."""

    def predict(self, inputs: Any, **decoding: Any) -> list[str]:
        outputs = self.run([self.source_of(one) for one in records_of(inputs)], **decoding)
        for warning in OutputProblems.of(outputs, self.manifest).warnings():
            log.warning(warning)
        return [output.text for output in outputs]

    def source_of(self, given: Any) -> str:
        """A text as it is; a record as in training."""
        if isinstance(given, str):
            return given
        if not isinstance(given, Mapping):
            raise InputError(f"Give a list of strings or of records, and not {excerpt(given)}.")
        inputs, names = self.manifest.inputs, {plain_name(str(key).partition(".")[0]) for key in given}
        missing = [name for name in inputs.columns if plain_name(name.partition(".")[0]) not in names] if inputs else []
        if len(given) == 1 and not (inputs and inputs.is_composed) and (missing or not inputs):
            inputs = Inputs(columns=list(given))
        elif not inputs or missing:
            needs = f"the columns {', '.join(inputs.columns)}" if inputs else "one column of texts"
            raise InputError(f"This model reads {needs}, and a record has {excerpt(list(given), 200)}.")
        try:
            return inputs.source(given)
        except ValueError as error:
            raise InputError(f"A record's {error}.") from error
