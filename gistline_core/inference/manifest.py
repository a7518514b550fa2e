"""`gistline.json`: what a model folder needs, beyond its weights, to be run as it was scored."""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator

from .errors import InputError
from .llm_prompt import LlmPrompt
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
DEFAULT_JUDGE = "google/flan-t5-large"
DEFAULT_RERANK_JUDGE = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"
"""It is of another family than the default model, whose errors flan-t5-large tends to believe."""
STOCK_JUDGES = (DEFAULT_JUDGE, DEFAULT_RERANK_JUDGE, "google/flan-t5-base")
"""The judges that are known to work, and to read only English."""
_REVISION = re.compile(r"@([0-9a-f]{32,40})$")  # a hub's commit, or the hash of a folder
_TOKEN_KEYS = [
    "bos_token_id",
    "eos_token_id",
    "pad_token_id",
    "decoder_start_token_id",
    "forced_bos_token_id",
    "bad_words_ids",
]


class Decoding(BaseModel):
    """How text is generated. Stored with the model."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    num_beams: int = Field(default=1, ge=1)
    max_new_tokens: int = Field(default=128, ge=1)
    no_repeat_ngram_size: int = Field(default=0, ge=0)
    length_penalty: float = Field(default=1.0, ge=-10, le=10)  # Beyond these, a beam's score overflows.
    quantization: Literal["none", "int8", "bf16"] = "none"
    long_inputs: Literal["truncate", "chunk"] = "chunk"
    max_source_length: int | None = Field(default=None, ge=8)
    min_new_tokens: int = Field(default=0, ge=0)
    repetition_penalty: float = Field(default=1.0, gt=0)
    stop_loops: bool = True
    by_sentence: bool = False
    mbr_samples: int = Field(default=0, ge=0, le=64)
    prefer_supported: bool = False
    rerank: int = Field(default=0, ge=0, le=64)
    """The most further candidates for a summary that the judge doubts. 0 turns reranking off."""
    rerank_judge: str = Field(default=DEFAULT_RERANK_JUDGE, min_length=1)
    """A hub id or a folder. Once the judge is pinned, `@` and its revision follow."""

    @field_validator("rerank_judge")
    @classmethod
    def _not_an_endpoint(cls, judge: str) -> str:
        """Refuses an address."""
        if "://" in judge:
            raise ValueError("give a hub id or a folder, since a stored model must not send its texts anywhere")
        return judge

    @property
    def judge_name(self) -> str:
        """The hub id or the folder in `rerank_judge`."""
        return _REVISION.sub("", self.rerank_judge)

    @property
    def judge_revision(self) -> str | None:
        """The revision in `rerank_judge`, or None if the judge is not pinned."""
        revision = _REVISION.search(self.rerank_judge)
        return revision[1] if revision else None

    @property
    def min_length(self) -> int:
        """The least number of tokens to generate: `min_new_tokens`, capped at `max_new_tokens`."""
        return min(self.min_new_tokens, self.max_new_tokens)


def generation_config(stored: dict[str, Any], decoding: Decoding | None = None) -> dict[str, Any]:
    """The settings for transformers' `GenerationConfig`: the special tokens of `stored`, plus `decoding` if given.

    `stored` is a checkpoint's own generation settings. All but its token ids are dropped.
    """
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
    """The tokens that go before a text, and those that go after it."""

    opening: list[str] = []
    closing: list[str] = []


class PromptTemplate(BaseModel):
    """The tokens around a source and a target, where the tokenizer's own special tokens are not enough.

    They come from a chat template, or name the languages of a translation.
    """

    source: Affixes
    target: Affixes


class Manifest(BaseModel):
    """How a model is run: its task, prefix, lengths, columns and decoding, and which model it was trained from."""

    model_config = ConfigDict(frozen=True)

    format_version: Literal[2] = 2
    """Always the current format. gistline upgrades an older manifest first, and a bundled copy never meets one."""
    task: str
    prefix: str
    max_source_length: int
    max_target_length: int
    decoding: Decoding = Decoding()
    base_model: str
    base_revision: str
    data_fingerprint: str | None = None
    inputs: Inputs | None = None
    """The columns that the model was trained on."""
    line_break: str | None = None
    """The mark that the model writes for a line break, if its vocabulary has no line break."""
    all_references: bool = False
    """Whether the model learnt from each of a row's references, and not the first alone."""
    shortest_source: int | None = None
    """The length in characters of the shortest source that the model was trained on. None if that is unknown."""
    prompt_template: PromptTemplate | None = None
    llm_prompt: LlmPrompt | None = None
    """The prompt that was taken off its training texts, and is taken off the texts that it is given."""
    preprocess: str | None = None
    """The name of the function that its texts went through. The user must name it again: it is never loaded."""

    @property
    def source_limit(self) -> int:
        """The most tokens of a source that the model reads at once: the decoding's limit, or else training's."""
        return self.decoding.max_source_length or self.max_source_length

    def check_reranking(self) -> None:
        """Raises an InputError if the decoding reranks, and the model does not summarise."""
        if self.decoding.rerank and self.task != "summarize":
            raise InputError(f"Only summaries can be reranked, and this task is {self.task}. Set generate.rerank=0.")

    def prompt(self, source: str) -> str:
        """The source with the task's prefix before it. A source that has the prefix already does not get it twice."""
        return source if source.startswith(self.prefix) else self.prefix + source

    def mark_line_breaks(self, target: str) -> str:
        """The target with the `line_break` mark in place of each line break, or unchanged if there is no mark."""
        return f" {self.line_break} ".join(target.strip().splitlines()) if self.line_break else target

    def restore_line_breaks(self, output: str) -> str:
        """The output with a line break in place of each `line_break` mark, or unchanged if there is no mark."""
        return "\n".join(map(str.strip, output.split(self.line_break))).strip() if self.line_break else output

    def with_decoding(self, **changes: Any) -> Self:
        """A copy of the manifest with these decoding settings changed and validated."""
        return self.model_copy(update={"decoding": Decoding(**self.decoding.model_dump() | changes)})

    def write(self, folder: Path) -> None:
        """Writes the manifest into a model's folder, as `gistline.json`."""
        (folder / MANIFEST_FILE).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")
