"""Turns the train and validation rows into token ids, and counts the texts that are cut and the unknown tokens."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from pydantic import BaseModel

from gistline_core.config import SPLITS
from gistline_core.data.rows import Splits
from gistline_core.errors import InputError
from gistline_core.inference.families import family_of
from gistline_core.inference.manifest import Manifest
from gistline_core.inference.outputs import spelled_out
from gistline_core.inference.vocabulary import Vocabulary
from gistline_core.messages import progress_bar
from gistline_core.tasks import TASKS
from gistline_core.tasks.task import Example

_SCHEMA = pa.schema([("input_ids", pa.list_(pa.int32())), ("labels", pa.list_(pa.int32()))])
_TEXTS_SEARCHED_FOR_CHARACTERS = 5000
_MOST_UNKNOWN_CHARACTERS = 100


@dataclass(frozen=True)
class Tokenized:
    """A folder with an Arrow file of unpadded examples for training, and one for validation."""

    path: Path

    def __getitem__(self, split: str) -> pa.Table:
        return pa.ipc.open_file(pa.memory_map(str(self.path / f"{split}.arrow"))).read_all()


class TokenCounts(BaseModel):
    """Counts of texts and tokens for one side of the data (the sources or the targets), over all splits."""

    limit: int | None
    """The length in tokens at which a text is cut. None if no text is cut."""
    texts: int = 0
    cut: int = 0
    tokens: int = 0
    unknown: int = 0

    @property
    def unknown_share(self) -> float:
        """The share of the tokens that are the unknown token, from 0 to 1."""
        return self.unknown / max(1, self.tokens)


class TokenProfile(BaseModel):
    """What tokenizing loses of the data: the texts that are cut, and the characters that are unknown."""

    sides: dict[str, TokenCounts]
    """The counts for `sources` and, if the task has them, for `targets`."""
    unknown_characters: list[str]
    """The characters that the vocabulary lacks, the commonest first."""

    def facts(self) -> list[tuple[str, str]]:
        """Two pairs of a label and a text, for display: the texts that were cut, and the unknown tokens."""
        cut = [
            f"{side.cut:,} of {side.texts:,} {name} ({side.cut / side.texts:.1%}), to {side.limit:,} tokens"
            for name, side in self.sides.items()
            if side.cut
        ]
        return [("Cut by length", ", ".join(cut) or "nothing"), ("Unknown tokens", self._describe_unknown_tokens())]

    def _describe_unknown_tokens(self) -> str:
        """A text with each side's share of unknown tokens and the characters behind them, or `nothing`."""
        shares = [
            f"{side.unknown_share:.2%} of the {name}' tokens" for name, side in self.sides.items() if side.unknown
        ]
        if not shares:
            return "nothing"
        return f"{', '.join(shares)}: {spelled_out(self.unknown_characters)}"

    def check_unknown_tokens(self, manifest: Manifest, max_share: float) -> None:
        """Raises InputError if more than `max_share` of the sources' or the targets' tokens are unknown."""
        if any(side.unknown_share > max_share for side in self.sides.values()):
            raise InputError(
                f"{manifest.base_model} has no tokens for {self._describe_unknown_tokens()}\n"
                f"Use a model that has these characters, such as {TASKS[manifest.task].multilingual_model}, "
                f"or accept the loss by raising model.max_unknown_share from {max_share:g}."
            )


def tokenize(
    splits: Splits, base_folder: Path, manifest: Manifest, folder: Path, max_unknown_share: float = 1
) -> tuple[Tokenized, TokenProfile]:
    """The train and validation examples, which are written into `folder`, and the token counts of all splits.

    Test rows are only counted. Raises InputError if more than `max_unknown_share` of a side's tokens are unknown.
    """
    vocabulary = family_of(base_folder, manifest.prompt_template).vocabulary()
    encoder = _CountingEncoder(vocabulary, manifest)
    with progress_bar("Tokenizing", sum(len(splits[split]) for split in SPLITS)) as bar:
        for split in SPLITS:
            with pa.ipc.new_file(folder / f"{split}.arrow", _SCHEMA) as writer:
                for batch in splits[split].batches():
                    examples = [vars(example) for example in encoder.examples(batch)]
                    writer.write_batch(pa.RecordBatch.from_pylist(examples, _SCHEMA))
                    bar.update(len(batch))
    (folder / "test.arrow").unlink()

    profile = encoder.profile()
    profile.check_unknown_tokens(manifest, max_unknown_share)
    return Tokenized(folder), profile


