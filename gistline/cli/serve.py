"""Answer HTTP requests with a model, and keep it current."""

import argparse
from dataclasses import replace
from pathlib import Path

from gistline.cli.options import add_model, add_overrides, add_stack
from gistline_core.errors import InputError

_MOST_KEEP_DAYS = 36_500  # a century


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add = parser.add_argument
    add("--host", default="127.0.0.1", metavar="H", help="default: this machine only; any other needs a token")
    add("--port", default=5001, type=int, metavar="N", help="default: 5001")
    add("--follow", action="store_true", help="switch to each new champion, with no failed request")
    add("--record", metavar="DIR", help="keep the texts, the answers and their corrections in this folder")
    add("--keep-days", type=int, metavar="N", help="how long the folder keeps answers; it remembers (at first: 30)")
    add_overrides(parser, "generate.num_beams=4")
    add_stack(parser)


def run(args: argparse.Namespace) -> None:
    """Loads the model and answers HTTP requests until the process is stopped."""
    from gistline.launch.request import ready_pin
    from gistline.launch.stack import find_registry
    from gistline_core.config import config_for, read_settings
    from gistline_core.data.preprocessing import preprocessor
    from gistline_core.inference.device import resolve_device
    from gistline_core.inference.records import Inputs
    from gistline_core.models.loading import load_predictor
    from gistline_core.models.pins import is_model_folder
    from gistline_core.registry.client import Registry
    from gistline_core.serving.callers import token_for
    from gistline_core.serving.following import Follower
    from gistline_core.serving.recorder import Recorder
    from gistline_core.serving.server import listen, serve
    from gistline_core.serving.service import Served, Service

    if args.keep_days is not None and not 1 <= args.keep_days <= _MOST_KEEP_DAYS:
        raise InputError(f"--keep-days must be from 1 to {_MOST_KEEP_DAYS}.")

    # Finding a stack's registry may start ZenML, which a server of a folder need not have installed.
    registry = Registry.for_tracker() if is_model_folder(args.model) else find_registry(args.stack)
    settings = read_settings(overrides=args.set)
    initial = ready_pin(args.model, settings, registry)
    names_champion = initial.origin == "registry" and initial.name != args.model
    if args.follow and not names_champion:
        raise InputError(f"--follow needs a registered name without a version number, and {args.model} never changes.")

    device = replace(resolve_device(), low_latency=True)
    data = config_for(None, settings).parameters.data
    preprocess = preprocessor(data.preprocess)
    manifest_changes = {"inputs": Inputs(columns=data.sources, template=data.template)} if data.sources else {}

    def load(reference: str) -> Served:
        """The named model, loaded and warmed up for serving."""
        pin = initial if reference == initial.name else ready_pin(reference, settings, registry)
        folder = pin.fetch(registry)
        manifest = pin.manifest_in(folder).model_copy(update=manifest_changes)
        return Served(pin.name, load_predictor(folder, manifest, device), preprocess).warmed()

    recorder = Recorder(Path(args.record).expanduser(), args.keep_days) if args.record else None
    service = Service(load(initial.name), recorder)
    chores = [recorder.expire] if recorder else []
    if names_champion:
        chores.append(Follower(service, registry, args.model, load if args.follow else None).check)

    listener, url = listen(args.host, args.port)
    token = token_for(listener.getsockname()[0])
    print(format_greeting(initial.name, url, token), flush=True)
    serve(service, listener, token, chores)


def format_greeting(model: str, url: str, token: str) -> str:
    """The lines that say how to call the server. They show a token that the server has made, and never the user's."""
    from gistline_core.serving.callers import TOKEN_VARIABLE, given_token

    lines = [f"Serving {model} at {url}/invocations (Ctrl-C stops it)"]
    if token != given_token():
        lines.append("  Other machines can reach it, so it has made a token. Set your own to keep one over restarts.")
        lines.append(f"  export {TOKEN_VARIABLE}={token}")
    login = f' -H "Authorization: Bearer ${TOKEN_VARIABLE}"' if token else ""
    body = """-H 'Content-Type: application/json' -d '{"inputs": ["Your text."]}'"""
    lines.append(f"  curl {url}/predict{login} {body}")
    lines.append(f"  Try it in a browser: {url}/")
    return "\n".join(lines)
