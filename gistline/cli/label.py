"""Have a teacher, such as an LLM, write a summary for each row that has none."""

import argparse
from typing import TYPE_CHECKING

from gistline.cli.options import add_json, add_overrides, add_stack
from gistline.cli.terminal import print_facts, print_json
from gistline_core.errors import InputError
from gistline_core.messages import log

if TYPE_CHECKING:
    from gistline_core.batch.teacher.file_job import LabelledFile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", metavar="PATH", help="a table, a file with one text a line, or a folder with one text a file")
    add("--teacher", required=True, help="the base URL of an OpenAI-compatible API, or a model's name or folder")
    add("--output", metavar="FILE", help="the .jsonl, .csv or .parquet file to write")
    add("--dry-run", action="store_true", help="show the requests, tokens and cost, and send nothing")
    add_overrides(parser, "teacher.model=NAME or teacher.max_requests=100")
    add_stack(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    """Writes each row with its summary to `--output`, or with `--dry-run` says what that would take."""
    if not args.output and not args.dry_run:
        raise InputError("Give --output FILE, or --dry-run to see the requests, tokens and cost.")

    from gistline.launch.stack import find_registry
    from gistline_core.batch.teacher.file_job import label_file
    from gistline_core.config import load_config
    from gistline_core.registry.forgetting.ledger import all_forgotten

    flags = {"data.path": args.path, "teacher.name": args.teacher, "output": args.output}
    parameters = load_config(flags=flags, overrides=args.set).parameters
    registry = find_registry(args.stack)
    result = label_file(parameters, registry, all_forgotten(registry), args.dry_run)

    if args.json:
        counts = {name: getattr(result, name) for name in ("output", "rows", "had_summary", "asked_again")}
        print_json(counts | dict(result.teaching) | dict(result.usage))
    else:
        print_facts(_facts(result, parameters.teacher.max_requests))
    for warning in result.teaching.warnings():
        log.warning(warning)


def _facts(result: "LabelledFile", max_requests: int | None) -> list[tuple[str, str]]:
    """The result as pairs of a label and a text."""
    from gistline_core.batch.teacher.usage import Estimate

    rows = ("Rows", f"{result.rows:,}, of which {result.had_summary:,} had a summary already")
    if isinstance(result.usage, Estimate):
        return [rows, ("Teacher", result.teaching.teacher), *result.usage.facts(max_requests)]
    again = [("Asked twice", f"{result.asked_again:,}")] if result.asked_again else []
    took = ("Took", str(result.usage))
    return [rows, ("Teacher", str(result.teaching)), *again, took, ("Output", str(result.output))]
