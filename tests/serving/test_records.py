"""The record folder: how long it keeps answers, who can read it, and what happens when it is full or rewritten."""

import resource
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
import requests
from servers import wait_until

from gistline.cli import build_parser
from gistline_core.config import DataSettings
from gistline_core.data.corrections import read_corrections
from gistline_core.data.readers import ReadingLog
from gistline_core.data.server_records import MARK_FILE, Answer, Feedback, file_of, files_of, kept_days, locked
from gistline_core.errors import InputError
from gistline_core.inference.outputs import Output
from gistline_core.serving import server as server_module
from gistline_core.serving.recorder import Recorder
from gistline_core.serving.results import Result
from gistline_core.tasks import TASKS

OLD_ANSWER = (
    '{"id":"2020-10-01-0123abcd-0-0123456789ab","time":"2020-10-01T10:00:00Z","model":"summarize@1",'
    '"source":"Customer: My parcel is late.","text":"A late parcel.","cut_off":false}\n'
)


def old_file(folder, days):
    """Writes a file of answers that is this many days old, and that everyone can read."""
    path = file_of(folder, Answer, str(datetime.now(UTC).date() - timedelta(days)), "0123abcd")
    path.write_text(OLD_ANSWER)
    path.chmod(0o644)
    return path


def mode_of(path):
    return path.stat().st_mode & 0o777


def test_the_folder_remembers_its_days_and_only_the_flag_shortens_them(tmp_path):
    running = Recorder(tmp_path, keep_days=3650)
    kept, expired = old_file(tmp_path, 100), old_file(tmp_path, 4000)
    Recorder(tmp_path, build_parser().parse_args(["serve", "orders"]).keep_days).expire()
    assert kept.exists()
    assert not expired.exists()

    Recorder(tmp_path, keep_days=7)
    running.expire()
    assert not kept.exists()


def test_a_new_folder_keeps_thirty_days(tmp_path):
    recorder = Recorder(tmp_path / "records")
    kept, _ = old_file(recorder.folder, 29), old_file(recorder.folder, 31)
    recorder.expire()
    assert list(files_of(recorder.folder, Answer)) == [kept]


@pytest.mark.parametrize("mark", [None, '{"format_version": 1}'])
def test_a_folder_that_remembers_nothing_loses_nothing_and_becomes_private(tmp_path, caplog, mark):
    old = old_file(tmp_path, 2000)
    if mark:
        (tmp_path / MARK_FILE).write_text(mark)
    tmp_path.chmod(0o755)
    for _ in range(2):
        recorder = Recorder(tmp_path)
        recorder.expire()
    assert old.read_text() == OLD_ANSWER
    assert caplog.text.count("once with --keep-days") == 2

    recorder.corrected(recorder.answered("orders@1", Result("a lamp", Output("lamp"), [])), "better")
    assert mode_of(tmp_path) == 0o700
    assert {mode_of(path) for path in tmp_path.iterdir()} == {0o600}


def test_a_folder_with_other_files_keeps_its_mode(tmp_path):
    (tmp_path / "notes.txt").touch()
    (tmp_path / "notes.txt").chmod(0o644)
    tmp_path.chmod(0o755)
    old = old_file(tmp_path, 1)
    Recorder(tmp_path)
    assert [mode_of(path) for path in (tmp_path, tmp_path / "notes.txt", old)] == [0o755, 0o644, 0o600]


def test_a_damaged_mark_is_refused_and_nothing_is_deleted(tmp_path):
    old = old_file(tmp_path, 2000)
    (tmp_path / MARK_FILE).write_text('{"format_version": 1, "keep_days": -1}')
    with pytest.raises(InputError, match="is damaged"):
        Recorder(tmp_path)
    assert old.exists()


