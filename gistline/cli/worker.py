"""Add this machine to a training that has train.nodes above 1. Each machine needs the same GISTLINE_JOIN_TOKEN."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("address", metavar="ADDRESS", help="HOST or HOST:PORT of the machine that runs the pipeline")


def run(args: argparse.Namespace) -> None:
    """Joins the training at `args.address` as one of its hosts."""
    from gistline_core.training.launchers.worker import join

    join(args.address)
