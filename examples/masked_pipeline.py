"""gistline's steps around a step of your own: python examples/masked_pipeline.py DATA [KEY=VALUE]..."""

import sys

from masking import mask_names
from zenml import pipeline, step

from gistline.steps import Parameters, Splits, load_data, parameters_for, result_of, train_and_promote


@step(enable_cache=False)  # ZenML's cache would miss a change to masking.py
def mask(splits: Splits) -> Splits:
    return splits.map(mask_names)


@pipeline
def masked(parameters: Parameters) -> None:
    splits, _, profile = load_data(parameters.task, parameters.data)
    train_and_promote(parameters, mask(splits), profile)


if __name__ == "__main__":
    settings = {"data.path": sys.argv[1], "name": "masked"} | dict(one.split("=", 1) for one in sys.argv[2:])
    print(result_of(masked(parameters_for("summarize", settings))).reason)
