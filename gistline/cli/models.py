"""List, show, compare, promote, roll back, export and prune registered models."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gistline.cli.options import add_actions, add_json, add_overrides, add_stack
from gistline.cli.terminal import console, plain, print_facts, print_json, score_table, size_text
from gistline_core.messages import log, program

if TYPE_CHECKING:
    from gistline_core.registry.client import Registry
    from gistline_core.registry.version import Version

_MOST_METRICS_LISTED = 5
_UNLISTED_METRICS = ("gen_len", "at_limit", "rougeLsum")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds a subcommand for each action, with its arguments. An action's docstring is its help."""
    parsers = add_actions(parser, list_, show, compare, promote, rollback, export, prune)
    for subparser in parsers.values():
        add_stack(subparser)
    parsers["list"].add_argument("name", nargs="?", metavar="NAME")
    for name in ("show", "export"):
        parsers[name].add_argument("model", metavar="MODEL", help="NAME@N, or NAME for its champion")
    parsers["export"].add_argument("folder", metavar="DIR", type=Path)
    parsers["export"].add_argument(
        "--ctranslate2", action="store_true", help="also write it for CTranslate2, in DIR/ctranslate2"
    )
    parsers["export"].add_argument(
        "--with-data", action="store_true", help="add the test rows, the report and the hashes of the training rows"
    )
    parsers["promote"].add_argument("model", metavar="NAME@N")
    parsers["rollback"].add_argument("name", metavar="NAME")
    parsers["prune"].add_argument("--yes", action="store_true", help="do not ask first")
    for name in ("promote", "rollback"):
        parsers[name].add_argument("--reason", metavar="TEXT", help="your reason, which `models show` lists later")
    parsers["compare"].add_argument("models", nargs=2, metavar="MODEL", help="the second is tested against the first")
    parsers["compare"].add_argument("--data", metavar="PATH", help="the test data (default: the second's test rows)")
    parsers["compare"].add_argument("--output", metavar="FILE", type=Path, help="where the HTML report goes")
    add_overrides(parsers["compare"], "'score.slices=[topic]'")
    for name in ("list", "show", "compare"):
        add_json(parsers[name])


def run(args: argparse.Namespace) -> None:
    """Runs the chosen action on the stack's registry."""
    from gistline.launch.stack import find_registry

    args.action(find_registry(args.stack), args)


def list_(registry: "Registry", args: argparse.Namespace) -> None:
    """list the versions of one name, or of all names"""
    names = [args.name] if args.name else registry.names()
    groups = [registry.versions(name) for name in names]
    groups = [versions for versions in groups if versions]

    if args.json:
        print_json([_as_json(registry, version) for versions in groups for version in versions])
    elif not groups:
        as_name = f" as {args.name}" if args.name else ""
        print(f"No model is registered{as_name}. Try: {program()} --pipeline summarize")
    else:
        for versions in groups:
            _print_versions(registry, versions)


def show(registry: "Registry", args: argparse.Namespace) -> None:
    """show a version's scores, what reviewers found, its verdict and what it was made from"""
    from gistline_core.models.folder import read_manifest
    from gistline_core.registry.labels import LabelSummary, labels_of, preferences_of
    from gistline_core.registry.version import MODEL_CARD_FILE, REPORT_FILE, RUN_CONFIG_FILE
    from gistline_core.scoring.evaluation import PREDICTIONS_FILE
    from gistline_core.scoring.metrics import label

    version = registry.get(args.model)
    folder = registry.place(version)
    files = registry.files(version)
    file_names = {
        "config": RUN_CONFIG_FILE,
        "report": REPORT_FILE,
        "model_card": MODEL_CARD_FILE,
        "predictions": PREDICTIONS_FILE,
    }
    paths = {"model_dir": str(folder)} | {key: f"{files}/{name}" for key, name in file_names.items()}

    if damage := registry.damage(version):
        log.warning(f"{version} is damaged: {damage}.")
    decoding = {} if damage else read_manifest(folder).decoding.model_dump(exclude_none=True)
    labels = LabelSummary.of(labels_of(registry, version))
    preferences = preferences_of(registry, version)
    if args.json:
        votes = {"review": labels, "preferences": preferences}
        print_json(_as_json(registry, version) | {"decoding": decoding, "guard": version.guard} | votes | paths)
        return

    reviews = [waiting_line(registry, version)] if version.waiting else []
    reviews += [labels.sentences(), labels.judge.sentences()] if labels else []
    reviews += [preference.sentences(str(version)) for preference in preferences]
    earlier_verdicts = [f"{one.date.astimezone():%Y-%m-%d %H:%M}: {one.reason}" for one in version.verdicts[:-1]]
    facts = {
        "Version": " ".join([str(version), *(f"({alias})" for alias in version.aliases)]),
        "Created": f"{version.created.astimezone():%Y-%m-%d %H:%M %Z}",
        "Scores": ", ".join(f"{label(name)} {value:.1f}" for name, value in version.metrics.items()),
        "Review": "\n".join(reviews),
        "Verdict": version.reason or "none yet",
        "Earlier verdicts": "\n".join(earlier_verdicts),
        "Promoted": {"gate": "by the gate", "hand": "by hand"}.get(version.promoted_by or "", "never"),
        "Notes": "\n".join(version.notes),
        "Base model": f"{version.base_model}, revision {version.base_revision}",
        "Data": f"fingerprint {version.data_fingerprint}",
        "Decoding": ", ".join(f"{key} {value}" for key, value in decoding.items()),
        "Guard": version.guard.description if version.guard else "",
        "ZenML run": version.zenml_run_id,
        "MLflow run": version.mlflow_run_id,
    }
    print_facts((name, text) for name, text in facts.items() if text)
    print("\n" + "\n".join(f"{key.replace('_', ' ').capitalize()}: {path}" for key, path in paths.items()))


