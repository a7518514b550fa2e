"""How long to train, where the settings leave that to the data."""

from gistline_core.config import TrainSettings
from gistline_core.data.rows import Splits
from gistline_core.messages import log

_FEWEST, _MOST = 3, 6
_ENOUGH_EXAMPLES = 7500
_ROWS_TO_FIND_THE_BEST = 50


def with_epochs(settings: TrainSettings, splits: Splits) -> TrainSettings:
    """Some small data gains much from more epochs and other overfits, so they need a validation that can tell."""
    if settings.num_train_epochs is not None:
        return settings
    epochs, rows = _FEWEST, len(splits["train"])
    keeps_best = settings.load_best_model_at_end and len(splits["validation"]) >= _ROWS_TO_FIND_THE_BEST
    if keeps_best and not settings.max_steps and _ENOUGH_EXAMPLES // rows > _FEWEST:
        epochs = min(_ENOUGH_EXAMPLES // rows, _MOST)
        log.info(f"Epochs: {epochs}, since {rows:,} training rows are few. The best in validation is kept.")
    return settings.model_copy(update={"num_train_epochs": float(epochs)})
