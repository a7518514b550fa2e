from typing import Any

from gistline_core.config.run import Parameters
from steps.predict_file import predict_file
from steps.resolve_model import resolve_model


def predict(parameters: Parameters, decoding: dict[str, Any]) -> None:
    """Runs a model over a file. A name means its champion at the time of the run."""
    model = resolve_model(parameters, decoding, id="resolve_models")
    predict_file(model, parameters.data, parameters.output)
