"""A copy of the checkpoints in a bucket, from which any host can resume the training."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gistline_core.data.readers.paths import explained
from gistline_core.files import atomic_directory, link_folder
from gistline_core.messages import log
from gistline_core.training.checkpoints.local import CONTENTS_FILE, RECIPE_FILE, steps_in
from gistline_core.training.oom_kills import ATTEMPT_FILE

_POLL_SECONDS = 0.5
_RETRY_SECONDS = 60
_OBJECT_STORES = {"s3", "s3a", "gs", "gcs", "abfs", "abfss", "az"}


class Mirror:
    """The copies of training folders in a bucket.

    A checkpoint's list of contents is uploaded last and deleted first. A checkpoint without that list is never
    downloaded, so a partial copy is never resumed.
    """

    def __init__(self, file_system: Callable[[], Any], address: str) -> None:
        """`file_system` gives the fsspec file system that `address` is on."""
        self._file_system = file_system
        self.address = address.rstrip("/")
        self._mirrored: set[Path] = set()

    @property
    def files(self) -> Any:
        """The file system. It is asked for at each use, since a training can outlast its credentials."""
        return self._file_system()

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
        """Downloads the training's complete checkpoints that `workdir` lacks, and the note of its last attempt."""
        with explained(self.address):
            for name, files in self._list_checkpoints(workdir).items():
                if CONTENTS_FILE in files and not (workdir / name).is_dir():
                    with atomic_directory(workdir / name) as folder:
                        for file in files:
                            self.files.get_file(self._address_of(workdir, name, file), str(folder / file))
                    self._mirrored.add(workdir / name)
            if self.files.exists(note := self._address_of(workdir, ATTEMPT_FILE)):
                self.files.get_file(note, str(workdir / ATTEMPT_FILE))

    @contextmanager
    def following(self, workdir: Path) -> Iterator[None]:
        """Uploads the training's recipe and attempt note, and then its checkpoints in the background of the block.

        If training fails or is stopped, leaving the block waits for the last checkpoint's upload.
        """
        with explained(self.address):
            self._put(workdir / RECIPE_FILE, self._address_of(workdir))
            self._put(workdir / ATTEMPT_FILE, self._address_of(workdir))
        ended = threading.Event()

        def follow() -> None:
            """Uploads new checkpoints until the block ends, and pauses after a failure."""
            while not ended.wait(_POLL_SECONDS):
                if not self._catch_up(workdir):
                    ended.wait(_RETRY_SECONDS)

        uploader = threading.Thread(target=follow, daemon=True)
        uploader.start()
        try:
            yield
        finally:
            ended.set()
            uploader.join()
            if not (workdir / "finished").is_dir():
                self._catch_up(workdir)
            with suppress(Exception):  # only a killed training leaves its note, but no error may hide the training's
                self.files.rm_file(self._address_of(workdir, ATTEMPT_FILE))

    def discard(self, workdir: Path) -> None:
        """Deletes the training's folder from the bucket, if it is there."""
        with explained(self.address), suppress(FileNotFoundError):
            self.files.rm(self._address_of(workdir), recursive=True)

    def _catch_up(self, workdir: Path) -> bool:
        """Uploads new checkpoints, and then deletes the copies of removed ones. Returns False if that fails.

        The oldest is uploaded first, since a checkpoint needs the best one before it.
        """
        local = [workdir / f"checkpoint-{step}" for step in steps_in(workdir)]
        if self._mirrored.issuperset(local):
            return True

        try:
            for checkpoint in local:
                if checkpoint not in self._mirrored and not self._upload(checkpoint):
                    return True  # the list is out of date, and the next poll makes a new one
            for name in self._list_checkpoints(workdir).keys() - {checkpoint.name for checkpoint in local}:
                self._remove(workdir, name)
        except Exception as error:  # each file system has errors of its own, and none should end the training
            log.warning(f"A checkpoint could not be uploaded, and is only on this machine for now: {error}")
            return False
        return True

    def _upload(self, checkpoint: Path) -> bool:
        """Uploads one checkpoint and returns True, or returns False if training has deleted it meanwhile."""
        workdir = checkpoint.parent
        with TemporaryDirectory(dir=workdir) as temporary:
            # Links keep the files readable even if training deletes the checkpoint during the upload.
            with suppress(OSError):
                link_folder(checkpoint, Path(temporary))
            if not checkpoint.is_dir():
                return False
            self._remove(workdir, checkpoint.name)
            for file in sorted(Path(temporary).iterdir(), key=lambda file: file.name == CONTENTS_FILE):
                self._put(file, self._address_of(workdir, checkpoint.name))
        self._mirrored.add(checkpoint)
        return True

    def _put(self, file: Path, folder: str) -> None:
        """Uploads a local file into a folder of the bucket."""
        # An object store has no folders. There, `makedirs` needs rights to the whole bucket, and creates a missing one.
        if self.address.partition("://")[0] not in _OBJECT_STORES:
            self.files.makedirs(folder, exist_ok=True)
        self.files.put_file(str(file), f"{folder}/{file.name}")

    def _remove(self, workdir: Path, name: str) -> None:
        """Deletes the named checkpoint from the bucket, beginning with its list of contents."""
        for file in sorted(self._list_checkpoints(workdir).get(name, []), key=lambda file: file != CONTENTS_FILE):
            self.files.rm_file(self._address_of(workdir, name, file))

    def _list_checkpoints(self, workdir: Path) -> dict[str, list[str]]:
        """The name of each of the training's checkpoints in the bucket, complete or not, with its files' names."""
        self.files.invalidate_cache()
        found: dict[str, list[str]] = {}
        for path in map(Path, self.files.find(self._address_of(workdir))):
            if path.parent.name.startswith("checkpoint-"):
                found.setdefault(path.parent.name, []).append(path.name)
        return found

    def _address_of(self, workdir: Path, *names: str) -> str:
        """The address in the bucket of the training's folder, or of the path `names` inside it."""
        return "/".join([self.address, workdir.name, *names])
