"""List, pause, resume and delete scheduled runs."""

import argparse
from typing import TYPE_CHECKING

from gistline.commands.options import add_json

if TYPE_CHECKING:
    from gistline.scheduling.schedules import Listing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    for action in (list_, pause, resume, delete):
        one = actions.add_parser(action.__name__.rstrip("_"), help=action.__doc__, description=action.__doc__)
        one.set_defaults(action=action)
        one.add_argument("--verbose", action="store_true", default=argparse.SUPPRESS, help=argparse.SUPPRESS)
        if action is list_:
            add_json(one)
        else:
            one.add_argument("id", metavar="ID", help="a schedule's id, the beginning of it, or its name")


def run(args: argparse.Namespace) -> None:
    args.action(args)


def list_(args: argparse.Namespace) -> None:
    """every schedule, with its next times and how its last firing went"""
    from gistline.scheduling.schedules import listed
    from gistline.terminal import print_json, program

    schedules = listed()
    if args.json:
        print_json([schedule.model_dump(mode="json") for schedule in schedules])
    elif not schedules:
        print(f'There is no schedule. Try: {program()} --pipeline summarize --data PATH --schedule "0 3 * * *"')
    else:
        print("\n\n".join(map(shown, schedules)))


def pause(args: argparse.Namespace) -> None:
    """stop firing until it is resumed; a firing under way goes on"""
    from gistline.scheduling.schedules import set_active

    print(shown(set_active(args.id, False)))


def resume(args: argparse.Namespace) -> None:
    """fire again; missed times are not made up"""
    from gistline.scheduling.schedules import set_active

    print(shown(set_active(args.id, True)))


def delete(args: argparse.Namespace) -> None:
    """remove the schedule and its logs; its runs and models stay"""
    from gistline.scheduling.schedules import delete

    print(f"Deleted {delete(args.id)}.")


def shown(schedule: "Listing") -> str:
    from gistline.terminal import visible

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
