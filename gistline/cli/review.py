"""Open a page on which people judge a model's summaries, or compare them blindly with another's."""

import argparse
from typing import TYPE_CHECKING, Any

from gistline.cli.models import waiting_line
from gistline.cli.options import add_address, add_overrides, add_stack
from gistline_core.errors import InputError, plural
from gistline_core.messages import log, visible

if TYPE_CHECKING:
    from gistline_core.config import DataSettings, Parameters
    from gistline_core.registry.client import Registry
    from gistline_core.registry.version import Version
    from gistline_core.serving.review.questions import Question

INCUMBENT = "incumbent"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="NAME (its champion) or NAME@N")
    add("rival", nargs="?", metavar="MODEL", help=f"a model to compare it with, or `{INCUMBENT}` for your LLM")
    add_address(parser, default_port=5002)
    add("--labels", metavar="FILE", help="import a table with the columns source, summary and faithful, and exit")
    add_overrides(parser, "guard.max_error=0.1 or gate.incumbent=COLUMN")
    add_stack(parser)


def run(args: argparse.Namespace) -> None:
    """Serves the page until the process is stopped, or takes a table of labels."""
    from gistline.launch.stack import find_registry
    from gistline_core.config import config_for, read_settings

    registry = find_registry(args.stack)
    settings = read_settings(overrides=args.set)
    parameters = config_for(None, settings).parameters
    if parameters.fixed_decoding:
        raise InputError("People review a version with its stored decoding. Leave out the `generate` settings.")
    if parameters.gate.review_votes:
        raise InputError("gate.review_votes is fixed by the run that trains a model. Give it to that run.")

    if args.labels is None:
        _serve(_question(registry, args.model, args.rival, settings, parameters), args.host, args.port, args.stack)
    elif args.rival:
        raise InputError("--labels says whether one model's summaries are right. Name one model.")
    else:
        _take_labels(registry, _summarizer(registry, args.model), args.labels, parameters.data, args.stack)


def _question(
    registry: "Registry", model: str, rival: str | None, settings: dict[str, Any], parameters: "Parameters"
) -> "Question":
    """The question about the one or two models that the user has named."""
    from gistline.launch.request import ready_pin
    from gistline_core.models.pins import is_registry_reference
    from gistline_core.serving.review import rivals
    from gistline_core.serving.review.questions import IsItRight

    if rival is None and not parameters.gate.incumbent:
        version = _summarizer(registry, model)
        promise = version.guard.promise if version.guard else None
        return IsItRight(registry, version, parameters.guard.max_error or (promise.max_error if promise else None))
    if rival is None or (rival == INCUMBENT and not registry.has(rival)):
        return rivals.against_incumbent(registry, _summarizer(registry, model), parameters.gate.incumbent)

    # The votes go to the newer version, whichever is named first.
    if not is_registry_reference(rival, registry):
        version = _summarizer(registry, model)
    elif not is_registry_reference(model, registry):
        version, rival = _summarizer(registry, rival), model
    else:
        both = (_summarizer(registry, model), _summarizer(registry, rival))
        older, version = sorted(both, key=lambda one: (one.created, one.name, one.version))
        if question := rivals.against_stored_outputs(registry, version, older):
            return question
        rival = str(older)
    return rivals.against_new_outputs(registry, version, ready_pin(rival, settings, registry), parameters)


def _summarizer(registry: "Registry", reference: str) -> "Version":
    """The registered version that a reference names. Raises InputError for any other model, or another task."""
    from gistline_core.models.pins import is_model_folder, is_registry_reference

    if ("/" in reference or is_model_folder(reference)) and not is_registry_reference(reference, registry):
        raise InputError(
            f"Only a registered version can be reviewed, and {reference} is not one.\nGive NAME or NAME@N."
        )
    version = registry.get(reference)
    if version.task != "summarize":
        raise InputError(f"Only summaries can be reviewed, and {version} is a {version.task} model.")
    return version


def _serve(question: "Question", host: str, port: int, stack: str | None) -> None:
    """Serves the page for a question, and prints the result when it is stopped."""
    from gistline.reviewing import AfterVotes
    from gistline_core.serving.callers import token_for
    from gistline_core.serving.review.app import serve
    from gistline_core.serving.review.review import Progress, Review
    from gistline_core.serving.server import listen

    registry, version = question.store.registry, question.store.version
    with question.store.changing():  # a store that cannot take votes is reported now, and not to a reviewer
        pass
    listener, url = listen(host, port)
    token = token_for(listener.getsockname()[0])
    _print_greeting(question, url, token)

    after_votes = AfterVotes(registry, version, stack)
    after_votes.decide()  # a server may have been killed just after the last vote
    _print_waiting(registry, version.name)

    with after_votes.publishing() as publish_soon:

        def on_vote(progress: Progress) -> None:
            if progress.is_fixed and not progress.more:
                after_votes.decide()
            publish_soon()

        if version.waiting and not question.is_comparison:
            review = Review(question, version.waiting.votes_needed, on_vote, after_votes.outcome)
        else:
            review = Review(question, after_vote=on_vote)
        serve(review, listener, token)
        print(visible(review.result()), flush=True)
        after_votes.decide()  # the votes also count for a twin that waits


def _print_greeting(question: "Question", url: str, token: str) -> None:
    """Prints the page's link, and what to know about its token."""
    from gistline_core.serving.callers import TOKEN_VARIABLE, given_token

    link = f"{url}/" if token == given_token() else f"{url}/#token={token}"
    lines = [
        f"Reviewing {visible(question.subject)} at {link} (Ctrl-C stops it)",
        f"  The sample has {plural(len(question.items), 'row')}. Each vote is saved at once.",
    ]
    if token != given_token():
        lines.append("  On another machine, open that link with this machine's address in it.")
        lines.append(f"  The link's token is new at each start. To keep the same one, set {TOKEN_VARIABLE}.")
    print("\n".join(lines), flush=True)


def _print_waiting(registry: "Registry", name: str) -> None:
    """Prints a line for each version of the name that waits for a review."""
    for version in registry.versions(name):
        if version.waiting:
            print(waiting_line(registry, version), flush=True)


def _take_labels(registry: "Registry", version: "Version", path: str, data: "DataSettings", stack: str | None) -> None:
    """Stores a table's labels, and prints what became of its rows, what all the labels say, and what they decide."""
    from gistline.reviewing import AfterVotes
    from gistline_core.registry.label_table import take_labels
    from gistline_core.registry.labels import LabelSummary, labels_of

    taken = take_labels(registry, version, path, data)
    for warning in taken.reading.warnings:
        log.warning(warning)

    total = plural(taken.new + taken.changed + taken.unchanged, "label")
    print(f"Took {total} for {version}: {taken.new:,} new, {taken.changed:,} changed, {taken.unchanged:,} as before.")
    for rows in taken.reading.left_out:
        print(visible(f"Left out: {rows}"))
    if taken.disputed:
        print(f"The table calls {plural(taken.disputed, 'row')} both right and wrong, which counts as wrong.")
    if summary := LabelSummary.of(labels_of(registry, version)):
        print(summary.sentences())

    after_votes = AfterVotes(registry, version, stack)
    after_votes.decide()
    after_votes.publish()
    _print_waiting(registry, version.name)
    if waiting := registry.get(str(version)).waiting:
        print(
            f"The gate counts only {waiting.votes_needed:,} test rows that it drew at random. "
            "The review page asks for those that still lack a label. To be sure that a table has them, label every "
            "test row."
        )
