from pydantic import Field, PositiveInt

from gistline_core.config.section import Section

SPLITS = ("train", "validation", "test")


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

    validation_share: float = Field(default=0.1, gt=0, lt=0.5)
    """The share of the training data that is held out when no validation split is given."""
    test_share: float = Field(default=0.1, gt=0, lt=0.5)
    separator: str | None = Field(default=None, pattern=r'^([^"\r\n]|tab)$')
    """One character, or `tab`. Unset: detected."""
    quoted: bool | None = None
    """Whether double quotes wrap cells (true) or belong to the text (false). Unset: detected."""
    columns: list[str] | None = Field(default=None, min_length=1)
    """Names for the columns of a table that has no header row."""
    printed_lists: bool | None = None
    """Whether a cell such as `['a', 'b']` is a list. Unset: it is text, with a warning."""
    sheet: str | None = None
    hub_config: str | None = None
    hub_revision: str | None = None

    @property
    def targets(self) -> list[str]:
        return [self.target] if isinstance(self.target, str) else self.target or []
