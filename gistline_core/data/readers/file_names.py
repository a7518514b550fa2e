"""What a file's name tells: its split, the table that it is a shard of, and whether it is data at all."""

import re
from pathlib import PurePosixPath

SPLIT_WORDS = {
    "train": re.compile(r"(train|training)(set|data|split)?"),
    "validation": re.compile(r"(validation|validate|valid|val|dev|development)(set|data|split)?"),
    "test": re.compile(r"(news)?(test|testing)(set|data|split)?"),
}
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
SHARD_NUMBER = re.compile(r"\d+-of-\d+(-[0-9a-f]+)?|(?<=part)[-_]\d+[-\w]*|(?<=[-_])\d{4,5}(?=\.parquet)")
NOT_DATA = re.compile(
    r"(^|/)((readme|license|licence|notice|changelog|requirements)(\.\w+)?"
    r"|(state|dataset_info|dataset_infos|dataset_dict)\.json|cache-\w+\.arrow)$",
    re.IGNORECASE,
)


def split_named(name: str) -> str | None:
    """The split that a file's name mentions, or else its folder's name. None for no split, and for several."""
    for part in reversed(PurePosixPath(name).parts):
        words = [word.lower() for word in WORD.findall(part)]
        splits = [split for split, pattern in SPLIT_WORDS.items() if any(map(pattern.fullmatch, words))]
        if splits:
            return splits[0] if len(splits) == 1 else None
    return None


def split_of_folder(name: str) -> str | None:
    """The split of the outermost folder in a path that is named for a split and nothing else, or None."""
    return next(filter(None, map(split_called, name.split("/")[:-1])), None)


def split_called(word: str) -> str | None:
    """The split that a word such as `Dev` or `test_set` stands for, or None."""
    letters = re.sub(r"[ _-]", "", word).lower()
    return next((split for split, pattern in SPLIT_WORDS.items() if pattern.fullmatch(letters)), None)


def unsharded_name(name: str) -> str:
    """The name with `*` for its shard number, so the same for all shards: `train-*.parquet`."""
    return SHARD_NUMBER.sub("*", name)
