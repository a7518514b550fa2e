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
_TIMES_LISTED = 3


def parse_cron(expression: str) -> str:
    """The expression in portable form, as five fields with single spaces. Raises InputError if it is not usable."""
    fields = _NICKNAMES.get(expression.strip(), expression).split()
    if cause := _problem_with(fields):
        raise InputError(
            f"schedule: {expression!r} is not a usable cron expression: {cause}.\n"
            'Give minute (0-59), hour (0-23), day (1-31), month (1-12) and weekday (0-6): "0 3 * * *" is 03:00 daily.'
        )
    return portable(" ".join(fields))


def _problem_with(fields: list[str]) -> str | None:
    """The reason why these fields are not a usable cron expression, or None if they are one."""
    if len(fields) != 5:
        return "it needs five fields"

    expression = " ".join(fields)
    for item in re.split("[ ,]", expression):
        if not _ITEM.fullmatch(item):
            return f"{item!r} has none of the forms 5, 1-5, 1-5/2, * and */2"
    if any(int(first) > int(last) for first, last in re.findall("([0-9]+)-([0-9]+)", expression)):
        return "a range runs backwards"
    if not croniter.is_valid(expression):
        return "a value is out of range"

    _, _, day, _, weekday = fields
    if day != "*" and weekday != "*" and ("*" in day or "*" in weekday):
        return "cron programs disagree on a day and a weekday together if either has a `*`, so list its values"
    if not next_times(expression, UTC):
        return "that date never comes"
    return None


def portable(expression: str) -> str:
    """The expression with the forms that some crons misread spelled out: `sat-sun`, `nov-feb`, `3-3`, 7 for Sunday."""
    fields = []
    for field, names in zip(expression.split(), ([], [], [], _MONTHS, _WEEKDAYS), strict=False):
        fields.append(",".join(_portable_item(item, names) for item in field.split(",")))
    return " ".join(fields)


def _portable_item(item: str, names: list[str]) -> str:
    """One item of a field's comma-separated list, rewritten as plain numbers if some crons would misread it.

    `names` are the names of the field's values: the months, the weekdays, or none.
    """
    if names is _WEEKDAYS and item == "7":
        return "0"
    match = re.fullmatch(r"(\w+)-(\w+)(?:/(\d+))?", item.lower())
    if not match:
        return item

    lowest = 1 if names is _MONTHS else 0
    first, last = (names.index(end) + lowest if end in names else int(end) for end in match.group(1, 2))
    if first == last:
        return str(first)
    if first < last and not (names is _WEEKDAYS and last == 7):
        return item

    # The range wraps around the end of the week or the year, so its values are listed.
    if last < first:
        last += len(names)
    step = int(match[3] or 1)
    values = [(value - lowest) % len(names) + lowest for value in range(first, last + 1, step)]
    return ",".join(str(value) for value in dict.fromkeys(values))


def next_times(expression: str, zone: tzinfo) -> list[datetime]:
    """The next three times at which the expression fires in this time zone, or an empty list if it never does."""
    # `implement_cron_bug` combines the day and the weekday as cron does.
    times = croniter(portable(expression), datetime.now(zone), implement_cron_bug=True)
    try:
        return [times.get_next(datetime) for _ in range(_TIMES_LISTED)]
    except CroniterBadDateError:
        return []


def system_zone() -> tzinfo:
    """The machine's time zone, or UTC if it has none set. The cron daemon uses it, whatever `TZ` is in this shell."""
    try:
        with Path("/etc/localtime").open("rb") as file:
            return ZoneInfo.from_file(file)
    except FileNotFoundError:
        return UTC
