from enum import StrEnum

from pydantic import Field

from gistline_core.config.section import Section


class T5Model(StrEnum):
    """The T5 sizes that `--model` takes by name."""

    SMALL = "small"
    BASE = "base"
    LARGE = "large"

    @property
    def hub_id(self) -> str:
        return f"google-t5/t5-{self.value}"


class ModelSettings(Section):
    """Which model to start from, and how text is presented to it."""

    name: str = Field(default=T5Model.SMALL.value, min_length=1)
    revision: str | None = None
    local_files_only: bool = False
    random_init: bool = False
    dropout: float | None = Field(default=None, ge=0, lt=1)
    prefix: str | None = None
    languages: tuple[str, str] | None = None
    keep_line_breaks: bool = False
    max_source_length: int | None = Field(default=512, ge=8)
    max_target_length: int | None = Field(default=128, ge=2)
    """None, for either: as the training rows need."""
    all_references: bool = False
    max_unknown_share: float = Field(default=0.05, ge=0, le=1)
