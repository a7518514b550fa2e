"""Searches a whole store for a forgotten text, whoever wrote the files, to say where it remains."""

import os
from collections.abc import Iterator
from pathlib import Path

from gistline_core.data.forgotten import Forgotten
from gistline_core.databases import read_only
from gistline_core.registry.forgetting.erasers import texts_of_page, unescaped

# A model's vocabulary has names in it, whatever the model was trained on.
_MODEL_FILES = {"gistline.json", "MLmodel", "tokenizer_config.json"}
_WEIGHTS = (".safetensors", ".pt", ".pth", ".npy")
_BLOCK_CHARACTERS = 4_000_000


def files_holding(root: Path, forgotten: Forgotten, besides: set[Path]) -> list[Path]:
    """The files below `root` that hold a forgotten text, apart from models' files and those in `besides`.

    Of files that are hard links to one another, only the first is named, and none if one is in `besides`.
    """
    searched = {path.stat().st_ino for path in besides}
    found = []
    for folder, subfolders, names in os.walk(root):
        if not _MODEL_FILES.isdisjoint(names):
            subfolders.clear()
            continue
        for path in (Path(folder, name) for name in sorted(names)):
            if path.is_file() and path.suffix not in _WEIGHTS and path.stat().st_ino not in searched:
                searched.add(path.stat().st_ino)
                if any(forgotten.found_in(unescaped(block)) for block in _blocks(path)):
                    found.append(path)
    return found


def _blocks(path: Path) -> Iterator[str]:
    """Yields a file's content as text, in parts. A database is read by row, since it breaks a long text into pages."""
    if path.name in ("zenml.db", "mlflow.db"):
        with read_only(path) as database:
            yield from database.iterdump()
        return
    with path.open(encoding="utf-8", errors="replace") as file:
        while lines := file.readlines(_BLOCK_CHARACTERS):
            block = "".join(lines)
            yield block
            if path.suffix == ".html":  # in a report, tags may cut the text
                yield "\n".join(texts_of_page(block))
