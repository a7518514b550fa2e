"""What file names say: their split, and which files belong together."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath

from gistline_core.config import DataSettings
from gistline_core.data.readers.columns import ColumnSpec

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
    """The one split that a file's name mentions, or else its folder's."""
    for part in reversed(PurePosixPath(name).parts):
        words = [word.lower() for word in WORD.findall(part)]
        if splits := [split for split, pattern in SPLIT_WORDS.items() if any(map(pattern.fullmatch, words))]:
            return splits[0] if len(splits) == 1 else None
    return None


def unsharded_name(name: str) -> str:
    """What numbered shards such as train-00000-of-00002.parquet have in common."""
    return SHARD_NUMBER.sub("*", name)


def aligned_files(
    name: str, settings: DataSettings, spec: ColumnSpec, exists: Callable[[str], bool]
) -> dict[str, str] | None:
    """The file of each column, where the name is one of some line-aligned files, or their common stem."""
    for endings in _aligned_endings(settings, spec):
        own = re.search(rf"\.({'|'.join(map(re.escape, endings.values()))})((\.txt)?(\.gz)?)$", name)
        stem, tail = (name[: own.start()], own[2]) if own else (name, "")
        files = {column: f"{stem}.{ending}{tail}" for column, ending in endings.items()}
        if (own or not exists(name)) and all(map(exists, files.values())):
            return files
    return None


def _aligned_endings(settings: DataSettings, spec: ColumnSpec) -> list[dict[str, str]]:
    if not spec.has_targets:
        return [{name: name for name in settings.sources}] if settings.sources else []
    endings = [("source", "target"), ("src", "tgt")]
    if not settings.sources or not settings.targets:
        return [{ending: ending for ending in pair} for pair in endings]
    languages = (*settings.sources, *settings.targets)
    return [dict(zip(languages, each, strict=False)) for each in (languages, *endings)]
