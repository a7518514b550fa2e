"""`models compare`."""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from gistline.cli.terminal import console, plain, print_facts, print_json, score_table
from gistline_core.errors import InputError

if TYPE_CHECKING:
    from gistline_core.registry.client import Registry
    from gistline_core.report.findings import Findings


def compare(registry: "Registry", args: argparse.Namespace) -> None:
    """two models on the same rows: the paired test, the settings that differ, and a report"""
    from gistline.launch.request import ready_pin
    from gistline_core.config import load_config
    from gistline_core.files import atomic_file, hash_values
    from gistline_core.home import home
    from gistline_core.report import two_models
    from gistline_core.report.pages import write_page
    from gistline_core.tasks import TASKS

    output = args.output or home("comparisons") / f"{hash_values(args.models, args.data, args.set)[:12]}.html"
    if output.is_dir() or not output.absolute().parent.is_dir():
        raise InputError(f"--output {output}: give a file in a folder that exists.")
    first, second = (two_models.Side(ready_pin(name, None, args.set, registry), registry) for name in args.models)
    flags = {"data.path": args.data, "score.slices": [] if args.data else second.settings.get("score.slices", [])}
    task = second.manifest.task
    parameters = load_config(task, flags=flags, overrides=args.set).parameters
    parameters = parameters.model_copy(update={"score": TASKS[task].prepare(parameters).score})
    with TemporaryDirectory(prefix="gistline-") as folder, atomic_file(output) as partial:
        findings = two_models.compare(first, second, parameters, Path(folder))
        shutil.copyfile(write_page(findings, Path(folder)).path, partial)
        found = findings.result(run_id="", report=str(output.absolute()))
        if not args.json:
            _print_comparison(findings, str(found.report))
    if args.json:
        kept = found.model_dump(include={"reason", "comparison", "slices", "warnings", "report"})
        scores = {"models": [first.pin.name, second.pin.name], "metrics": [found.baselines["champion"], found.metrics]}
        print_json(scores | {"settings": findings.differences} | kept)


def _print_comparison(findings: "Findings", report: str) -> None:
    from gistline_core.scoring.metrics import figure

    out, names = console(), findings.candidate.summary.scores
    table = score_table([f"{findings.candidate.summary.rows:,} rows"], names)
    for title, system in ((findings.champion, findings.baselines["champion"]), (findings.model, findings.candidate)):
        table.add_row(plain(str(title)), *(figure(system.summary.values[name]) for name in names))
    out.print(table)
    print_facts((key, f"{theirs} → {ours}") for key, (theirs, ours) in (findings.differences or {}).items())
    out.print(plain(f"\n{findings.model}:", "bold"), plain(findings.verdict.reason if findings.verdict else ""))
    out.print(plain(f"Report: {report}"), soft_wrap=True)
