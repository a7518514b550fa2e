"""The private parts of transformers' `Trainer` that gistline relies on, behind public names."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import transformers
from torch.utils.data import Sampler


class OpenTrainer(transformers.Trainer, ABC):
    """A transformers `Trainer` whose private hooks call public methods, which a subclass implements."""

    def __init__(self, args: transformers.TrainingArguments, **parts: Any) -> None:
        args._n_gpu = min(args.n_gpu, 1)  # one GPU a process, never DataParallel
        super().__init__(args=args, **parts)

    @abstractmethod
    def sampler(self) -> Sampler[Any]:
        """The sampler that orders the training examples."""

    @abstractmethod
    def load_weights(self, checkpoint: Path) -> None:
        """Loads a checkpoint's weights into the model."""

    @abstractmethod
    def save_checkpoint(self) -> None:
        """Saves a checkpoint of the current step."""

    @abstractmethod
    def load_optimizer(self, checkpoint: Path) -> None:
        """Loads a checkpoint's state into the optimizer and the learning rate scheduler."""

    def save_generators(self, folder: Path) -> None:
        """Writes the state of this process's random number generators to a file in `folder`."""
        self._save_rng_state(str(folder))

    def leave_unwrapped(self) -> None:
        """Marks the model as distributed already, so that accelerate does not wrap it in DDP."""
        self.model._is_accelerate_prepared = True  # type: ignore[union-attr]

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        if checkpoint:
            self.load_optimizer(Path(checkpoint))

    def _get_train_sampler(self, train_dataset: Any = None) -> Sampler[Any]:
        return self.sampler()

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        self.load_weights(Path(resume_from_checkpoint))

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        self.save_checkpoint()
