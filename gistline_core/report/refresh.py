"""Keeps the top of a version's stored report and model card true, as people vote and the champion changes.

The parts that can change stand between marks. They are written anew from the version's `Digest`, which quotes no text.
The rest of each file is left as it is, so what `forget` took out stays out.
"""

import json
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import UTC, datetime

from pydantic import ValidationError

from gistline_core import migrations
from gistline_core.registry.client import Registry
from gistline_core.registry.descriptions import describe
from gistline_core.registry.history import champions
from gistline_core.registry.run_files import replace_file
from gistline_core.registry.version import MODEL_CARD_FILE, REPORT_FILE, Version
from gistline_core.registry.votes import VoteStore
from gistline_core.report.digest import DIGEST_FILE, Digest
from gistline_core.report.overview import overview_of, present_role
from gistline_core.report.status import Status
from gistline_core.report.templating import render
from gistline_core.report.tradeoff import tradeoff_of

_CARD_TITLE = re.compile(r"^# .*\n", re.MULTILINE)
_PAGE_START = re.compile(r"<main>\n?")


def refresh(registry: Registry, version: Version) -> None:
    """Brings the stored reports up to date after votes on a version, its promotion or its rollback.

    That covers the versions that share its votes, and the present and the previous champion. Only what has changed is
    written, so this is safe to repeat.
    """
    with editing_reports(registry):
        touched = [*VoteStore(registry, version).twins, *champions(registry, version.name)[-2:]]
        numbers = {one.version for one in touched}
        for current in registry.versions(version.name):
            if current.version in numbers and registry.has_file(current, REPORT_FILE):
                _refresh_one(registry, current)


def editing_reports(registry: Registry) -> AbstractContextManager[Callable[[], None]]:
    """The lock for changing stored reports. Without it, one writer could bring back what another has taken out."""
    return registry.exclusive("edit", "reports")


def changing_part(template: str, digest: Digest, status: Status) -> str:
    """One of the parts that `refresh` writes anew, between its marks."""
    overview, tradeoff = overview_of(digest, status), tradeoff_of(digest, status)
    text = render(template, digest=digest, status=status, overview=overview, tradeoff=tradeoff, today=datetime.now(UTC))
    return _marked(template, text)


def _refresh_one(registry: Registry, version: Version) -> None:
    """Updates one version's report, its model card, and its description in MLflow."""
    status = Status.of(registry, version)
    digest = _stored_digest(registry, version)
    files = {
        REPORT_FILE: (["overview.html.jinja", "votes.html.jinja"], "notice.html.jinja", _PAGE_START),
        MODEL_CARD_FILE: (["overview.md.jinja"], "notice.md.jinja", _CARD_TITLE),
    }
    for name, (parts, notice, opening) in files.items():
        text = stored = (registry.read_file(version, name) or b"").decode()
        if digest:
            for template in parts:
                text = _with_part(text, template, changing_part(template, digest, status))
        else:
            text = _with_notice(text, notice, opening, status)
        if text != stored:
            replace_file(registry, version, name, text.encode())

    if digest:
        describe(registry, version, render("answers.md.jinja", overview=overview_of(digest, status)))
    else:
        votes = status.people.sentences() if status.people else ""
        describe(registry, version, f"**{version}: {present_role(status)}.** {votes}\n")


def _stored_digest(registry: Registry, version: Version) -> Digest | None:
    """The version's digest. None if it was stored without one, or if that can no longer be read."""
    try:
        stored = json.loads(registry.read_file(version, DIGEST_FILE) or "{}")
        return Digest(**migrations.DIGEST.upgrade(stored, f"{DIGEST_FILE} of {version}"))
    except (json.JSONDecodeError, UnicodeDecodeError, ValidationError):
        return None


def _with_notice(text: str, template: str, opening: re.Pattern[str], status: Status) -> str:
    """A file that cannot be written anew from a digest, with the version's status after its `opening`."""
    notice = _marked(template, render(template, status=status, role=present_role(status), today=datetime.now(UTC)))
    if _place_of(template).search(text):
        return _with_part(text, template, notice)
    return opening.sub(lambda found: f"{found[0]}{notice}\n", text, count=1)


def _with_part(text: str, template: str, part: str) -> str:
    """The text with a new marked part in place of the old."""
    return _place_of(template).sub(lambda _: part, text, count=1)


def _marked(template: str, text: str) -> str:
    """A rendered part between its marks. No text of a user's can hold one, since each `<` in those is escaped."""
    name = template.partition(".")[0]
    return f"<!-- {name} -->\n{text}<!-- /{name} -->"


def _place_of(template: str) -> re.Pattern[str]:
    """The pattern that finds a template's part with its marks."""
    return re.compile(_marked(template, ".*?"), re.DOTALL)
