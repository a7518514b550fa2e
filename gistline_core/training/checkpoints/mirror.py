"""A copy of the checkpoints in a bucket, from which any host can go on."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gistline_core.data.readers.paths import explained
from gistline_core.files import atomic_directory, link_folder
from gistline_core.messages import log
from gistline_core.training.checkpoints.local import CONTENTS_FILE, RECIPE_FILE, steps_in
from gistline_core.training.memory import ATTEMPT_FILE

_POLL_SECONDS, _RETRY_SECONDS = 0.5, 60


class Mirror:
    """A checkpoint's list of contents is the last to come and the first to go. Without it, it is never taken up."""

    def __init__(self, files: Any, address: str) -> None:
        """`files` is the fsspec file system that `address` is on."""
        self.files, self.address = files, address.rstrip("/")
        self._mirrored: set[Path] = set()

    def recipe_files(self) -> dict[str, bytes | None]:
        """The name of each training's folder in the bucket, with the content of its recipe file, or None."""
        recipes: dict[str, bytes | None] = {}
        with explained(self.address), suppress(FileNotFoundError):
            self.files.invalidate_cache()
            for folder in self.files.ls(self.address, detail=False):
                name = Path(folder).name
                file = f"{self.address}/{name}/{RECIPE_FILE}"
                recipes[name] = self.files.cat_file(file) if self.files.exists(file) else None
        return recipes

    def download(self, workdir: Path) -> None:
        with explained(self.address):
            for name, files in self._checkpoints(workdir).items():
                if CONTENTS_FILE in files and not (workdir / name).is_dir():
                    with atomic_directory(workdir / name) as folder:
                        for file in files:
                            self.files.get_file(self._at(workdir, name, file), str(folder / file))
                    self._mirrored.add(workdir / name)
            if self.files.exists(note := self._at(workdir, ATTEMPT_FILE)):
                self.files.get_file(note, str(workdir / ATTEMPT_FILE))

    @contextmanager
    def following(self, workdir: Path) -> Iterator[None]:
        """Uploads in the background. If training fails or is stopped, it waits for the last checkpoint."""
        with explained(self.address):
            self._put(workdir / RECIPE_FILE, self._at(workdir))
            self._put(workdir / ATTEMPT_FILE, self._at(workdir))
        ended = threading.Event()

        def follow() -> None:
            while not ended.wait(_POLL_SECONDS):
                if not self._catch_up(workdir):
                    ended.wait(_RETRY_SECONDS)

        (uploader := threading.Thread(target=follow, daemon=True)).start()
        try:
            yield
        finally:
            ended.set()
            uploader.join()
            if not (workdir / "finished").is_dir():
                self._catch_up(workdir)

    def discard(self, workdir: Path) -> None:
        with explained(self.address), suppress(FileNotFoundError):
            self.files.rm(self._at(workdir), recursive=True)

    def _catch_up(self, workdir: Path) -> bool:
        """Oldest first, since a checkpoint needs the best one before it."""
        local = [workdir / f"checkpoint-{step}" for step in steps_in(workdir)]
        if self._mirrored.issuperset(local):
            return True
        try:
            for checkpoint in local:
                if checkpoint not in self._mirrored and not self._upload(checkpoint):
                    return True
            for name in self._checkpoints(workdir).keys() - {checkpoint.name for checkpoint in local}:
                self._remove(workdir, name)
        except Exception as error:  # each file system has errors of its own, and none is worth the training
            log.warning(f"A checkpoint could not be uploaded, and is only on this machine for now: {error}")
            return False
        return True

    def _upload(self, checkpoint: Path) -> bool:
        """False if training has deleted it meanwhile."""
        workdir = checkpoint.parent
        with TemporaryDirectory(dir=workdir) as temporary:
            with suppress(OSError):
                link_folder(checkpoint, Path(temporary))
            if not checkpoint.is_dir():
                return False
            self._remove(workdir, checkpoint.name)
            for file in sorted(Path(temporary).iterdir(), key=lambda file: file.name == CONTENTS_FILE):
                self._put(file, self._at(workdir, checkpoint.name))
        self._mirrored.add(checkpoint)
        return True

    def _put(self, file: Path, folder: str) -> None:
        self.files.makedirs(folder, exist_ok=True)
        self.files.put_file(str(file), f"{folder}/{file.name}")

    def _remove(self, workdir: Path, name: str) -> None:
        for file in sorted(self._checkpoints(workdir).get(name, []), key=lambda file: file != CONTENTS_FILE):
            self.files.rm_file(self._at(workdir, name, file))

    def _checkpoints(self, workdir: Path) -> dict[str, list[str]]:
        self.files.invalidate_cache()
        found: dict[str, list[str]] = {}
        for path in map(Path, self.files.find(self._at(workdir))):
            if path.parent.name.startswith("checkpoint-"):
                found.setdefault(path.parent.name, []).append(path.name)
        return found

    def _at(self, workdir: Path, *names: str) -> str:
        return "/".join([self.address, workdir.name, *names])