def test_expiry_goes_on_after_an_error(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(server_module, "_CHORE_SECONDS", 0.01)
    recorder = Recorder(tmp_path, keep_days=1)
    obstacle = file_of(tmp_path, Answer, "2000-01-01", "0123abcd")
    obstacle.mkdir()  # it cannot be unlinked
    stopping = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(server_module._repeat, recorder.expire, stopping)
        try:
            wait_until(lambda: "tried again" in caplog.text)
            with locked(tmp_path):
                later = old_file(tmp_path, 5)
            wait_until(lambda: not later.exists())
        finally:
            stopping.set()
    assert caplog.text.count("tried again") == 1


@contextmanager
def no_room(folder):
    """Lets no file of this process grow, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(
        resource.RLIMIT_FSIZE, (sum(path.stat().st_size for path in files_of(folder, Answer)), limits[1])
    )
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextmanager
def unmounted(folder):
    moved = folder.rename(folder.with_name("elsewhere"))
    yield
    moved.rename(folder)


@pytest.mark.parametrize("trouble", [no_room, unmounted])
def test_a_folder_that_takes_no_records_gives_no_ids_and_recovers(start, tmp_path, monkeypatch, trouble):
    monkeypatch.setattr(server_module.log, "disabled", True)  # the tests' captured output is a file too
    folder = tmp_path / "records"
    server = start(record=folder)
    correction = {"id": server.predict("send one red lamp.")["results"][0]["id"], "target": "better"}
    with trouble(folder):
        health = server.get("/health").json()
        (result,) = server.predict("send one blue clock.")["results"]
        chat = server.post("/v1/chat/completions", {"messages": [{"role": "user", "content": "a lamp"}]}).json()
        feedback = server.post("/feedback", correction)
    assert health["recording"] is False
    assert result["id"] is None
    assert result["text"]
    assert chat["id"] == ""
    assert feedback.status_code == 503

    assert server.get("/health").json()["recording"] is True
    assert server.post("/feedback", correction).status_code == 200
    assert server.predict("send one blue clock.")["results"][0]["id"]
    assert [len(path.read_text().splitlines()) for path in files_of(folder, Answer)] == [2]


def test_an_emptied_folder_is_marked_again(tmp_path):
    recorder = Recorder(tmp_path / "records", keep_days=9)
    shutil.rmtree(recorder.folder)
    recorder.folder.mkdir()
    recorder.expire()
    assert kept_days(recorder.folder) == 9


def test_files_can_be_rewritten_under_a_running_server(start, tmp_path):
    server = start(record=tmp_path)
    removed, moved = (result["id"] for result in server.predict("a secret lamp", "a clock")["results"])
    (path,) = files_of(tmp_path, Answer)
    with ThreadPoolExecutor(1) as client, locked(tmp_path):
        waiting = client.submit(server.post, "/feedback", {"id": removed, "target": "better"})
        wait_until(lambda: server.gauge("gistline_requests_in_flight") == 1)
        assert server.get("/health").json()["recording"] is True
        rewritten = tmp_path / "rewritten"
        rewritten.write_text(path.read_text().partition("\n")[2])
        rewritten.replace(path)
    assert waiting.result().status_code == 404

    later = server.predict("a chair")["results"][0]["id"]
    for answer_id in (moved, later):
        assert server.post("/feedback", {"id": answer_id, "target": "better"}).status_code == 200
    assert [len(path.read_text().splitlines()) for path in files_of(tmp_path, Feedback)] == [2]
    assert not any("secret" in path.read_text() for path in tmp_path.iterdir())


def test_an_undone_correction_leaves_the_disk_and_is_not_trained_on(start, tmp_path):
    def learnt():
        rows = read_corrections(DataSettings(corrections=str(tmp_path)), TASKS["summarize"].columns, ReadingLog())
        return [row.targets[0] for row in rows]

    server = start(record=tmp_path)
    kept, undone = (result["id"] for result in server.predict("a lamp", "a clock")["results"])
    server.post("/feedback", {"id": undone, "target": "a slip"})
    server.post("/feedback", {"id": kept, "target": f"like {undone}"})
    Recorder(tmp_path).corrected(undone, "a slip at another server")
    assert len(learnt()) == 3

    first, second = (requests.delete(f"{server.url}/feedback/{undone}", timeout=120) for _ in range(2))
    assert first.json() == {"id": undone, "recorded": False}
    assert second.status_code == 404
    assert learnt() == [f"like {undone}"]
    assert not any("slip" in path.read_text() for path in tmp_path.iterdir())
    assert {mode_of(path) for path in tmp_path.iterdir()} == {0o600}

    server.post("/feedback", {"id": undone, "target": "better"})
    assert learnt()[-1] == "better"


def test_the_models_own_answer_is_no_correction(tmp_path):
    recorder = Recorder(tmp_path)
    answer_id = recorder.answered("orders@1", Result("a lamp and a clock", Output("A lamp. A clock."), []))
    with pytest.raises(InputError, match="own answer"):
        recorder.corrected(answer_id, " A lamp.  A clock.\n", preprocess=str.upper)
    assert not files_of(tmp_path, Feedback)
    assert recorder.corrected(answer_id, "A lamp.\nA clock.").target == "A lamp.\nA clock."
