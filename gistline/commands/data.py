"""Show what gistline would use from your data: files, columns, splits and faults."""

import argparse
import json
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from gistline.commands.options import add_overrides

if TYPE_CHECKING:
    from gistline_core.config.data import DataSettings
    from gistline_core.data.profile import Profile
    from gistline_core.data.shape import Shape


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a file, a folder, a remote path or hf:ID")
    parser.add_argument("--task", default="summarize", help="summarize (the default), translate or mlm")
    add_overrides(parser, "data.source=article or data.test=test.csv")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print the profile as JSON")
    output.add_argument("--rows", action="store_true", help="print each row as JSON, before any splitting")


def run(args: argparse.Namespace) -> None:
    from gistline.terminal import print_json
    from gistline_core.config.loading import load_config
    from gistline_core.data.loading import load_splits
    from gistline_core.errors import InputError
    from gistline_core.tasks import TASKS

    if args.task not in TASKS:
        raise InputError(f"--task: {args.task!r} is unknown. Use one of {', '.join(TASKS)}.")
    shape = TASKS[args.task].shape
    settings = load_config(overrides=args.set, flags={"data.path": args.path}).parameters.data
    if args.rows:
        _print_rows(settings, shape)
        return
    with tempfile.TemporaryDirectory(prefix="gistline-") as folder:
        _, profile = load_splits(settings, shape, Path(folder))
    if args.json:
        print_json(profile.model_dump(mode="json"))
    else:
        _print_profile(profile)
    _warn(profile.warnings)


def _print_rows(settings: "DataSettings", shape: "Shape") -> None:
    from gistline_core.data.loading import iter_rows
    from gistline_core.data.profile import Profile

    profile = Profile()
    for row in iter_rows(settings, shape, profile):
        print(json.dumps({"source": row.source, "targets": row.targets}))
    _warn([*profile.warnings, *(f"left out {rows}" for rows in profile.left_out)])


def _print_profile(profile: "Profile") -> None:
    from gistline.terminal import print_facts

    facts = profile.facts()
    for number, example in enumerate(profile.examples, 1):
        texts = [example.source, *(f"→ {target}" for target in example.targets)]
        facts.append((f"Example {number}", "\n".join(" ".join(text.split()) for text in texts)))
    print_facts(facts)


def _warn(warnings: list[str]) -> None:
    from gistline_core.progress import log

    for warning in warnings:
        log.warning(warning)
