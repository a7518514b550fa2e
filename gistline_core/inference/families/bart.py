"""The BART family."""

from typing import Any

from .encoder_decoder import EncoderDecoder


class Bart(EncoderDecoder):
    """BART and Pegasus."""

    model_types = ("bart", "pegasus")
    converts = True
    forces_a_meaningless_token = True

    def prepare_conversion(self, model: Any) -> str | None:
        # The converter reads two keys that transformers has dropped.
        model.config.update({"normalize_before": self.name == "pegasus", "normalize_embedding": self.name == "bart"})
        return None


FAMILIES = [Bart]
