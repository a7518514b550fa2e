"""The training data set and the order of its examples. Both depend only on the seed and the epoch."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from torch import Tensor
from torch.utils.data import Dataset, Sampler

from gistline_core.config import TrainSettings
from gistline_core.inference.families.family import Family
from gistline_core.inference.vocabulary import IGNORED, Vocabulary
from gistline_core.tasks.task import Example, Task
from gistline_core.training.objective import collate

FILLER = -1
"""The row number of an example without labels, which fills up an epoch's last batch and adds nothing to the loss."""
_WINDOWS_SORTED_TOGETHER = 50

Draw = tuple[int, int]
"""The index of an example: an epoch and a row number."""


class Examples(Dataset[Example]):
    """The tokenized examples of one split, indexed by epoch and row, since a task may vary them in each epoch."""

    def __init__(self, table: pa.Table, task: Task, vocabulary: Vocabulary, settings: TrainSettings) -> None:
        self.table = table
        self.task = task
        self.vocabulary = vocabulary
        self.settings = settings
        self.lengths = pc.list_value_length(table["input_ids"]).to_numpy()

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, draw: Draw) -> Example:
        epoch, row = draw
        if row == FILLER:
            return Example(self[epoch, 0].input_ids[:1], [IGNORED])
        stored = Example(**self.table.slice(row, 1).to_pylist()[0])
        random = np.random.default_rng([self.settings.seed, epoch, row])
        return self.task.present(stored, self.vocabulary, self.settings, random)


class WindowSampler(Sampler[Draw]):
    """Shuffles an epoch's rows into windows, a window being the rows of one optimizer step.

    Each step gets the same rows however its window is divided among processes and micro-batches.
    """

    def __init__(
        self, examples: Examples, window: int, by_length: bool, multiple: int, epoch: Callable[[], int]
    ) -> None:
        """`by_length` groups rows of similar length. Fillers bring the epoch's length to a multiple of `multiple`."""
        self.examples = examples
        self.window = window
        self.by_length = by_length
        self.epoch = epoch
        # Without fillers, accelerate would repeat rows to give each process its share.
        self.fillers = -len(examples) % multiple

    def __len__(self) -> int:
        return len(self.examples) + self.fillers

    def __iter__(self) -> Iterator[Draw]:
        epoch = self.epoch()
        random = np.random.default_rng([self.examples.settings.seed, epoch])
        rows = random.permutation(len(self.examples))

        if self.by_length:
            # Sort by length within each group of windows, then shuffle the windows. A partial window stays last.
            end = len(rows) - len(rows) % self.window
            group = np.arange(end) // (self.window * _WINDOWS_SORTED_TOGETHER)
            windows = rows[np.lexsort((self.examples.lengths[rows[:end]], group))].reshape(-1, self.window)
            rows[:end] = random.permutation(windows).ravel()

        return ((epoch, row) for row in rows.tolist() + [FILLER] * self.fillers)


def collate_examples(family: Family, examples: Sequence[Example]) -> dict[str, Tensor]:
    """The examples as one padded batch."""
    return collate(family, [example.input_ids for example in examples], [example.labels for example in examples])
