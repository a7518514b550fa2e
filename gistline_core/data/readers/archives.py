"""A zip file is a folder: `data.zip/train.csv` is a path like any other."""

import re
from pathlib import Path
from zipfile import ZipFile

from gistline_core.data.readers.limits import check_expansion

_INSIDE = re.compile(r"(.*?\.zip)(\?[^/]*)?(?:/(.*))?", re.IGNORECASE | re.DOTALL)


def is_archive(path: str) -> bool:
    return bool((found := _INSIDE.fullmatch(path)) and not found[3])


def split_at_archive(path: str) -> tuple[str, str] | None:
    """The zip file, and the place inside it."""
    found = _INSIDE.fullmatch(path)
    return (found[1] + (found[2] or ""), (found[3] or "").strip("/")) if found and not Path(found[1]).is_dir() else None


class Archive:
    def __init__(self, name: str, file: Path) -> None:
        self.zip = ZipFile(file)
        check_expansion(name, file.stat().st_size, sum(member.file_size for member in self.zip.infolist()))
        self.files = {
            member.filename.replace("\\", "/"): member for member in self.zip.infolist() if not member.is_dir()
        }

    def names_in(self, folder: str) -> list[str]:
        start = f"{folder}/".lstrip("/")
        return [name.removeprefix(start) for name in self.files if name.startswith(start)]
