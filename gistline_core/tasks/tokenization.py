"""The train and validation rows as token ids, and what the tokenizer makes of the data."""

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

_SCHEMA = pa.schema([("input_ids", pa.list_(pa.int32())), ("labels", pa.list_(pa.int32()))])
_TEXTS_SEARCHED_FOR_CHARACTERS = 5000


@dataclass(frozen=True)
class Tokenized:
    """A folder with an Arrow file of unpadded examples for training, and one for validation."""

    path: Path

    def __getitem__(self, split: str) -> pa.Table:
        return pa.ipc.open_file(pa.memory_map(str(self.path / f"{split}.arrow"))).read_all()


class TokenCounts(BaseModel):
    """The sources, or the targets, of all splits."""

    limit: int | None
    texts: int = 0
    cut: int = 0
    tokens: int = 0
    unknown: int = 0

    @property
    def unknown_share(self) -> float:
        return self.unknown / max(1, self.tokens)


class TokenProfile(BaseModel):
    sides: dict[str, TokenCounts]
    unknown_characters: list[str]
    """The commonest first."""

    def facts(self) -> list[tuple[str, str]]:
        cut = [
            f"{side.cut:,} of {side.texts:,} {name} ({side.cut / side.texts:.1%}), to {side.limit:,} tokens"
            for name, side in self.sides.items()
            if side.cut
        ]
        unknown = [
            f"{side.unknown_share:.2%} of the {name}' tokens" for name, side in self.sides.items() if side.unknown
        ]
        characters = spelled_out(self.unknown_characters)
        return [
            ("Cut by length", ", ".join(cut) or "nothing"),
            ("Unknown tokens", f"{', '.join(unknown)}: {characters}" if unknown else "nothing"),
        ]

    def check_unknown_tokens(self, manifest: Manifest, max_share: float) -> None:
        if any(side.unknown_share > max_share for side in self.sides.values()):
            raise InputError(
                f"{manifest.base_model} has no tokens for {self.facts()[1][1]}\n"
                f"Use a model that has these characters, such as {TASKS[manifest.task].multilingual_model}, "
                f"or accept the loss by raising model.max_unknown_share from {max_share:g}."
            )


def tokenize(
    splits: Splits, base_folder: Path, manifest: Manifest, folder: Path, max_unknown_share: float = 1
) -> tuple[Tokenized, TokenProfile]:
    """Test rows are only counted."""
    vocabulary = family_of(base_folder, manifest.prompt_template).vocabulary()
    task = TASKS[manifest.task]
    sources = TokenCounts(limit=manifest.max_source_length if task.cuts_long_texts else None)
    targets = TokenCounts(limit=manifest.max_target_length)
    tally = _Tally(vocabulary)
    with progress_bar("Tokenizing", sum(len(splits[split]) for split in SPLITS)) as bar:
        for split in SPLITS:
            with pa.ipc.new_file(folder / f"{split}.arrow", _SCHEMA) as writer:
                for batch in splits[split].batches():
                    inputs = tally.encode(list(map(manifest.prompt, batch["source"].to_pylist())), sources)
                    references = [
                        some if manifest.all_references else some[:1] for some in batch["targets"].to_pylist()
                    ]
                    marked = [manifest.mark_line_breaks(text) for some in references for text in some]
                    outputs = iter(tally.encode(marked, targets, target=True))
                    pairs = [
                        (ids, next(outputs, []))
                        for ids, some in zip(inputs, references, strict=True)
                        for _ in some or [""]
                    ]
                    examples = [vars(one) for pair in pairs for one in task.examples(*pair, vocabulary, manifest)]
                    writer.write_batch(pa.RecordBatch.from_pylist(examples, _SCHEMA))
                    bar.update(len(batch))
    (folder / "test.arrow").unlink()
    sides = {name: side for name, side in {"sources": sources, "targets": targets}.items() if side.texts}
    profile = TokenProfile(sides=sides, unknown_characters=tally.unknown_characters())
    profile.check_unknown_tokens(manifest, max_unknown_share)
    return Tokenized(folder), profile


class _Tally:
    """Encodes texts while counting what is cut and what is unknown."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.unknown_id = vocabulary.tokenizer.unk_token_id
        self.suspects: dict[bool, Counter[str]] = {False: Counter(), True: Counter()}
        self.searched = 0

    def encode(self, texts: list[str], side: TokenCounts, target: bool = False) -> list[list[int]]:
        texts = [self.vocabulary.beginning(text, side.limit) for text in texts] if side.limit else texts
        encoded = self.vocabulary.encode(texts, target)
        unknown = [ids.count(self.unknown_id) for ids in encoded]
        side.texts += len(texts)
        side.tokens += sum(map(len, encoded))
        side.unknown += sum(unknown)
        if side.limit:
            room = self.vocabulary.room(side.limit, target)
            side.cut += sum(len(ids) > room for ids in encoded)
        for text, count in zip(texts, unknown, strict=True):
            if count and self.searched < _TEXTS_SEARCHED_FOR_CHARACTERS:
                self.suspects[target].update(text)
                self.searched += 1
        return encoded

    def unknown_characters(self) -> list[str]:
        found: Counter[str] = Counter()
        for target, suspects in self.suspects.items():
            found.update({one: suspects[one] for one in self.vocabulary.unknown_characters("".join(suspects), target)})
        return [character for character, _ in found.most_common(100)]
