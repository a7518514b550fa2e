"""A ZenML pipeline with a step of your own among gistline's steps.

Usage: python examples/masked_pipeline.py DATA [KEY=VALUE]...
"""

import sys

from masking import mask_names
from zenml import pipeline, step

from gistline.steps import Parameters, Splits, load_data, parameters_for, result_of, train_and_promote


@step(enable_cache=False)  # ZenML's cache would miss a change to masking.py
def mask(splits: Splits) -> Splits:
    """The splits, with the names in their texts masked."""
    return splits.map(mask_names)


@pipeline
def masked(parameters: Parameters) -> None:
    """Loads the data, masks the names, then trains, scores, registers and promotes as gistline does."""
    splits, _, profile = load_data(parameters.task, parameters.data)
    train_and_promote(parameters, mask(splits), profile)


if __name__ == "__main__":
    overrides = dict(argument.split("=", 1) for argument in sys.argv[2:])
    settings = {"data.path": sys.argv[1], "name": "masked"} | overrides
    run = masked(parameters_for("summarize", settings))
    print(result_of(run).reason)