def compare(registry: "Registry", args: argparse.Namespace) -> None:
    """test two models on the same rows, list the settings that differ, and write a report"""
    from gistline import api
    from gistline_core.config.loading import settings_of
    from gistline_core.report.recipe import setting_in_words
    from gistline_core.scoring.metrics import figure, in_tables

    result = api.compare(
        *args.models, data=args.data, output=args.output, settings=settings_of(args.set), stack=args.stack
    )
    if args.json:
        print_json(result)
        return

    out = console()
    for names in in_tables(result.metrics[1]):
        table = score_table([f"{result.comparison.rows:,} rows" if result.comparison else ""], names)
        for model, scores in zip(result.models, result.metrics, strict=True):
            table.add_row(plain(model), *(figure(scores[name]) for name in names))
        out.print(table)

    print_facts((key, " → ".join(map(setting_in_words, values))) for key, values in (result.settings or {}).items())
    out.print(plain(f"\n{result.models[1]}:", "bold"), plain(result.reason or ""))
    if result.truth:
        out.print(plain(result.truth))
    for warning in result.warnings:
        log.warning(warning)
    out.print(plain("What to do:", "bold"), plain(result.next_step or ""))
    out.print(plain(f"Report: {result.report}"), soft_wrap=True)


def promote(registry: "Registry", args: argparse.Namespace) -> None:
    """make a version the champion, by hand"""
    from gistline import api

    print(f"{api.promote(args.model, reason=args.reason, stack=args.stack)} is the champion.")


def rollback(registry: "Registry", args: argparse.Namespace) -> None:
    """go back to the previous champion"""
    from gistline import api

    withdrawn = registry.champion(args.name)
    restored = api.rollback(args.name, reason=args.reason, stack=args.stack)
    print(f"{restored} is the champion again. {withdrawn} can now be promoted only by hand.")


def export(registry: "Registry", args: argparse.Namespace) -> None:
    """write a plain Hugging Face folder, with its model card"""
    from gistline_core.registry.export import export

    version = registry.get(args.model)
    export(registry, version, args.folder, args.ctranslate2, args.with_data)
    print(f"Exported {version} to {args.folder}")


def prune(registry: "Registry", args: argparse.Namespace) -> None:
    """delete old versions and the data of old runs; each champion and the one before it are kept"""
    from gistline import pruning

    if pruned := pruning.prune(registry, args.stack, lambda unneeded: _confirm(unneeded.descriptions(), args.yes)):
        deleted = "; ".join(pruned.deleted.descriptions()) or "nothing"
        print(f"Deleted {deleted}. The store is {size_text(pruned.freed_bytes)} smaller.")


def waiting_line(registry: "Registry", version: "Version") -> str:
    """The line on a version that waits for a review: how far that is, and the command."""
    from gistline_core.registry.labels import labels_of_sample

    assert version.waiting
    needed = version.waiting.votes_needed
    votes = len(labels_of_sample(registry, version, needed))
    return f"{version} waits for a review, and has {votes:,} of {needed:,} votes. Run: {program()} review {version}"


def _confirm(to_delete: list[str], yes: bool) -> bool:
    """Lists what is to be deleted, and returns whether to go ahead. Without `yes` or a terminal, the answer is no."""
    if not to_delete:
        print("There is nothing to prune.")
        return False
    print("\n  ".join(["To be deleted:", *to_delete]), flush=True)

    if yes:
        return True
    if not sys.stdin.isatty():
        print("Nothing was deleted. Add --yes to go ahead.")
        return False
    try:
        return input("Delete these? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:  # Ctrl-D
        return False


def _as_json(registry: "Registry", version: "Version") -> dict[str, Any]:
    """A version's fields for JSON, with the size of its model files."""
    return version.model_dump(mode="json") | {"size_bytes": registry.size(version)}


def _print_versions(registry: "Registry", versions: list["Version"]) -> None:
    """Prints one name's versions with the last version's main metrics. Faithfulness has a table of its own."""
    from gistline_core.scoring.metrics import in_tables

    first, *others = in_tables(name for name in versions[-1].metrics if name not in _UNLISTED_METRICS) or [[]]
    metrics = first[:_MOST_METRICS_LISTED]
    table = score_table(("Version", "Alias", "Created", "Size"), metrics)
    for version in versions:
        aliases = ", ".join(version.aliases)
        if version.promoted_by == "hand" and "champion" in version.aliases:
            aliases += " (by hand)"
        scores = _score_cells(version, metrics)
        created = f"{version.created.astimezone():%Y-%m-%d %H:%M}"
        size = registry.size(version)
        table.add_row(plain(str(version)), plain(aliases), created, "" if size is None else size_text(size), *scores)
    console().print(table)

    for metrics in others:
        table = score_table(["Version"], metrics)
        for version in versions:
            table.add_row(plain(str(version)), *_score_cells(version, metrics))
        console().print(table)

    if len({version.data_fingerprint for version in versions}) > 1:
        console().print(
            plain("These versions were scored on different data. `models compare` tests two on the same rows.", "dim")
        )
    for version in versions:
        if version.waiting:
            console().print(plain(waiting_line(registry, version), "yellow"), soft_wrap=True)


def _score_cells(version: "Version", metrics: list[str]) -> list[str]:
    """The version's score in each metric, as text that is empty if it has none."""
    return [f"{version.metrics[name]:.1f}" if name in version.metrics else "" for name in metrics]