class _CountingEncoder:
    """Turns rows into training examples, while counting the texts that are cut and the unknown tokens."""

    def __init__(self, vocabulary: Vocabulary, manifest: Manifest) -> None:
        self.vocabulary = vocabulary
        self.manifest = manifest
        self.task = TASKS[manifest.task]
        self.unknown_id = vocabulary.tokenizer.unk_token_id
        self.sources = TokenCounts(limit=manifest.max_source_length if self.task.cuts_long_texts else None)
        self.targets = TokenCounts(limit=manifest.max_target_length)
        # The characters of texts with an unknown token. Targets (True) are apart: they may have their own tokenizer.
        self.suspect_characters: dict[bool, Counter[str]] = {False: Counter(), True: Counter()}
        self.texts_searched = 0

    def examples(self, rows: pa.RecordBatch) -> list[Example]:
        """The training examples of the rows, from each row's first target or, if the manifest says so, from all."""
        manifest = self.manifest
        prompts = [manifest.prompt(source) for source in rows["source"].to_pylist()]
        encoded_sources = self._encode(prompts, is_target=False)

        targets_by_row = rows["targets"].to_pylist()
        if not manifest.all_references:
            targets_by_row = [targets[:1] for targets in targets_by_row]
        marked = [manifest.mark_line_breaks(text) for targets in targets_by_row for text in targets]
        encoded_targets = iter(self._encode(marked, is_target=True))

        examples = []
        for source_ids, targets in zip(encoded_sources, targets_by_row, strict=True):
            own_targets = [next(encoded_targets) for _ in targets]
            for target_ids in own_targets or [[]]:  # a task without targets still learns from the source
                examples += self.task.examples(source_ids, target_ids, self.vocabulary, manifest)
        return examples

    def profile(self) -> TokenProfile:
        """The counts for all rows so far."""
        sides = {"sources": self.sources, "targets": self.targets}
        return TokenProfile(
            sides={name: side for name, side in sides.items() if side.texts},
            unknown_characters=self._unknown_characters(),
        )

    def _encode(self, texts: list[str], is_target: bool) -> list[list[int]]:
        """The token ids of each text, which are also counted. Of a very long text, only the beginning is encoded."""
        side = self.targets if is_target else self.sources
        if side.limit:
            texts = [self.vocabulary.beginning(text, side.limit) for text in texts]
        encoded = self.vocabulary.encode(texts, is_target)

        unknown_counts = [ids.count(self.unknown_id) for ids in encoded]
        side.texts += len(texts)
        side.tokens += sum(map(len, encoded))
        side.unknown += sum(unknown_counts)
        if side.limit:
            room = self.vocabulary.room(side.limit, is_target)
            side.cut += sum(len(ids) > room for ids in encoded)

        for text, unknown_count in zip(texts, unknown_counts, strict=True):
            if unknown_count and self.texts_searched < _TEXTS_SEARCHED_FOR_CHARACTERS:
                self.suspect_characters[is_target].update(text)
                self.texts_searched += 1
        return encoded

    def _unknown_characters(self) -> list[str]:
        """The commonest characters that the vocabulary lacks, in the texts that were searched."""
        unknown: Counter[str] = Counter()
        for is_target, suspects in self.suspect_characters.items():
            for character in self.vocabulary.unknown_characters("".join(suspects), is_target):
                unknown[character] += suspects[character]
        return [character for character, _ in unknown.most_common(_MOST_UNKNOWN_CHARACTERS)]
