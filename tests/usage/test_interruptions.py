"""Commands that the user breaks off end cleanly."""

import io
from unittest.mock import Mock

import psutil

from gistline.cli import dashboard, models


def test_ctrl_d_declines_to_prune(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", terminal)
    assert models._confirm(["support@1"], yes=False) is False


def test_a_dashboard_stops_although_one_of_its_workers_has_just_ended(monkeypatch):
    server, worker, ended = Mock(), Mock(), Mock(terminate=Mock(side_effect=psutil.NoSuchProcess(2)))
    monkeypatch.setattr(psutil, "Process", lambda pid: Mock(children=lambda recursive: [ended, worker]))
    dashboard._stop(server)
    worker.terminate.assert_called_once()
    server.terminate.assert_called_once()
