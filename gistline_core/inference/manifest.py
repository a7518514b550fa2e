"""`gistline.json`: what a model folder needs, beyond its weights, to be run as it was scored."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from .records import Inputs

MANIFEST_FILE = "gistline.json"
GENERATION_FILE = "generation_config.json"
REQUEST_PARAMETERS = {
    "num_beams": "long",
    "max_new_tokens": "long",
    "no_repeat_ngram_size": "long",
    "length_penalty": "double",
    "long_inputs": "string",
}
"""The decoding that one request may set, with its types in MLflow."""
_TOKEN_KEYS = [*(f"{kind}_token_id" for kind in ("bos", "eos", "pad", "decoder_start", "forced_bos")), "bad_words_ids"]


class Decoding(BaseModel):
    """How text is generated. Stored with the model."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    num_beams: int = Field(default=1, ge=1)
    max_new_tokens: int = Field(default=128, ge=1)
    no_repeat_ngram_size: int = Field(default=0, ge=0)
    length_penalty: float = 1.0
    quantization: Literal["none", "int8", "bf16"] = "none"
    long_inputs: Literal["truncate", "chunk"] = "chunk"
    max_source_length: int | None = Field(default=None, ge=8)
    min_new_tokens: int = Field(default=0, ge=0)
    repetition_penalty: float = Field(default=1.0, gt=0)
    stop_loops: bool = True
    by_sentence: bool = False
    mbr_samples: int = Field(default=0, ge=0, le=64)
    prefer_supported: bool = False

    @property
    def min_length(self) -> int:
        return min(self.min_new_tokens, self.max_new_tokens)


def generation_config(stored: dict[str, Any], decoding: Decoding | None = None) -> dict[str, Any]:
    """`decoding` in transformers' terms. Of a checkpoint's own settings, only its special tokens are kept."""
    config = {key: stored[key] for key in _TOKEN_KEYS if stored.get(key) is not None}
    if decoding:
        config |= decoding.model_dump(include={"num_beams", "max_new_tokens", "no_repeat_ngram_size"})
        if decoding.min_length:
            config["min_new_tokens"] = decoding.min_length
        if decoding.repetition_penalty != 1:
            config["repetition_penalty"] = decoding.repetition_penalty
        if decoding.num_beams > 1:  # CTranslate2 always stops early
            config |= {"early_stopping": True, "length_penalty": decoding.length_penalty}
    return config


class Affixes(BaseModel):
    """The tokens around a text."""

    opening: list[str] = []
    closing: list[str] = []


class PromptTemplate(BaseModel):
    """A chat template, or language tokens: what a model needs beyond its tokenizer's own special tokens."""

    source: Affixes
    target: Affixes


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: Literal[2] = 2
    """Only today's. gistline upgrades an older manifest before it is parsed, and a bundle meets none."""
    task: str
    prefix: str
    max_source_length: int
    max_target_length: int
    decoding: Decoding = Decoding()
    base_model: str
    base_revision: str
    data_fingerprint: str | None = None
    inputs: Inputs | None = None
    """The columns that it was trained on."""
    line_break: str | None = None
    """What the model writes for one, where its vocabulary has none."""
    all_references: bool = False
    """Whether it learnt from each of a row's references, and not the first alone."""
    prompt_template: PromptTemplate | None = None
    preprocess: str | None = None
    """The name of the function that its texts went through. Only a reminder: it is never loaded from here."""

    @property
    def source_limit(self) -> int:
        return self.decoding.max_source_length or self.max_source_length

    def prompt(self, source: str) -> str:
        """A source that has the prefix already does not get it twice."""
        return source if source.startswith(self.prefix) else self.prefix + source

    def mark_line_breaks(self, target: str) -> str:
        return f" {self.line_break} ".join(target.strip().splitlines()) if self.line_break else target

    def restore_line_breaks(self, output: str) -> str:
        return "\n".join(map(str.strip, output.split(self.line_break))).strip() if self.line_break else output

    def with_decoding(self, **changes: Any) -> Self:
        return self.model_copy(update={"decoding": Decoding(**self.decoding.model_dump() | changes)})

    def write(self, folder: Path) -> None:
        """Writes it into a model's folder."""
        (folder / MANIFEST_FILE).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")
