"""Show what gistline would use from your data: files, columns, splits and faults."""

import argparse
import json
import tempfile
from pathlib import Path

from gistline.cli.options import add_overrides
from gistline.cli.terminal import print_facts, print_json
from gistline_core.errors import InputError
from gistline_core.messages import log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a file, a folder, a remote path or hf:ID")
    parser.add_argument("--task", default="summarize", help="summarize (the default), translate or mlm")
    add_overrides(parser, "data.source=article or data.test=test.csv")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print this overview of the data as JSON")
    output.add_argument("--rows", action="store_true", help="print each row as JSON, before any splitting")


def run(args: argparse.Namespace) -> None:
    """Reads the data and prints its profile, or with `--rows` each cleaned row. Warnings are logged last."""
    from gistline_core.config import load_config
    from gistline_core.data.loading import clean_rows, load_splits
    from gistline_core.data.profile import Profile
    from gistline_core.data.readers import find_tables
    from gistline_core.tasks import TASKS

    if args.task not in TASKS:
        raise InputError(f"--task: {args.task!r} is unknown. Use one of {', '.join(TASKS)}.")
    spec = TASKS[args.task].columns
    settings = load_config(overrides=args.set, flags={"data.path": args.path}).parameters.data

    if args.rows:
        profile = Profile()
        for _, row in clean_rows(find_tables(settings, spec, profile.warnings), settings, spec, profile):
            print(json.dumps({"source": row.source, "targets": row.targets}))
        profile.warnings += [f"left out {rows}" for rows in profile.left_out]
    else:
        with tempfile.TemporaryDirectory(prefix="gistline-") as folder:
            _, profile = load_splits(settings, spec, Path(folder))
        facts = profile.facts()
        for number, example in enumerate(profile.examples, 1):
            texts = [" ".join(example.source.split()), *(f"→ {target.strip()}" for target in example.targets)]
            facts.append((f"Example {number}", "\n".join(texts)))
        if args.json:
            print_json(profile)
        else:
            print_facts(facts)

    for warning in profile.warnings:
        log.warning(warning)
