"""The MLflow pyfunc model. This file is stored with each version, beside a copy of the inference package."""

import importlib
from pathlib import Path
from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel


class TextModel(PythonModel):
    """Turns texts or records into texts, with the copy of the inference package that the version carries.

    A text that the guard withholds is None. With the parameter `warnings`, each result is a record of its `text`,
    `warnings` and `confidence`, and whether it is `withheld`.
    """

    def load_context(self, context: Any) -> None:
        loading = importlib.import_module(f"{context.model_config['package']}.loading")
        folder = Path(context.artifacts["model"])
        self.predictor, self.preprocess = loading.open_bundled_model(folder, context.model_config)

    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        # No type hints, since MLflow would take them for the signature. It has checked the input against ours.
        decoding = dict(params or {})
        sources = [self.preprocess(source) for source in self.predictor.sources_of(model_input)]
        as_records = decoding.pop("warnings", False)
        manifest = self.predictor.manifest
        if manifest.promise and not manifest.with_decoding(**decoding).promise:
            raise ValueError("The guard's error rate is promised only for the stored decoding. Leave out the params.")
        if not as_records:
            return self.predictor.answers_to(sources, **decoding)
        return [output.as_record() for output in self.predictor.run(sources, **decoding)]


set_model(TextModel())
