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
"""The default judge for reranking. It is no T5, because flan-t5-large tends to believe another T5's errors."""
STOCK_JUDGES = (DEFAULT_JUDGE, DEFAULT_RERANK_JUDGE, "google/flan-t5-base")
"""The judges that are known to work, and to read only English."""
GUARD_JUDGE = "The guard's judge (score.judge)"
"""The words with which a message names the guard's judge."""
_REVISION = re.compile(r"@([0-9a-f]{32,40})$")  # a hub's commit, or the hash of a folder
_TOKEN_KEYS = [
    "bos_token_id",
    "eos_token_id",
    "pad_token_id",
    "decoder_start_token_id",
    "forced_bos_token_id",
    "bad_words_ids",
]


def split_revision(judge: str) -> tuple[str, str | None]:
    """A judge's hub id or folder, and its revision if it is pinned as `NAME@REVISION`."""
    revision = _REVISION.search(judge)
    return (judge[: revision.start()], revision[1]) if revision else (judge, None)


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
        return split_revision(self.rerank_judge)[0]

    @property
    def judge_revision(self) -> str | None:
        """The revision in `rerank_judge`, or None if the judge is not pinned."""
        return split_revision(self.rerank_judge)[1]

    @property
    def bounded_length_penalty(self) -> float:
        """`length_penalty`, kept from -10 to 10. Beyond those, a beam's score overflows."""
        return max(-10.0, min(self.length_penalty, 10.0))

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
            config |= {"early_stopping": True, "length_penalty": decoding.bounded_length_penalty}
    return config


class Promise(BaseModel):
    """The guarantee that people's labels give for a threshold. It holds only for the model's stored decoding."""

    model_config = ConfigDict(frozen=True)

    max_error: float
    """The share of the answers given that may be wrong."""
    certainty: float
    labels: int
    answered: int
    """How many of the labelled summaries reach the threshold."""
    wrong: int
    """How many of those are wrong."""
    device: str
    """The kind of device on which the confidences were measured. A judge has another precision on another."""


class Guard(BaseModel):
    """Which answers are withheld. Stored with the model."""

    model_config = ConfigDict(frozen=True)

    threshold: float = Field(ge=0, le=100)
    """The least confidence that an answer needs."""
    judge: str | None = None
    """A hub id or a folder, with `@` and its revision once it is pinned. None: the model's own confidence counts."""
    promise: Promise | None = None

    @property
    def judge_name(self) -> str | None:
        """The judge without its revision."""
        return split_revision(self.judge)[0] if self.judge else None

    @property
    def description(self) -> str:
        """What the guard does and promises, in words."""
        basis = f"as judged by {self.judge_name}" if self.judge else "with no judge"
        text = f"The guard withholds answers whose confidence is below {self.threshold:g}, {basis}."
        if promise := self.promise:
            text += (
                f" Going by {promise.labels:,} summaries that people labelled, about "
                f"{promise.answered / promise.labels:.0%} of similar texts get an answer, and it is "
                f"{promise.certainty:.0%} certain that at most {100 * promise.max_error:g}% of those answers are wrong."
            )
        return text

    def without_promise(self) -> Self:
        """The same guard, for conditions that the labels do not cover."""
        return self.model_copy(update={"promise": None})

    def without_path(self) -> Self:
        """The guard as anyone may see it: a judge in a folder goes by that folder's name alone."""
        if self.judge and Path(self.judge).is_absolute():
            return self.model_copy(update={"judge": Path(self.judge).name})
        return self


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
    """How a model is run: its task, prefix, lengths, columns, decoding and guard, and what it was trained from."""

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
    guard: Guard | None = None

    @property
    def promise(self) -> Promise | None:
        """The guard's promise, if there is one."""
        return self.guard.promise if self.guard else None

    @property
    def judges(self) -> list[str]:
        """The judges that are loaded with the model: that of reranking, and that of the guard."""
        judges = [self.decoding.rerank_judge] if self.decoding.rerank else []
        if self.guard and self.guard.judge:
            judges.append(self.guard.judge)
        return judges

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
        """A copy of the manifest with these decoding settings changed and validated.

        A real change ends the guard's promise, since people labelled what the other decoding wrote.
        """
        decoding = Decoding(**self.decoding.model_dump() | changes)
        guard = self.guard.without_promise() if self.guard and decoding != self.decoding else self.guard
        return self.model_copy(update={"decoding": decoding, "guard": guard})

    def with_guard(self, guard: Guard | None) -> Self:
        """A copy of the manifest with this guard, or with none."""
        return self.model_copy(update={"guard": guard})

    def with_threshold(self, threshold: float | Literal["off"] | None, judge: str | None) -> Self:
        """A copy of the manifest with the guard that `guard.threshold` asks for, and this judge.

        A threshold of None changes nothing. Only summaries are judged.
        """
        if threshold is None:
            return self
        if threshold == "off":
            return self.with_guard(None)

        check_guard(self.task, judge)
        return self.with_guard(Guard(threshold=threshold, judge=judge if self.task == "summarize" else None))

    def write(self, folder: Path) -> None:
        """Writes the manifest into a model's folder, as `gistline.json`."""
        (folder / MANIFEST_FILE).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")


def check_guard(task: str, judge: str | None) -> None:
    """Raises an InputError if a model of this task cannot have a guard, or not with this `score.judge`."""
    if task == "mlm":
        raise InputError("The guard is for summaries and translations. Leave out the `guard` settings.")
    if task == "summarize" and judge and "://" in judge:
        raise InputError(
            "score.judge: the guard's judge cannot be an endpoint, since a model must not send its texts anywhere.\n"
            "Give a hub id or a folder. For a guard with no judge, set score.judge=off."
        )
