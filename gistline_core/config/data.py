from typing import Self

from pydantic import Field, PositiveInt, model_validator

from gistline_core.config.section import Section
from gistline_core.inference.records import Inputs, template_columns

SPLITS = ("train", "validation", "test")


class DataSettings(Section):
    """Where the rows are and how to read them."""

    path: str | None = None
    """A file, a folder, a remote path or `hf:ID`. Unset, with no split files: the built-in sample."""
    train: str | list[str] | None = None
    validation: str | list[str] | None = None
    test: str | list[str] | None = None
    corrections: str | None = None
    source: str | list[str] | None = None
    template: str | None = None
    target: str | list[str] | None = None
    preprocess: str | None = None
    """`FILE.py:FUNCTION`, from a text to a text."""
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
    field: str | None = None
    """The key of a JSON document that holds the records."""
    hub_config: str | None = None
    hub_revision: str | None = None

    @model_validator(mode="after")
    def _template_fits(self) -> Self:
        if self.template is not None and not set(template_columns(self.template)) >= set(listed(self.source)):
            raise ValueError("data.template must use every column of data.source")
        return self

    @property
    def sources(self) -> list[str]:
        return template_columns(self.template) if self.template else listed(self.source)

    @property
    def targets(self) -> list[str]:
        return listed(self.target)

    def files_of(self, key: str) -> list[str]:
        return listed(getattr(self, key))

    def reading(self, inputs: Inputs | None) -> Self:
        """With a model's own columns, where it needs several and none are named."""
        if self.sources or not (inputs and inputs.is_composed):
            return self
        return self.model_copy(update={"source": inputs.columns, "template": inputs.template})


def listed(names: str | list[str] | None) -> list[str]:
    return [names] if names and isinstance(names, str) else list(names or [])
