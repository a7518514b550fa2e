from typing import Annotated

from zenml import step

from gistline_core.inference.manifest import Decoding
from gistline_core.training.packaging import ModelFolder, package
from materializers.model import ModelMaterializer
from steps.runtime.cache import keyed_on, packaging_code
from steps.runtime.context import scratch, show_on_step


@step(cache_policy=keyed_on(packaging_code), output_materializers=ModelMaterializer)
def package_model(weights: ModelFolder, decoding: Decoding) -> Annotated[ModelFolder, "packaged_model"]:
    """Adds the decoding settings to the weights, so that changing them never retrains."""
    show_on_step(decoding.model_dump())
    return package(weights.path, decoding, scratch())
