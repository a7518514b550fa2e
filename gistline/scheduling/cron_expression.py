"""Cron expressions, limited to what every cron and Kubernetes read the same way."""

import re
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

from croniter import CroniterBadDateError, croniter

from gistline_core.errors import InputError

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_WEEKDAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"]
_VALUE = r"([0-9]{1,2}|[a-z]{3})"
_ITEM = re.compile(rf"{_VALUE}|(\*|{_VALUE}-{_VALUE})(/[0-9]{{1,2}})?", re.IGNORECASE)


def parse_cron(expression: str) -> str:
    """The expression as five fields with single spaces."""
    fields = _NICKNAMES.get(expression.strip(), expression).split()
    plain = " ".join(fields)
    if len(fields) != 5:
        cause = "it needs five fields"
    elif odd := [item for item in re.split("[ ,]", plain) if not _ITEM.fullmatch(item)]:
        cause = f"{odd[0]!r} is not a value, a range, `*`, or one of the last two with a step"
    elif any(int(first) > int(last) for first, last in re.findall("([0-9]+)-([0-9]+)", plain)):
        cause = "a range runs backwards"
    elif not croniter.is_valid(plain):
        cause = "a value is out of range"
    elif "*" not in (fields[2], fields[4]) and "*" in fields[2] + fields[4]:
        cause = "crons disagree on a day and a weekday together where one has a `*`; list the values instead"
    elif not next_times(plain, UTC):
        cause = "that date never comes"
    else:
        return portable(plain)
    raise InputError(
        f"schedule: {expression!r} is not a usable cron expression: {cause}.\n"
        'Give minute (0-59), hour (0-23), day (1-31), month (1-12) and weekday (0-6): "0 3 * * *" is 03:00 daily.'
    )


def portable(expression: str) -> str:
    """Spells out what some crons misread: `sat-sun`, `nov-feb`, `3-3`, and 7 for Sunday."""
    fields = zip(expression.split(), ([], [], [], _MONTHS, _WEEKDAYS), strict=False)
    return " ".join(",".join(_portable_item(item, names) for item in field.split(",")) for field, names in fields)


def _portable_item(item: str, names: list[str]) -> str:
    if names is _WEEKDAYS and item == "7":
        return "0"
    if not (found := re.fullmatch(r"(\w+)-(\w+)(?:/(\d+))?", item.lower())):
        return item
    lowest = int(names is _MONTHS)
    first, last = (names.index(end) + lowest if end in names else int(end) for end in found.group(1, 2))
    if first == last:
        return str(first)
    if first < last and not (names is _WEEKDAYS and last == 7):
        return item
    values = range(first, last + len(names) * (last < first) + 1, int(found[3] or 1))
    return ",".join(dict.fromkeys(str((value - lowest) % len(names) + lowest) for value in values))


def next_times(expression: str, zone: tzinfo) -> list[datetime]:
    times = croniter(
        portable(expression), datetime.now(zone), implement_cron_bug=True
    )  # as cron combines day and weekday
    try:
        return [times.get_next(datetime) for _ in range(3)]
    except CroniterBadDateError:
        return []


def system_zone() -> tzinfo:
    """The daemon keeps the machine's time, whatever `TZ` says in this shell."""
    try:
        with Path("/etc/localtime").open("rb") as file:
            return ZoneInfo.from_file(file)
    except FileNotFoundError:
        return UTC
