"""Flags that several commands share."""

import argparse
from collections.abc import Callable
from typing import Any


def add_subcommand(subparsers: Any, name: str, help_text: str | None) -> argparse.ArgumentParser:
    """Adds a subcommand that accepts `--verbose`, and returns its parser."""
    parser: argparse.ArgumentParser = subparsers.add_parser(
        name, help=help_text, description=help_text, allow_abbrev=False
    )
    add_verbose(parser)
    return parser


def add_actions(parser: argparse.ArgumentParser, *actions: Callable[..., None]) -> dict[str, argparse.ArgumentParser]:
    """Adds a subcommand for each function, and returns their parsers by name.

    A subcommand has its function's name, less a trailing underscore, and the docstring as its help. The chosen
    function becomes `args.action`.
    """
    subparsers = parser.add_subparsers(required=True, metavar="ACTION")
    parsers = {}
    for action in actions:
        name = action.__name__.rstrip("_")
        parsers[name] = add_subcommand(subparsers, name, action.__doc__)
        parsers[name].set_defaults(action=action)
    return parsers


def add_verbose(parser: argparse.ArgumentParser) -> None:
    """Adds `--verbose`. It has no default, so that a subcommand's parser does not undo a `--verbose` given earlier."""
    help_text = "show the libraries' logs and tracebacks"
    parser.add_argument("--verbose", action="store_true", default=argparse.SUPPRESS, help=help_text)


def add_overrides(parser: argparse.ArgumentParser, example: str) -> None:
    """Adds the repeatable `--set KEY=VALUE`, with `example` in its help."""
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=f"a setting, such as {example}")


def add_model(parser: argparse.ArgumentParser) -> None:
    """Adds the positional argument `MODEL`."""
    parser.add_argument("model", metavar="MODEL", help="NAME (its champion), NAME@N, a folder or a hub id")


def add_address(parser: argparse.ArgumentParser, default_port: int) -> None:
    """Adds a server's `--host` and `--port`."""
    host_help = "the address to listen on (default: this machine only); with any other, callers need a token"
    parser.add_argument("--host", default="127.0.0.1", metavar="H", help=host_help)
    parser.add_argument("--port", default=default_port, type=int, metavar="N", help="the port (default: %(default)s)")


def add_stack(parser: argparse.ArgumentParser) -> None:
    """Adds `--stack NAME`."""
    parser.add_argument("--stack", metavar="NAME", help="a ZenML stack to use instead of the active one")


def add_json(parser: argparse.ArgumentParser) -> None:
    """Adds `--json`."""
    parser.add_argument("--json", action="store_true", help="print the result as one JSON document")
