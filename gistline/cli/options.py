"""Flags that several commands share."""

import argparse
from collections.abc import Callable
from typing import Any


def add_subcommand(subparsers: Any, name: str, about: str | None) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = subparsers.add_parser(name, help=about, description=about, allow_abbrev=False)
    add_verbose(parser)
    return parser


def add_actions(parser: argparse.ArgumentParser, *actions: Callable[..., None]) -> dict[str, argparse.ArgumentParser]:
    """A subcommand for each function, which becomes `args.action`."""
    subparsers, parsers = parser.add_subparsers(required=True, metavar="ACTION"), {}
    for action in actions:
        name = action.__name__.rstrip("_")
        parsers[name] = add_subcommand(subparsers, name, action.__doc__)
        parsers[name].set_defaults(action=action)
    return parsers


def add_verbose(parser: argparse.ArgumentParser) -> None:
    about = "show the libraries' logs and tracebacks"
    parser.add_argument("--verbose", action="store_true", default=argparse.SUPPRESS, help=about)


def add_overrides(parser: argparse.ArgumentParser, example: str) -> None:
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=f"a setting, such as {example}")


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="NAME (its champion), NAME@N, a folder or a hub id")


def add_stack(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stack", metavar="NAME", help="a ZenML stack to use instead of the active one")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as one JSON document")
