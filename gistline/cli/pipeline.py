"""Fine-tune a model on your texts, score it, register it, and promote it only if it is really better."""

import argparse
import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

from gistline.cli.options import add_json, add_overrides, add_stack
from gistline.cli.schedules import format_schedule
from gistline.cli.terminal import print_facts, print_json
from gistline_core.errors import InputError
from gistline_core.messages import log

if TYPE_CHECKING:
    from gistline.launch.request import Request


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--pipeline", metavar="NAME", help="summarize, translate, mlm, evaluate, predict or monitor")
    add("--data", metavar="PATH", help="a file, a folder, a remote path or hf:ID (default: a built-in sample)")
    add("--model", help="small, base or large for T5, a folder, NAME, NAME@N or a hub id (default: a flan-T5)")
    add("--teacher", help="an OpenAI-compatible API's base URL, or a model, that writes the missing summaries")
    add("--minutes", type=float, metavar="N", help="choose the model and its training to fit in this many minutes")
    add("--name", help="the name to register the model under (default: the pipeline's)")
    add("--output", metavar="FILE", help="the .jsonl, .csv or .parquet file that the predict pipeline writes")
    add("--search", type=int, metavar="N", help="try N settings on the validation rows, and go on with the best")
    add("--no-promote", action="store_true", help="register the model, but leave the champion as it is")
    add("--config", action="append", default=[], metavar="FILE", help="a YAML file of settings; a later file wins")
    add_overrides(parser, "train.num_train_epochs=1")
    add_stack(parser)
    add("--schedule", metavar="CRON", help='run it at these times instead of now, such as "0 3 * * *"')
    add("--no-cache", action="store_true", help="run every step afresh")
    add("--dry-run", action="store_true", help="show the settings, training steps and memory needed, and run nothing")
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    """Runs the pipeline, or schedules it, or with `--dry-run` prints what it would do."""
    from gistline.launch.request import Request
    from gistline.scheduling.cron_expression import parse_cron
    from gistline_core.config import read_settings

    if args.teacher is not None and args.pipeline != "summarize":
        raise InputError("--teacher is for --pipeline summarize. To write summaries into a file, use `label`.")
    flags = {
        "data.path": args.data,
        "model.name": args.model,
        "teacher.name": args.teacher,
        "minutes": args.minutes,
        "name": args.name,
        "output": args.output,
        "schedule": args.schedule,
        "search.trials": args.search,
    }
    given = {key: value for key, value in flags.items() if value is not None}
    if args.no_promote:
        given["promote"] = False
    if args.no_cache:
        given["enable_cache"] = False

    request = Request(pipeline=args.pipeline, settings=read_settings(args.config, given, args.set), stack=args.stack)
    schedule = request.settings.get("schedule")
    if schedule is not None:
        parse_cron(schedule)  # refuses a bad expression, in a dry run too

    if args.dry_run:
        _dry_run(request, args.json)
    elif schedule:
        _schedule(request, args.json)
    else:
        _run_now(request, args.json)


def _dry_run(request: "Request", as_json: bool) -> None:
    """Prints the request's resolved configuration and what the run would take, without running it."""
    from ruamel.yaml import YAML

    from gistline.launch.dry_run import dry_run

    with redirect_stdout(sys.stderr):  # whatever a library prints is not the result
        plan = dry_run(request)
    if as_json:
        print_json(plan)
        return
    YAML().dump(plan["config"], sys.stdout)
    print()
    print_facts(plan["facts"].items())


def _schedule(request: "Request", as_json: bool) -> None:
    """Creates the request's schedule, and prints it."""
    from gistline.scheduling.creation import create

    with redirect_stdout(sys.stderr):
        schedule = create(request)
    if as_json:
        print_json(schedule)
    else:
        print(format_schedule(schedule))


def _run_now(request: "Request", as_json: bool) -> None:
    """Runs the request, and prints the result as a summary or as JSON."""
    from gistline.cli.run_summary import print_summary
    from gistline.launch.run import run_request

    with redirect_stdout(sys.stderr):
        result = run_request(request)
    if as_json:
        for warning in result.warnings:
            log.warning(warning)
        print_json(result)
    else:
        print_summary(result)
