"""Check any table's summaries against their sources: for invented numbers and names, and by a judge model."""

import argparse
import json
from typing import Any

from gistline.cli.options import add_overrides
from gistline.cli.terminal import console, plain, print_facts, print_json, score_table

_SHOWN_ROWS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a file, a folder, a remote path or hf:ID")
    add_overrides(parser, "data.target=llm_summary, score.judge_rows=200 or score.judge=null")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print the scores as JSON")
    output.add_argument("--rows", action="store_true", help="print each row's findings as JSON")


def run(args: argparse.Namespace) -> None:
    from gistline.api import check
    from gistline_core.config.loading import settings_of

    found = check(args.path, settings=settings_of(args.set))
    if args.rows:
        for row in found.rows:
            print(json.dumps({key: row[key] for key in ("faithfulness", "unsupported", "doubtful")}))
    elif args.json:
        print_json(found.metrics | {"rows": len(found.rows), "scores": found.scores})
    else:
        _print_findings(found.scores, found.rows)


def _print_findings(scores: dict[str, Any], rows: list[dict[str, Any]]) -> None:

    def belief(number: int) -> float:
        return 100.0 if rows[number]["faithfulness"] is None else float(rows[number]["faithfulness"])

    out, table = console(), score_table([""], scores)
    cells = (plain(f"{one.value:.1f}", "bold").append(f"\n{one.interval}", "not bold dim") for one in scores.values())
    table.add_row(f"{len(rows):,} rows", *cells)
    out.print(table)
    doubtful = [number for number, row in enumerate(rows) if row["doubtful"]]
    for number in sorted(doubtful, key=belief)[:_SHOWN_ROWS]:
        facts = {
            f"Row {number + 1}": rows[number]["summary"][:400],
            "Not in the source": ", ".join(rows[number]["unsupported"]),
        }
        print_facts((name, text) for name, text in facts.items() if text)
        out.print()
    if 0 < (judged := sum(row["faithfulness"] is not None for row in rows)) < len(rows):
        out.print(f"The judge read {judged:,} of the {len(rows):,} rows.")
    out.print(f"{len(doubtful):,} rows are doubtful, and --rows has them all. A score is evidence, not proof.")
