"""The command line: finds the command, runs it, and turns failures into messages and exit codes."""

import argparse
import errno
import gc
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

from gistline.cli import (
    check,
    dashboard,
    data,
    forget,
    label,
    models,
    pipeline,
    predict,
    review,
    schedules,
    score,
    serve,
    worker,
)
from gistline.cli.options import add_subcommand, add_verbose
from gistline_core.errors import GistlineError, explaining_failed_writes
from gistline_core.messages import program, show_error, show_messages

COMMANDS = (data, label, score, check, review, predict, serve, models, forget, dashboard, schedules, worker)
"""The modules of the commands. Each has `add_arguments(parser)` and `run(args)`, and its docstring is its help.

A command imports the heavy libraries only once it runs.
"""


def main() -> NoReturn:
    """Runs the command in `sys.argv`, and exits the process with its exit code."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop as cleanly as on Ctrl-C
    gc.set_threshold(50_000)  # our libraries make millions of lasting objects, and scanning those takes seconds
    code = execute(sys.argv[1:])
    gc.freeze()  # otherwise the garbage collector scans those objects again at exit
    sys.exit(code)


def execute(arguments: Sequence[str]) -> int:
    """Runs one command line and returns its exit code.

    A failure that gistline can explain is printed as a message. Wrong usage exits through argparse.
    """
    parser = build_parser()
    if not arguments:
        parser.print_help(sys.stderr)
        return 2
    if arguments[0] in ("train", "summarize"):
        parser.error("to train a model, use --pipeline summarize --data PATH; to run one, use predict MODEL TEXT")

    args = parser.parse_args(arguments)
    if not args.command and not args.pipeline:
        parser.error("name a pipeline, such as --pipeline summarize, or a command")
    if args.command and args.command != arguments[0]:
        parser.error(f"the command {args.command} goes first, before its flags")

    show_messages(args.verbose)
    try:
        with explaining_failed_writes():
            args.run(args)
            sys.stdout.flush()
    except GistlineError as error:
        if args.verbose:
            traceback.print_exc()
        show_error(str(error))
        return error.exit_code
    except KeyboardInterrupt:
        resumes = args.pipeline or (args.command in ("predict", "label") and args.output)
        show_error("Interrupted. Repeat the command to continue from what was saved." if resumes else "Interrupted.")
        return 1
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # so that the last flush of standard output cannot fail
    return 0


def build_parser() -> argparse.ArgumentParser:
    """The parser of the whole command line: the pipeline's flags, and a subcommand for each of `COMMANDS`."""
    parser = argparse.ArgumentParser(program(), description=pipeline.__doc__, allow_abbrev=False)
    parser.set_defaults(run=pipeline.run, verbose=False)
    pipeline.add_arguments(parser)
    add_verbose(parser)

    subparsers = parser.add_subparsers(
        title="other commands, each with its own --help", dest="command", metavar="COMMAND"
    )
    for command in COMMANDS:
        name = command.__name__.rpartition(".")[2]
        subparser = add_subcommand(subparsers, name, command.__doc__)
        subparser.set_defaults(run=command.run)
        command.add_arguments(subparser)
    return parser
