"""Answer HTTP requests with a model, and keep it current."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from gistline.cli.options import add_address, add_model, add_overrides, add_stack
from gistline_core.errors import InputError

if TYPE_CHECKING:
    from gistline_core.config import FallbackSettings
    from gistline_core.serving.fallback import Fallback
    from gistline_core.serving.service import Service

_MOST_KEEP_DAYS = 36_500  # a century


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_address(parser, default_port=5001)
    add = parser.add_argument
    add("--follow", action="store_true", help="switch to each new champion, with no failed request")
    add("--fallback", metavar="URL", help="an OpenAI-compatible API that answers what the guard withholds")
    add("--record", metavar="DIR", help="keep the texts, the answers and their corrections in this folder")
    add("--keep-days", type=int, metavar="N", help="days to keep recorded answers (default: as last time, or else 30)")
    add_overrides(parser, "generate.num_beams=4")
    add_stack(parser)


def run(args: argparse.Namespace) -> None:
    """Loads the model and answers HTTP requests until the process is stopped."""
    from gistline.launch.request import ready_pin
    from gistline.launch.stack import find_registry
    from gistline_core.config import config_for, read_settings
    from gistline_core.config.loading import nested
    from gistline_core.data.preprocessing import preprocessor
    from gistline_core.inference.device import resolve_device
    from gistline_core.inference.records import Inputs
    from gistline_core.models.loading import load_predictor
    from gistline_core.models.pins import ModelPin, is_model_folder
    from gistline_core.registry.client import Registry
    from gistline_core.serving.callers import token_for
    from gistline_core.serving.following import Follower
    from gistline_core.serving.guard_keeping import GuardKeeper
    from gistline_core.serving.llm_requests import prompt_for
    from gistline_core.serving.recorder import Recorder
    from gistline_core.serving.server import listen, serve
    from gistline_core.serving.service import Served, Service

    if args.keep_days is not None and not 1 <= args.keep_days <= _MOST_KEEP_DAYS:
        raise InputError(f"--keep-days must be from 1 to {_MOST_KEEP_DAYS}.")

    # Finding a stack's registry may start ZenML, which a server of a folder need not have installed.
    registry = Registry.for_tracker() if is_model_folder(args.model) else find_registry(args.stack)
    settings = read_settings(overrides=args.set)
    parameters = config_for(None, settings).parameters
    fallback = _open_fallback(args.fallback, parameters.fallback)
    device = replace(resolve_device(), low_latency=True)
    initial = ready_pin(args.model, settings, registry, device)
    names_champion = initial.origin == "registry" and initial.name != args.model
    if args.follow and not names_champion:
        raise InputError(f"--follow needs a registered name without a version number, and {args.model} never changes.")

    data = parameters.data
    preprocess = preprocessor(data.preprocess)
    manifest_changes = {"inputs": Inputs(columns=data.sources, template=data.template)} if data.sources else {}

    def load(pin: ModelPin) -> Served:
        """The pinned model, loaded and warmed up for serving."""
        folder = pin.fetch(registry)
        manifest = pin.manifest_in(folder).model_copy(update=manifest_changes)
        if fallback and not manifest.guard:
            raise InputError(
                f"--fallback answers what the guard withholds, and {pin.name} has no guard.\n"
                "Add --set guard.threshold=60, or after a review, --set guard.max_error=0.1."
            )
        if fallback:
            prompt_for(manifest)  # refuses a model for which there is none
        return Served(pin.name, load_predictor(folder, manifest, device), preprocess).warmed()

    def load_successor(reference: str) -> Served:
        """The named version, with a guard as strong as the server started with."""
        as_stored = ready_pin(reference, nested({"guard.threshold": None, "guard.max_error": None}, settings), registry)
        return load(keeper.guarded(as_stored))

    recorder = Recorder(Path(args.record).expanduser(), args.keep_days) if args.record else None
    service = Service(load(initial), recorder, fallback)
    keeper = GuardKeeper(initial.name, service.served.predictor.manifest.guard, registry, parameters, device)
    chores = [recorder.expire] if recorder else []
    if names_champion:
        chores.append(Follower(service, registry, args.model, load_successor if args.follow else None).check)

    listener, url = listen(args.host, args.port)
    token = token_for(listener.getsockname()[0])
    print(format_greeting(initial.name, url, token), *_guard_lines(service), sep="\n", flush=True)
    serve(service, listener, token, chores)


def _open_fallback(url: str | None, settings: "FallbackSettings") -> "Fallback | None":
    """The fallback at this address, if there is one. Nothing is sent to it yet."""
    if url is None:
        if settings.model_fields_set:
            raise InputError("The `fallback` settings need --fallback URL.")
        return None

    from gistline_core.serving.fallback import Fallback

    return Fallback(url, settings)


def _guard_lines(service: "Service") -> list[str]:
    """The lines of the greeting that say what is withheld, and what becomes of it. There are none without a guard."""
    guard = service.served.predictor.manifest.guard
    lines = [f"  {guard.description}"] if guard else []
    if service.fallback:
        lines.append(f"  Texts whose answers are withheld are sent to {service.fallback.client.address}.")
    if service.fallback and service.recorder:
        lines.append(f"  Those texts and answers are kept in {service.recorder.folder} to train on, and never expire.")
    return lines


def format_greeting(model: str, url: str, token: str) -> str:
    """The lines that say how to call the server. They show a token that the server has made, and never the user's."""
    from gistline_core.serving.callers import TOKEN_VARIABLE, given_token

    lines = [f"Serving {model} at {url}/invocations (Ctrl-C stops it)"]
    if token != given_token():
        lines.append("  Other machines can reach this server, so callers need its token.")
        lines.append("  The token is new at each start, unless you set it before you start the server:")
        lines.append(f"  export {TOKEN_VARIABLE}={token}")
    login = f' -H "Authorization: Bearer ${TOKEN_VARIABLE}"' if token else ""
    body = """-H 'Content-Type: application/json' -d '{"inputs": ["Your text."]}'"""
    lines.append(f"  curl {url}/predict{login} {body}")
    lines.append(f"  Try it in a browser: {url}/")
    return "\n".join(lines)
