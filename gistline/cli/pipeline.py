"""Fine-tune a model on your texts, score it, register it, and promote it only if it is really better."""

import argparse
import sys
from contextlib import redirect_stdout
from typing import Any

from gistline.cli.options import add_json, add_overrides, add_stack
from gistline.cli.schedules import shown
from gistline.cli.terminal import print_facts, print_json
from gistline_core.messages import log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--pipeline", metavar="NAME", help="summarize, translate, mlm, evaluate, predict or monitor")
    add("--data", metavar="PATH", help="a file, a folder, a remote path or hf:ID (default: a built-in sample)")
    add("--model", help="small (the default), base, large, a folder, NAME, NAME@N or a hub id")
    add("--name", help="the name to register the model under (default: the pipeline's)")
    add("--output", metavar="FILE", help="where predict writes: .jsonl, .csv or .parquet")
    add("--search", type=int, metavar="N", help="try N settings on the validation rows, and go on with the best")
    add("--no-promote", action="store_true", help="register the model, but leave the champion as it is")
    add("--config", action="append", default=[], metavar="FILE", help="a YAML file; later ones win")
    add_overrides(parser, "train.num_train_epochs=1")
    add_stack(parser)
    add("--schedule", metavar="CRON", help='run it at these times instead of now, such as "0 3 * * *"')
    add("--no-cache", action="store_true", help="run every step afresh")
    add("--dry-run", action="store_true", help="show the resolved config, the steps and the memory need")
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    from gistline.launch.request import build_request
    from gistline.scheduling.cron_expression import parse_cron

    flags = {"data.path": args.data, "model.name": args.model, "name": args.name, "output": args.output}
    flags |= {"promote": False if args.no_promote else None, "enable_cache": False if args.no_cache else None}
    flags |= {"schedule": args.schedule, "search.trials": args.search}
    given = {key: value for key, value in flags.items() if value is not None}
    with redirect_stdout(sys.stderr):  # whatever a library prints is not the result
        request = build_request(args.pipeline, args.config, given, args.set, args.stack)
        if request.config.schedule is not None:
            parse_cron(request.config.schedule)
        if args.dry_run:
            from gistline.launch.dry_run import dry_run

            found = dry_run(request)
        elif request.config.schedule:
            from gistline.scheduling.creation import create

            schedule = create(request)
        else:
            from gistline.launch.run import run_request

            result = run_request(request)

    if args.dry_run:
        print_json(found) if args.json else _print_dry_run(found)
    elif request.config.schedule:
        print_json(schedule) if args.json else print(shown(schedule))
    elif args.json:
        for warning in result.warnings:
            log.warning(warning)
        print_json(result)
    else:
        from gistline.cli.run_summary import print_summary

        print_summary(result)


def _print_dry_run(found: dict[str, Any]) -> None:
    from ruamel.yaml import YAML

    YAML().dump(found["config"], sys.stdout)
    print()
    print_facts(found["facts"].items())
