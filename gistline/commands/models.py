"""List, show, promote, roll back, export and prune registered models."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from gistline.commands.options import add_json, add_stack

if TYPE_CHECKING:
    from gistline_core.registry.version import Version


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    parsers = {}
    for action in (list_, show, promote, rollback, export, prune):
        name = action.__name__.rstrip("_")
        parsers[name] = actions.add_parser(name, help=action.__doc__, description=action.__doc__)
        parsers[name].set_defaults(action=action)
        parsers[name].add_argument("--verbose", action="store_true", default=argparse.SUPPRESS, help=argparse.SUPPRESS)
        add_stack(parsers[name])
    parsers["list"].add_argument("name", nargs="?", metavar="NAME")
    for name in ("show", "export"):
        parsers[name].add_argument("model", metavar="MODEL", help="NAME@N, or NAME for its champion")
    parsers["export"].add_argument("folder", metavar="DIR", type=Path)
    parsers["export"].add_argument("--ctranslate2", action="store_true", help="also convert it, into DIR/ctranslate2")
    parsers["promote"].add_argument("model", metavar="NAME@N")
    parsers["rollback"].add_argument("name", metavar="NAME")
    parsers["prune"].add_argument("--yes", action="store_true", help="do not ask first")
    add_json(parsers["list"])
    add_json(parsers["show"])


def run(args: argparse.Namespace) -> None:
    args.action(args)


def list_(args: argparse.Namespace) -> None:
    """the versions of one name, or of all"""
    from gistline.stack import find_registry
    from gistline.terminal import print_json, program

    registry = find_registry(args.stack)
    names = [args.name] if args.name else registry.names()
    versions = {name: found for name in names if (found := registry.versions(name))}
    if args.json:
        print_json([version.model_dump(mode="json") for found in versions.values() for version in found])
    elif not versions:
        print(f"No model is registered{f' as {args.name}' * bool(args.name)}. Try: {program()} --pipeline summarize")
    else:
        for found in versions.values():
            _print_versions(found)


def show(args: argparse.Namespace) -> None:
    """one version: its scores, its verdict and what it was made from"""
    from gistline.stack import find_registry
    from gistline.terminal import print_facts, print_json
    from gistline_core.inference.manifest import Manifest
    from gistline_core.report.pages import MODEL_CARD_FILE, REPORT_FILE
    from gistline_core.scoring.evaluation import PREDICTIONS_FILE
    from gistline_core.scoring.statistics import label

    registry = find_registry(args.stack)
    version = registry.get(args.model)
    folder, files = registry.folder(version), registry.files(version)
    named = {
        "config": "config.json",
        "report": REPORT_FILE,
        "model_card": MODEL_CARD_FILE,
        "predictions": PREDICTIONS_FILE,
    }
    places = {"model_dir": str(folder)} | {key: f"{files}/{name}" for key, name in named.items()}
    decoding = Manifest.read(folder).decoding.model_dump(exclude_none=True)
    if args.json:
        print_json(version.model_dump(mode="json") | {"decoding": decoding} | places)
        return
    facts = {
        "Version": " ".join([str(version), *(f"({alias})" for alias in version.aliases)]),
        "Created": f"{version.created.astimezone():%Y-%m-%d %H:%M %Z}",
        "Scores": ", ".join(f"{label(name)} {value:.1f}" for name, value in version.metrics.items()),
        "Verdict": version.reason or "none yet",
        "Promoted": {"gate": "by the gate", "hand": "by hand"}.get(version.promoted_by or "", "never"),
        "Base model": f"{version.base_model}, revision {version.base_revision}",
        "Data": f"fingerprint {version.data_fingerprint}",
        "Decoding": ", ".join(f"{key} {value}" for key, value in decoding.items()),
        "ZenML run": version.zenml_run_id,
        "MLflow run": version.mlflow_run_id,
    }
    print_facts(facts.items())
    print("\n" + "\n".join(f"{key.replace('_', ' ').capitalize()}: {place}" for key, place in places.items()))


def promote(args: argparse.Namespace) -> None:
    """make a version the champion, by hand"""
    from gistline.housekeeping import promote

    print(f"{promote(args.model, args.stack)} is the champion.")


def rollback(args: argparse.Namespace) -> None:
    """go back to the previous champion"""
    from gistline.housekeeping import rollback

    withdrawn, restored = rollback(args.name, args.stack)
    print(f"{restored} is the champion again. {withdrawn} can now be promoted only by hand.")


def export(args: argparse.Namespace) -> None:
    """write a plain Hugging Face folder, with its model card"""
    from gistline.stack import find_registry
    from gistline_core.report.export import export

    registry = find_registry(args.stack)
    version = registry.get(args.model)
    export(registry, version, args.folder, args.ctranslate2)
    print(f"Exported {version} to {args.folder}")


def prune(args: argparse.Namespace) -> None:
    """delete all versions but each champion and the one before it"""
    from gistline.housekeeping import prune

    def agreed(doomed: list[str]) -> bool:
        print("\n  ".join(["To be deleted:", *doomed]), flush=True)
        if not args.yes and not sys.stdin.isatty():
            print("Nothing was deleted. Add --yes to go ahead.")
            return False
        return bool(args.yes) or input("Delete these? [y/N] ").strip().lower() in ("y", "yes")

    if message := prune(agreed, args.stack):
        print(message)


def _print_versions(versions: list["Version"]) -> None:
    from rich import box
    from rich.table import Table

    from gistline.terminal import console, plain
    from gistline_core.scoring.statistics import label

    metrics = [name for name in versions[-1].metrics if name not in ("gen_len", "at_limit")][:3]
    table = Table("Version", "Alias", "Created", box=box.SIMPLE_HEAD, pad_edge=False)
    for name in metrics:
        table.add_column(plain(label(name)), justify="right")
    for version in versions:
        by_hand = " (by hand)" * (version.promoted_by == "hand" and "champion" in version.aliases)
        scores = (f"{version.metrics[name]:.1f}" if name in version.metrics else "" for name in metrics)
        created = f"{version.created.astimezone():%Y-%m-%d %H:%M}"
        table.add_row(plain(str(version)), plain(", ".join(version.aliases) + by_hand), created, *scores)
    console().print(table)
    if len({version.data_fingerprint for version in versions}) > 1:
        console().print(plain("These were scored on different data. `models show` has each one's comparison.", "dim"))
