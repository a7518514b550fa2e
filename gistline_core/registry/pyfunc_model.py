"""The MLflow pyfunc model. This file is stored with each version, beside a copy of the inference package."""

import importlib
from pathlib import Path
from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel


class TextModel(PythonModel):
    """Turns texts or records into texts, with the copy of the inference package that the version carries.

    With the parameter `warnings`, each result is a record of its `text` and its `warnings`.
    """

    def load_context(self, context: Any) -> None:
        loading = importlib.import_module(f"{context.model_config['package']}.loading")
        self.predictor, self.preprocess = loading.open_bundled_model(Path(context.artifacts["model"]))

    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        # No type hints, since MLflow would take them for the signature. It has checked the input against ours.
        decoding = dict(params or {})
        sources = [self.preprocess(source) for source in self.predictor.sources_of(model_input)]
        if not decoding.pop("warnings", False):
            return self.predictor.predict(sources, **decoding)
        outputs = self.predictor.run(sources, **decoding)
        return [{"text": output.text, "warnings": output.warnings} for output in outputs]


set_model(TextModel())
