"""Answer HTTP requests with a model, through MLflow's scoring server."""

import argparse

from gistline.cli.options import add_model, add_overrides, add_stack
from gistline_core.errors import InputError
from gistline_core.messages import log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("--host", default="127.0.0.1", metavar="H", help="default: this machine only")
    parser.add_argument("--port", default=5001, type=int, metavar="N", help="default: 5001")
    add_overrides(parser, "generate.num_beams=4")
    add_stack(parser)


def run(args: argparse.Namespace) -> None:
    import ipaddress
    import socket
    from contextlib import suppress

    import uvicorn

    from gistline.launch.request import open_model
    from gistline_core.serving.app import scoring_app

    model, predictor = open_model(args.model, overrides=args.set, stack=args.stack)
    app = scoring_app(predictor)
    ipv6 = ":" in args.host
    try:
        listener = socket.create_server((args.host, args.port), family=socket.AF_INET6 if ipv6 else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {args.host}, port {args.port}: {error}.\nChange --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address, port = listener.getsockname()[:2]
    if not ipaddress.ip_address(address).is_loopback:
        log.warning("The server has no login, and other machines can reach it.")
    url = f"http://{f'[{address}]' if ipv6 else address}:{port}/invocations"
    print(f"Serving {model.name} at {url} (Ctrl-C stops it)")
    print(f"""  curl {url} -H 'Content-Type: application/json' -d '{{"inputs": ["Your text."]}}'""", flush=True)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(uvicorn.Config(app, log_config=None)).run(sockets=[listener])
