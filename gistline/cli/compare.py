"""`models compare`."""

import argparse

from gistline.cli.terminal import console, plain, print_facts, print_json, score_table


def compare(registry: object, args: argparse.Namespace) -> None:
    """two models on the same rows: the paired test, the settings that differ, and a report"""
    from gistline.api import comparing
    from gistline_core.config.loading import settings_of
    from gistline_core.scoring.metrics import figure

    found = comparing.compare(
        *args.models, data=args.data, output=args.output, settings=settings_of(args.set), stack=args.stack
    )
    if args.json:
        print_json(found)
        return
    out, names = console(), found.metrics[1]
    table = score_table([f"{found.comparison.rows:,} rows" if found.comparison else ""], names)
    for model, scores in zip(found.models, found.metrics, strict=True):
        table.add_row(plain(model), *(figure(scores[name]) for name in names))
    out.print(table)
    print_facts((key, f"{theirs} → {ours}") for key, (theirs, ours) in (found.settings or {}).items())
    out.print(plain(f"\n{found.models[1]}:", "bold"), plain(found.reason or ""))
    out.print(plain(f"Report: {found.report}"), soft_wrap=True)
