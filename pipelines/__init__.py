"""The pipelines, which say only which step feeds which. `GRAPHS` holds each one's function, by its name."""

from collections.abc import Callable

from gistline_core.tasks import TASKS
from pipelines.fine_tune import fine_tune
from pipelines.use_model import evaluate, monitor, predict

GRAPHS: dict[str, Callable[..., None]] = {"evaluate": evaluate, "predict": predict, "monitor": monitor}
GRAPHS |= dict.fromkeys(TASKS, fine_tune)
