"""List, pause, resume and delete scheduled runs."""

import argparse
from typing import TYPE_CHECKING

from gistline.cli.options import add_actions, add_json
from gistline.cli.terminal import print_json
from gistline_core.messages import program, visible

if TYPE_CHECKING:
    from gistline.scheduling.management import Listing

_LABEL_WIDTH = 7


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds a subcommand for each action, with its arguments. An action's docstring is its help."""
    parsers = add_actions(parser, list_, pause, resume, delete)
    add_json(parsers.pop("list"))
    for subparser in parsers.values():
        subparser.add_argument("id", metavar="ID", help="a schedule's id, the beginning of it, or its name")


def run(args: argparse.Namespace) -> None:
    """Runs the chosen action."""
    args.action(args)


def list_(args: argparse.Namespace) -> None:
    """list every schedule, with its next times and how its last run went"""
    from gistline.scheduling.management import list_schedules

    schedules = list_schedules()
    if args.json:
        print_json(schedules)
    elif not schedules:
        print(f'There is no schedule. Try: {program()} --pipeline summarize --data PATH --schedule "0 3 * * *"')
    else:
        print("\n\n".join(map(format_schedule, schedules)))


def pause(args: argparse.Namespace) -> None:
    """start no runs until the schedule is resumed; a run that is under way goes on"""
    from gistline.scheduling.management import set_active

    print(format_schedule(set_active(args.id, active=False)))


def resume(args: argparse.Namespace) -> None:
    """start a paused schedule again; the runs that it missed are skipped"""
    from gistline.scheduling.management import set_active

    print(format_schedule(set_active(args.id, active=True)))


def delete(args: argparse.Namespace) -> None:
    """remove the schedule and its logs; its runs and models stay"""
    from gistline.scheduling.management import delete

    print(f"Deleted {delete(args.id)}.")


def format_schedule(schedule: "Listing") -> str:
    """A schedule as text for the terminal: its name and state, then a labelled line for each fact that it has."""
    last = None
    if schedule.last_started:
        last = f"{schedule.last_status}, started {schedule.last_started.astimezone():%Y-%m-%d %H:%M %Z}"
    facts = {
        "Id": schedule.id,
        "Cron": schedule.cron,
        "Next": ", ".join(f"{time:%Y-%m-%d %H:%M %Z}" for time in schedule.next_times),
        "Last": last,
        "Error": schedule.last_error,
        "Log": schedule.last_log,
    }

    lines = [f"{schedule.name}: {'active' if schedule.active else 'paused'}"]
    for label, text in facts.items():
        if text:
            margin = f"  {label:<{_LABEL_WIDTH}}"
            lines.append(margin + text.replace("\n", "\n" + " " * len(margin)))
    return visible("\n".join(lines))
