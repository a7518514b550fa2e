"""Open ZenML's dashboard, or MLflow's, on this machine."""

import argparse

from gistline.commands.options import add_stack


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--mlflow", action="store_true", help="MLflow's pages instead of ZenML's")
    parser.add_argument("--port", type=int, metavar="N", help="default: 8237, or 5000 for MLflow")
    add_stack(parser)


def run(args: argparse.Namespace) -> None:
    from gistline.dashboards import show_mlflow, show_zenml

    if args.mlflow:
        show_mlflow(args.port or 5000, args.stack, args.verbose)
    else:
        show_zenml(args.port or 8237, args.verbose)
