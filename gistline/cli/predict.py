"""Run a model on a text, on standard input, or on a whole file."""

import argparse
import os
import sys
from dataclasses import replace

from gistline.cli.options import add_model, add_overrides, add_stack
from gistline_core.errors import InputError
from gistline_core.messages import log, visible


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("text", nargs="?", metavar="TEXT", help="default: all of standard input, as one text")
    parser.add_argument("--data", metavar="PATH", help="a table, or a file with one text a line")
    parser.add_argument("--output", metavar="FILE", help="with --data: a .jsonl, .csv or .parquet file")
    add_overrides(parser, "generate.num_beams=4 or data.source=article")
    add_stack(parser)


def run(args: argparse.Namespace) -> None:
    from gistline.launch.request import open_model
    from gistline_core.config import load_config
    from gistline_core.data.preprocessing import preprocessor
    from gistline_core.inference.device import resolve_device
    from gistline_core.inference.records import warn_if_composed

    if bool(args.data) != bool(args.output) or (args.data and args.text is not None):
        raise InputError("Give either a text, or both --data PATH and --output FILE.")
    if args.data:
        _predict_file(args)
        return
    if args.text and os.path.isfile(args.text):  # noqa: PTH113 (pathlib raises for a long text)
        log.warning(f"The text is the name {args.text}. For what is in that file, use --data and --output.")
    if args.text is None and sys.stdin.isatty():
        print("Type or paste the text, then press Ctrl-D.", file=sys.stderr)
    try:
        text = sys.stdin.buffer.read().decode("utf-8-sig") if args.text in (None, "-") else args.text.encode().decode()
    except UnicodeError:
        raise InputError("The text is not UTF-8. Convert it, or give it as a file with --data.") from None
    device = replace(resolve_device(), low_latency=True)
    _, predictor = open_model(args.model, overrides=args.set, stack=args.stack, device=device)
    warn_if_composed(predictor.manifest.inputs)
    preprocess = preprocessor(load_config(overrides=args.set).parameters.data.preprocess)
    (prediction,) = predictor.predict([preprocess(text.strip())])
    print(visible(prediction) if sys.stdout.isatty() else prediction)


def _predict_file(args: argparse.Namespace) -> None:
    from gistline.launch.request import open_model
    from gistline_core.batch.job import predict_file
    from gistline_core.batch.output_file import OutputFile
    from gistline_core.config import load_config

    data = load_config(flags={"data.path": args.data}, overrides=args.set).parameters.data
    OutputFile(args.output)
    model, predictor = open_model(args.model, overrides=args.set, stack=args.stack)
    written = predict_file(predictor, model.name, model.revision, data, args.output)
    print(f"Wrote {written.rows:,} predictions by {model.name} to {written.path}")
