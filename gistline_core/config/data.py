from pydantic import PositiveInt

from gistline_core.config.section import Section


class DataSettings(Section):
    """Where the rows are and how to read them."""

    path: str | None = None
    """A file, a folder, a remote path or `hf:ID`. Unset, with no split files: the built-in sample."""
    train: str | None = None
    validation: str | None = None
    test: str | None = None
    source: str | None = None
    target: str | list[str] | None = None
    encoding: str | None = None
    max_train_rows: PositiveInt | None = None
    max_eval_rows: PositiveInt | None = None
