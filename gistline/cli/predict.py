"""Run a model on a text, on standard input, or on a whole file."""

import argparse
import os
import re
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from gistline.cli.options import add_json, add_model, add_overrides, add_stack
from gistline.cli.terminal import print_json
from gistline_core.errors import GistlineError, InputError
from gistline_core.messages import log, visible

if TYPE_CHECKING:
    from gistline_core.config import DataSettings

_FILE_NAME = re.compile(r"\S+\.(txt|md|csv|tsv|jsonl?|parquet|xlsx|docx?|pdf|html?|gz)", re.IGNORECASE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("text", nargs="?", metavar="TEXT", help="the text (default: all of standard input)")
    parser.add_argument("--data", metavar="PATH", help="a table, or a file with one text a line")
    parser.add_argument("--output", metavar="FILE", help="the .jsonl, .csv or .parquet file to write for --data")
    add_overrides(parser, "generate.num_beams=4 or data.source=article")
    add_stack(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    """Prints the model's output for one text, or writes one for each row of a file."""
    from gistline_core.config import config_for, read_settings

    if bool(args.data) != bool(args.output) or (args.data and args.text is not None):
        raise InputError("Give either a text, or both --data PATH and --output FILE.")
    if args.json and args.data:
        raise InputError("--json is for one text. For a file, give an --output that ends in .jsonl.")

    settings = read_settings(flags={"data.path": args.data}, overrides=args.set)
    data = config_for(None, settings).parameters.data
    if args.data:
        _predict_file(args, settings, data)
    else:
        _predict_text(args, settings, data)


def _predict_text(args: argparse.Namespace, settings: dict[str, Any], data: "DataSettings") -> None:
    """Prints the model's output for the one text in the arguments or on standard input."""
    from gistline.launch.request import open_model
    from gistline_core.data.preprocessing import preprocessor
    from gistline_core.inference.device import resolve_device
    from gistline_core.inference.records import warn_if_composed

    text = _read_text(args.text)
    _, predictor = open_model(args.model, settings, args.stack, replace(resolve_device(), low_latency=True))
    warn_if_composed(predictor.manifest.inputs)
    (output,) = predictor.run([preprocessor(data.preprocess)(predictor.source_of(text.strip()))])
    for warning in output.warnings:
        log.warning(warning)
    if args.json:
        print_json(output.as_record())
    elif output.withheld and (guard := predictor.manifest.guard):
        # An error, since a script could not tell an empty line from an empty summary.
        raise GistlineError(
            f"There is no answer. Its confidence is {output.confidence:g}, and the guard requires {guard.threshold:g}."
        )
    else:
        print(visible(output.text) if sys.stdout.isatty() else output.text)


def _read_text(argument: str | None) -> str:
    """The text to answer: the argument, or all of standard input if the argument is None or `-`."""
    if argument and _is_a_path(argument):
        raise InputError(
            f"{argument} is the name of a file or folder, not a text.\n"
            "For a file that is one text, use `predict MODEL < FILE`; for a text in each row, use --data and --output. "
            "If it is the text, give it on standard input."
        )
    if argument is None and sys.stdin.isatty():
        print("Type or paste the text, then press Ctrl-D.", file=sys.stderr)

    try:
        if argument is None or argument == "-":
            return sys.stdin.buffer.read().decode("utf-8-sig")
        return argument.encode().decode()  # fails for bytes that the shell passed undecoded
    except UnicodeError:
        raise InputError("The text is not UTF-8. Convert it, or give it as a file with --data.") from None


def _is_a_path(argument: str) -> bool:
    """Whether the argument names a file or a folder, or looks like a file's name, which may be mistyped."""
    return os.path.exists(argument) or bool(_FILE_NAME.fullmatch(argument))  # noqa: PTH110 (pathlib raises if long)


def _predict_file(args: argparse.Namespace, settings: dict[str, Any], data: "DataSettings") -> None:
    """Writes the model's output for each row of `--data` to `--output`, and prints the number of rows."""
    from gistline.launch.request import open_model
    from gistline_core.batch.job import predict_file
    from gistline_core.batch.output_file import OutputFile

    OutputFile(args.output)  # refuses a place that cannot be written, before the model is loaded
    model, predictor = open_model(args.model, settings, args.stack)
    written = predict_file(predictor, model.name, model.revision, data, args.output)
    print(f"Wrote {written.rows:,} predictions by {model.name} to {written.path}")
