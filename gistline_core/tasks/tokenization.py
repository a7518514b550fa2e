"""Turns the train and validation rows into token ids, and counts the texts that are too long and the unknown tokens."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from pydantic import BaseModel

from gistline_core.config import SPLITS
from gistline_core.data.rows import Splits
from gistline_core.errors import InputError, plural
from gistline_core.inference.families import family_of
from gistline_core.inference.manifest import Manifest
from gistline_core.inference.outputs import spelled_out
from gistline_core.inference.spelling import Spelling
from gistline_core.inference.vocabulary import Vocabulary
from gistline_core.messages import progress_bar
from gistline_core.tasks import TASKS
from gistline_core.tasks.task import Example

_SCHEMA = pa.schema([("input_ids", pa.list_(pa.int32())), ("labels", pa.list_(pa.int32()))])
_TEXTS_SEARCHED_FOR_CHARACTERS = 5000
_MOST_UNKNOWN_CHARACTERS = 100
_MAX_UNREADABLE_SHARE = 0.05  # of the sources; a few strays do not stop a training


@dataclass(frozen=True)
class Tokenized:
    """A folder with an Arrow file of unpadded examples for training, and one for validation."""

    path: Path

    def __getitem__(self, split: str) -> pa.Table:
        return pa.ipc.open_file(pa.memory_map(str(self.path / f"{split}.arrow"))).read_all()


class TokenCounts(BaseModel):
    """Counts of texts and tokens for one side of the data (the sources or the targets), over all splits."""

    limit: int | None
    """The most tokens that the model takes at once. None if the task reads a text of any length."""
    texts: int = 0
    cut: int = 0
    """How many texts are over the limit. Such a target is cut, and such a source is learnt in parts."""
    tokens: int = 0
    unknown: int = 0

    @property
    def unknown_share(self) -> float:
        """The share of the tokens that are the unknown token, from 0 to 1."""
        return self.unknown / max(1, self.tokens)


class TokenProfile(BaseModel):
    """What does not fit the model as it is: the texts that are too long, and the characters that are unknown."""

    sides: dict[str, TokenCounts]
    """The counts for `sources` and, if the task has them, for `targets`."""
    unknown_characters: list[str]
    """The characters that the vocabulary lacks, the commonest first."""
    rows_left_out: int = 0
    """How many training rows gave no example, because no part of their long source supports their target."""
    unreadable_sources: int = 0
    """How many sources are in a script that the vocabulary lacks. The model gives such a source no output."""

    def facts(self) -> list[tuple[str, str]]:
        """Pairs of a label and a text, for display: the long sources, the cut targets, and the unknown tokens."""
        too_long = {"sources": "nothing", "targets": "nothing"}
        for name, side in self.sides.items():
            if side.cut:
                share = f"{side.cut:,} of {side.texts:,} {name} ({side.cut / side.texts:.1%})"
                too_long[name] = f"{share}, which are over {side.limit:,} tokens"
        if self.rows_left_out:
            left_out = plural(self.rows_left_out, "training row")
            too_long["sources"] += f". Left out, as no part supports the target: {left_out}"
        facts = [
            ("Read in parts", too_long["sources"]),
            ("Cut by length", too_long["targets"]),
            ("Unknown tokens", self._describe_unknown_tokens()),
        ]
        if self.unreadable_sources:
            facts.append(("No output", self._describe_unreadable_sources()))
        return facts

    def _describe_unreadable_sources(self) -> str:
        """A text with the number of sources that the model cannot read."""
        count = f"{self.unreadable_sources:,} of {self.sides['sources'].texts:,} sources"
        return f"{count}, which are in a script that the model cannot read"

    def _describe_unknown_tokens(self) -> str:
        """A text with each side's share of unknown tokens and the characters behind them, or `nothing`."""
        shares = [
            f"{side.unknown_share:.2%} of the {name}' tokens" for name, side in self.sides.items() if side.unknown
        ]
        if not shares:
            return "nothing"
        return f"{', '.join(shares)}: {spelled_out(self.unknown_characters)}"

    def check_unknown_tokens(self, manifest: Manifest, max_share: float) -> None:
        """Raises InputError if more than `max_share` of the sources' or the targets' tokens are unknown.

        Whatever `max_share` is, it also refuses data in which more than a few sources would get no output.
        """
        task = TASKS[manifest.task]
        cause = f"{manifest.base_model} has no tokens for {self._describe_unknown_tokens()}"
        advice = f"Use a model that has these characters, such as {task.multilingual_model}"
        if self.unreadable_sources > _MAX_UNREADABLE_SHARE * self.sides["sources"].texts:
            raise InputError(
                f"{cause}\nEven after training, there would be no output for {self._describe_unreadable_sources()}.\n"
                f"{advice}, or take those rows out."
            )

        if any(side.unknown_share > max_share for side in self.sides.values()):
            outcome = "with stand-ins for them" if task.writes_text else "with the unknown token in their place"
            message = f"{cause}\n{advice}, or train {outcome} by raising model.max_unknown_share from {max_share:g}."
            if self.unreadable_sources:
                message += f"\nThere would still be no output for {self._describe_unreadable_sources()}."
            raise InputError(message)


