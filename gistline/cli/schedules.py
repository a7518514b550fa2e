"""List, pause, resume and delete scheduled runs."""

import argparse
from typing import TYPE_CHECKING

from gistline.cli.options import add_actions, add_json
from gistline.cli.terminal import print_json
from gistline_core.messages import program, visible

if TYPE_CHECKING:
    from gistline.scheduling.management import Listing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parsers = add_actions(parser, list_, pause, resume, delete)
    add_json(parsers.pop("list"))
    for one in parsers.values():
        one.add_argument("id", metavar="ID", help="a schedule's id, the beginning of it, or its name")


def run(args: argparse.Namespace) -> None:
    args.action(args)


def list_(args: argparse.Namespace) -> None:
    """every schedule, with its next times and how its last run went"""
    from gistline.scheduling.management import listed

    schedules = listed()
    if args.json:
        print_json(schedules)
    elif not schedules:
        print(f'There is no schedule. Try: {program()} --pipeline summarize --data PATH --schedule "0 3 * * *"')
    else:
        print("\n\n".join(map(shown, schedules)))


def pause(args: argparse.Namespace) -> None:
    """start no run until it is resumed; one that is under way goes on"""
    from gistline.scheduling.management import set_active

    print(shown(set_active(args.id, False)))


def resume(args: argparse.Namespace) -> None:
    """start its runs again; missed times are not made up"""
    from gistline.scheduling.management import set_active

    print(shown(set_active(args.id, True)))


def delete(args: argparse.Namespace) -> None:
    """remove the schedule and its logs; its runs and models stay"""
    pass

    from gistline.scheduling.management import delete

    print(f"Deleted {delete(args.id)}.")


def shown(schedule: "Listing") -> str:

    started = schedule.last_started
    facts = {
        "Id": schedule.id,
        "Cron": schedule.cron,
        "Next": ", ".join(f"{time:%Y-%m-%d %H:%M %Z}" for time in schedule.next_times),
        "Last": started and f"{schedule.last_status}, started {started.astimezone():%Y-%m-%d %H:%M %Z}",
        "Error": schedule.last_error,
        "Log": schedule.last_log,
    }
    lines = [f"  {label:<7}{text}".replace("\n", "\n" + " " * 9) for label, text in facts.items() if text]
    return visible("\n".join([f"{schedule.name}: {'active' if schedule.active else 'paused'}", *lines]))
