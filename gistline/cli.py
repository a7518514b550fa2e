"""The command line: finds the command, runs it, and turns failures into messages and exit codes."""

import argparse
import errno
import gc
import importlib
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from types import ModuleType
from typing import NoReturn

from gistline_core.errors import GistlineError

COMMANDS = ("data", "score", "predict", "serve", "models", "dashboard", "schedules")


def main() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop as cleanly as on Ctrl-C
    gc.set_threshold(50_000)  # our libraries make millions of lasting objects, and searching those takes seconds
    sys.exit(execute(sys.argv[1:]))


def execute(arguments: Sequence[str]) -> int:
    parser = build_parser(arguments[0] if arguments and arguments[0] in COMMANDS else "pipeline")
    if not arguments:
        parser.print_help(sys.stderr)
        return 2
    args = parser.parse_args(arguments[1:] if arguments[0] in COMMANDS else arguments)

    from gistline.terminal import show_error, show_messages

    show_messages(args.verbose)
    try:
        args.run(args)
        sys.stdout.flush()
    except GistlineError as error:
        if args.verbose:
            traceback.print_exc()
        show_error(str(error))
        return error.exit_code
    except KeyboardInterrupt:
        show_error("Interrupted. The same command goes on from what was saved.")
        return 1
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        show_error(f"The disk is full ({error}).\nFree some space (`models prune` can), and run the command again.")
        return 1
    return 0


def build_parser(name: str) -> argparse.ArgumentParser:
    from gistline.terminal import program

    command = _command(name)
    others = "\n".join(f"  {other:<11}{_summary(_command(other))}" for other in COMMANDS)
    parser = argparse.ArgumentParser(
        prog=program() if name == "pipeline" else f"{program()} {name}",
        description=command.__doc__,
        epilog=f"other commands, each with its own --help:\n{others}" if name == "pipeline" else None,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.add_arguments(parser)
    parser.add_argument("--verbose", action="store_true", help="show the libraries' logs and tracebacks")
    parser.set_defaults(run=command.run)
    return parser


def _command(name: str) -> ModuleType:
    return importlib.import_module(f"gistline.commands.{name}")


def _summary(command: ModuleType) -> str:
    return (command.__doc__ or "").splitlines()[0]