def tokenize(
    splits: Splits, base_folder: Path, manifest: Manifest, folder: Path, max_unknown_share: float = 1
) -> tuple[Tokenized, TokenProfile]:
    """The train and validation examples, which are written into `folder`, and the token counts of all splits.

    Test rows are only counted. Raises InputError if more than `max_unknown_share` of a side's tokens are unknown, if
    the model cannot read the sources' script, or if most training rows are too long to learn from.
    """
    vocabulary = family_of(base_folder, manifest.prompt_template).vocabulary()
    encoder = _CountingEncoder(vocabulary, manifest)
    rows_left_out = 0
    with progress_bar("Tokenizing", sum(len(splits[split]) for split in SPLITS)) as bar:
        for split in ("train", "validation"):
            with pa.ipc.new_file(folder / f"{split}.arrow", _SCHEMA) as writer:
                for batch in splits[split].batches():
                    by_row = encoder.examples(batch)
                    examples = [vars(example) for row in by_row for example in row]
                    writer.write_batch(pa.RecordBatch.from_pylist(examples, _SCHEMA))
                    if split == "train" and encoder.task.writes_text:
                        rows_left_out += by_row.count([])
                    bar.update(len(batch))
        for batch in splits["test"].batches():
            encoder.encode_rows(batch)
            bar.update(len(batch))

    profile = encoder.profile(rows_left_out)
    profile.check_unknown_tokens(manifest, max_unknown_share)
    if 2 * rows_left_out > len(splits["train"]):
        raise InputError(
            f"{rows_left_out:,} of {len(splits['train']):,} training rows cannot be learnt: the source is over "
            f"{manifest.max_source_length:,} tokens, and no part of it that fits supports the target.\n"
            "Raise model.max_source_length, or split the sources and their targets into shorter rows."
        )
    return Tokenized(folder), profile


class _EncodedRow(NamedTuple):
    """A row's source and the targets to learn, each as text and as the token ids of that text's beginning."""

    source: str
    source_ids: list[int]
    targets: list[str]
    target_ids: list[list[int]]


class _CountingEncoder:
    """Turns rows into training examples, while counting the texts that are too long and the unknown tokens."""

    def __init__(self, vocabulary: Vocabulary, manifest: Manifest) -> None:
        self.vocabulary = vocabulary
        self.manifest = manifest.with_decoding(max_source_length=None)  # Training has its own limit.
        self.task = TASKS[manifest.task]
        self.unknown_id = vocabulary.tokenizer.unk_token_id
        self.sources = TokenCounts(limit=manifest.max_source_length if self.task.writes_text else None)
        self.targets = TokenCounts(limit=manifest.max_target_length)
        # The characters of texts with an unknown token. Targets (True) are apart: they may have their own tokenizer.
        self.suspect_characters: dict[bool, Counter[str]] = {False: Counter(), True: Counter()}
        self.texts_searched = 0
        self.unreadable_sources = 0

    def examples(self, rows: pa.RecordBatch) -> list[list[Example]]:
        """For each row, its training examples. The list is empty for a row that is left out."""
        return [
            [
                example
                for source_ids, target_ids in self._pairs(row)
                for example in self.task.examples(source_ids, target_ids, self.vocabulary, self.manifest)
            ]
            for row in self.encode_rows(rows)
        ]

    def encode_rows(self, rows: pa.RecordBatch) -> list[_EncodedRow]:
        """The rows with their tokens, which are counted. A row has its first target or, if the manifest says, all."""
        manifest = self.manifest
        sources = rows["source"].to_pylist()
        encoded_sources = self._encode(list(map(manifest.prompt, sources)), is_target=False)
        if self.task.writes_text:
            self.unreadable_sources += sum(map(self._is_unreadable, sources, encoded_sources))

        targets_by_row = rows["targets"].to_pylist()
        if not manifest.all_references:
            targets_by_row = [targets[:1] for targets in targets_by_row]
        marked = [manifest.mark_line_breaks(text) for targets in targets_by_row for text in targets]
        encoded_targets = iter(self._encode(marked, is_target=True))

        return [
            _EncodedRow(source, source_ids, targets, [next(encoded_targets) for _ in targets])
            for source, source_ids, targets in zip(sources, encoded_sources, targets_by_row, strict=True)
        ]

    def _is_unreadable(self, source: str, source_ids: list[int]) -> bool:
        """Whether the model would give this source no output. Only one with an unknown token is worth a look."""
        return self.unknown_id in source_ids and Spelling(source, self.vocabulary).is_unreadable

    def _pairs(self, row: _EncodedRow) -> Iterator[tuple[list[int], list[int]]]:
        """Yields the token ids of each source and target to learn from a row, as the model will meet them in use."""
        if not self.task.writes_text:
            yield row.source_ids, []
            return

        vocabulary, manifest = self.vocabulary, self.manifest
        room = vocabulary.room(manifest.max_source_length)
        spelling = Spelling(row.source, vocabulary)
        source = spelling.encode(row.source)
        for given, given_ids in zip(row.targets, row.target_ids, strict=True):
            target = spelling.encode(given, target=True)
            if source == row.source and target == given and len(row.source_ids) <= room:
                yield row.source_ids, given_ids
                continue

            pairs = [(source, target)]
            if not vocabulary.fits(manifest.prompt(source), room):
                pairs = self.task.fitting_pairs(source, target, vocabulary, manifest)
            prompts = vocabulary.encode([manifest.prompt(text) for text, _ in pairs])
            labels = vocabulary.encode([manifest.mark_line_breaks(text) for _, text in pairs], target=True)
            yield from zip(prompts, labels, strict=True)

    def profile(self, rows_left_out: int) -> TokenProfile:
        """The counts for all rows so far."""
        sides = {"sources": self.sources, "targets": self.targets}
        return TokenProfile(
            sides={name: side for name, side in sides.items() if side.texts},
            unknown_characters=self._unknown_characters(),
            rows_left_out=rows_left_out,
            unreadable_sources=self.unreadable_sources,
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
