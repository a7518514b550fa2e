"""The settings that say where the rows are and how to read them."""

from typing import Self

from pydantic import (
    Field,
    PositiveInt,
    field_validator,
    model_validator,
)

from gistline_core.config.section import Section
from gistline_core.inference.llm_prompt import PLACEHOLDER, LlmPrompt
from gistline_core.inference.preprocessing import OFF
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
    prompt: str | None = None
    """What an application writes around each text for its LLM, with `{text}` in the text's place, or `off`.

    Unset: it is found in logs and chat records, and a model uses the one that it was trained with.
    """
    target: str | list[str] | None = None
    preprocess: str | None = None
    """`FILE.py:FUNCTION`, from a text to a text. `off` uses a model that was trained with one without it."""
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
    """Whether a cell such as `['a', 'b']` is a list. Unset: it is where most cells of its column are such."""
    sheet: str | None = None
    field: str | None = None
    """The key of a JSON document that holds the records. A dot reaches into an inner object."""
    hub_config: str | None = None
    hub_revision: str | None = None

    @field_validator("preprocess", "prompt", mode="before")
    @classmethod
    def _off_in_any_spelling(cls, value: object) -> object:
        """`off` for `false`, `none` or `off` in any case. None only means that nothing was said, so it stays."""
        is_off = value is not None and str(value).lower() in ("false", "none", OFF)
        return OFF if is_off else value

    @field_validator("prompt")
    @classmethod
    def _prompt_places_the_text(cls, prompt: str | None) -> str | None:
        """Refuses a prompt that does not say where the text stands."""
        if prompt not in (None, OFF) and str(prompt).count(PLACEHOLDER) != 1:
            raise ValueError(f'write {PLACEHOLDER} once, where the text stands, as in "Summarize: {PLACEHOLDER}"')
        return prompt

    @model_validator(mode="after")
    def _template_fits(self) -> Self:
        """Refuses a template that leaves out a column of `source`."""
        if self.template is not None and not set(template_columns(self.template)) >= set(listed(self.source)):
            raise ValueError("data.template must use every column of data.source")
        return self

    @property
    def sources(self) -> list[str]:
        """The names of the source columns, from the template or else from `source`. Empty if none are named."""
        return template_columns(self.template) if self.template else listed(self.source)

    @property
    def targets(self) -> list[str]:
        """The names of the target columns. Empty if none are named."""
        return listed(self.target)

    @property
    def prompt_is_off(self) -> bool:
        """Whether sources are to keep any prompt that they have."""
        return self.prompt == OFF

    def llm_prompt(self, otherwise: LlmPrompt | None = None) -> LlmPrompt | None:
        """The prompt that `prompt` gives, None if that is `off`, and `otherwise` if it is unset."""
        if self.prompt is None:
            return otherwise
        return None if self.prompt_is_off else LlmPrompt.from_template(self.prompt)

    def files_of(self, key: str) -> list[str]:
        """The paths that the setting named `key`, such as `train`, gives. Empty if it is unset."""
        return listed(getattr(self, key))

    def reading(self, inputs: Inputs | None, prompt: LlmPrompt | None = None) -> Self:
        """These settings with a model's own source columns, template and prompt, where they name none themselves.

        A single column that the model reads as it is needs no naming.
        """
        update: dict[str, object] = {}
        if not self.sources and inputs and inputs.is_composed:
            update = {"source": inputs.columns, "template": inputs.template}
        if self.prompt is None and prompt and prompt.surrounds_text:
            update["prompt"] = prompt.around(PLACEHOLDER)
        elif self.prompt is None and inputs and inputs.columns == ["user"]:  # It has learnt from whole chat turns.
            update["prompt"] = OFF
        return self.model_copy(update=update)


def listed(names: str | list[str] | None) -> list[str]:
    """A setting that takes one name or several, as a list. None and the empty text give an empty list."""
    if not names:
        return []
    return [names] if isinstance(names, str) else list(names)
