"""Find a text in all that gistline has stored, remove it, and keep it out of later trainings."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from gistline.cli.options import add_json, add_overrides, add_stack
from gistline.cli.terminal import print_json
from gistline_core.errors import plural
from gistline_core.messages import visible

if TYPE_CHECKING:
    from gistline_core.registry.forgetting.receipt import Receipt

_SHOWN_PLACES = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    texts = parser.add_mutually_exclusive_group(required=True)
    texts.add_argument("--text", metavar="TEXT", action="append", help="a text to forget, or a part such as a name")
    texts.add_argument("--data", metavar="PATH", help="a file of whole rows to forget, read as `predict` reads it")
    parser.add_argument(
        "--record", metavar="DIR", type=Path, action="append", default=[], help="also search this folder of records"
    )
    parser.add_argument("--yes", action="store_true", help="remove what is found; without it nothing changes")
    add_overrides(parser, "data.source=body")
    add_stack(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    """Forgets the texts, or only finds them, and prints the receipt."""
    from gistline.forgetting import forget

    sources = _sources_in(args.data, args.set) if args.data is not None else []
    receipt = forget(args.text or [], sources, args.record, args.yes, args.stack)
    if args.json:
        print_json(receipt)
    else:
        print(visible("\n\n".join(_paragraphs(receipt))))


def _sources_in(path: str, overrides: list[str]) -> list[str]:
    """The source of each row of a file that has one."""
    from gistline_core.batch.input_file import InputFile
    from gistline_core.config import load_config
    from gistline_core.config.loading import settings_of
    from gistline_core.tasks import TASKS

    settings = load_config("summarize", flags={"data.path": path} | settings_of(overrides)).parameters.data
    return [row.source for row in InputFile(settings, TASKS["summarize"].columns).rows() if row.source.strip()]


def _paragraphs(receipt: "Receipt") -> list[str]:
    """The receipt in words."""
    places = []
    for kind, addresses in receipt.places.items():
        places += [f"{kind}: {len(addresses):,}", *(f"  {address}" for address in addresses[:_SHOWN_PLACES])]
        if len(addresses) > _SHOWN_PLACES:
            places.append(f"  and {len(addresses) - _SHOWN_PLACES:,} more, which --json lists")
    verb = "removed from" if receipt.removed else "found in"
    found = _listed(f"The text was {verb} {plural(receipt.rows, 'row')}, in these places:", places)
    paragraphs = [found if places else "The text is in nothing that gistline has stored."]

    if receipt.versions:
        learnt = f"These versions were trained on the text: {', '.join(receipt.versions)}. A model cannot forget."
        replace = "Replace them" if receipt.removed else "Once the text is removed, replace them"
        paragraphs.append(_listed(f"{learnt} {replace} with these commands:", receipt.commands))
    else:
        paragraphs.append("No version is known to have been trained on the text.")
    paragraphs.append(_listed("The text may remain elsewhere:", receipt.not_reached))

    if receipt.removed:
        paragraphs.append(f"Later runs leave the text out. The receipt is in the MLflow run {receipt.mlflow_run_id}.")
    else:
        paragraphs.append("Nothing was changed. Add --yes to remove the text, and to keep it out of later runs.")
    return paragraphs


def _listed(heading: str, lines: list[str]) -> str:
    """The heading, with the lines indented below it."""
    return "\n  ".join([heading, *lines])
