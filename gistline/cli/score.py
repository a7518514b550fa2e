"""Score any system's outputs against references, with intervals. Later systems are tested against the first."""

import argparse
from typing import TYPE_CHECKING, Any

from gistline.cli.options import add_json, add_overrides
from gistline.cli.terminal import console, plain, print_json, score_table
from gistline_core.errors import plural

if TYPE_CHECKING:
    from gistline_core.scoring.output_files import FileScores

_METRICS = {"rouge": ["rouge1", "rouge2", "rougeL", "rougeLsum"], "bleu": ["bleu", "chrf"]}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files: dict[str, Any] = {"nargs": "+", "action": "extend", "required": True, "metavar": "FILE"}
    parser.add_argument("--predictions", **files, help="a file for each system: one text a line, or a table")
    parser.add_argument("--references", **files, help="a file for each set of references")
    parser.add_argument(
        "--metric", choices=_METRICS, default="rouge", help="the scores (default: rouge); bleu adds chrF"
    )
    add_overrides(parser, "score.stem=false; data.source and data.target name the two columns")
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    """Scores each file of predictions, and prints the scores as a table or as JSON."""
    from gistline_core.config import load_config
    from gistline_core.scoring.output_files import score_files

    parameters = load_config(flags={"score.metrics": _METRICS[args.metric]}, overrides=args.set).parameters
    systems = score_files(args.predictions, args.references, parameters.data, parameters.score)
    if not args.json:
        _print_table(systems)
        return
    documents = [system.values | system.model_dump() for system in systems]
    print_json(documents[0] if len(documents) == 1 else {"systems": documents})


def _print_table(systems: list["FileScores"]) -> None:
    """Prints each system's scores, intervals and tests against the first system, then the metrics' signatures."""
    from gistline_core.scoring.metrics import label

    first = systems[0]
    table = score_table([plural(first.rows, "row")], first.scores)
    for system in systems:
        cells = []
        for name, score in system.scores.items():
            cell = plain(f"{score.value:.2f}", "bold").append(f"\n{score.interval}", "not bold dim")
            if test := system.against_first.get(name):
                cell.append(f"\n{test.gain:+.2f}, p {test.p_value:.3f}", "not bold")
            cells.append(cell)
        table.add_row(plain(system.file), *cells)
    out = console()
    out.print(table)

    legend = "Ranges are 95% intervals."
    if len(systems) > 1:
        legend += " A small p (one-sided paired bootstrap) shows that a system is better than the first."
    out.print(legend)

    signatures: dict[str, list[str]] = {}
    for name, score in first.scores.items():
        signatures.setdefault(score.signature, []).append(label(name))
    for signature, names in signatures.items():
        out.print(plain(f"{', '.join(names)}: {signature}", "dim"), soft_wrap=True)
