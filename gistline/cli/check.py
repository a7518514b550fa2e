"""Check a table's summaries against their sources, with rules for invented numbers and names, and a judge model."""

import argparse
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from gistline.cli.options import add_overrides
from gistline.cli.terminal import console, plain, print_facts, print_json, score_table, shortened
from gistline_core.errors import plural

if TYPE_CHECKING:
    from gistline.api import CheckResult
    from gistline_core.inference.faithfulness.finding import Finding

_SHOWN_ROWS = 5
_SHOWN_CHARACTERS = 400


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a file, a folder, a remote path or hf:ID")
    add_overrides(parser, "data.target=llm_summary, score.judge_rows=200 or score.judge=off")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print the scores as JSON")
    output.add_argument("--rows", action="store_true", help="print each row's findings as JSON")


def run(args: argparse.Namespace) -> None:
    """Checks the summaries, and prints the findings as a table or as JSON."""
    from gistline.api import check
    from gistline_core.config.loading import settings_of

    result = check(args.path, settings=settings_of(args.set))
    if args.rows:
        for row in result.rows:
            print(json.dumps({key: row[key] for key in ("faithfulness", "unsupported", "doubtful", "sentences")}))
    elif args.json:
        print_json(result.metrics | {"rows": len(result.rows), "scores": result.scores})
    else:
        _print_findings(result)


def _print_findings(result: "CheckResult") -> None:
    """Prints the table of scores, the most doubtful rows, and the number of doubtful rows."""
    scores, rows = result.scores, result.rows
    out = console()
    table = score_table([""], scores)
    cells = [
        plain(f"{score.value:.1f}", "bold").append(f"\n{score.interval}", "not bold dim") for score in scores.values()
    ]
    table.add_row(plural(len(rows), "row"), *cells)
    out.print(table)

    doubtful = [index for index, row in enumerate(rows) if row["doubtful"]]
    doubtful.sort(key=lambda index: _faithfulness(rows[index]))
    for index in doubtful[:_SHOWN_ROWS]:
        print_facts(_facts(index + 1, result._findings[index], rows[index]["source"]))
        out.print()

    judged = sum(row["faithfulness"] is not None for row in rows)
    if 0 < judged < len(rows):
        out.print(f"The judge read {judged:,} of the {len(rows):,} rows.")
    count = "1 row is" if len(doubtful) == 1 else f"{len(doubtful):,} rows are"
    out.print(f"{count} doubtful. Add --rows to see the findings for every row. A score is evidence, not proof.")


def _facts(number: int, finding: "Finding", source: str) -> Iterator[tuple[str, str]]:
    """Yields the labelled lines about a doubtful row: its summary, and its most doubtful sentence with its passage."""
    from gistline_core.report.sources import nearest

    yield f"Row {number}", shortened(finding.summary, _SHOWN_CHARACTERS)
    doubted = [sentence for sentence in finding.sentences if sentence.doubted_by_judge or sentence.unsupported]
    if doubted:
        sentence = min(doubted, key=lambda sentence: sentence.score or 0)
        text = finding.summary[slice(*sentence.span)]
        if len(finding.sentences) > 1:
            yield "Doubted sentence", shortened(text, _SHOWN_CHARACTERS)
        passage = nearest(text, source, sentence.evidence)
        yield "Nearest passage", source[slice(*passage)] if passage else "(none: the source shares no word with it)"
    if finding.unsupported:
        yield "Not in the source", ", ".join(finding.unsupported_texts)


def _faithfulness(row: dict[str, Any]) -> float:
    """The judge's score for a row, or the top score of 100 if the judge did not read the row."""
    return 100.0 if row["faithfulness"] is None else float(row["faithfulness"])
