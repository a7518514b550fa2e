from typing import Any

from .encoder_decoder import EncoderDecoder
from .family import IGNORED


class Bart(EncoderDecoder):
    """BART and Pegasus."""

    model_types = ("bart", "pegasus")
    converts = True

    def collate(self, inputs: list[list[int]], labels: list[list[int]]) -> dict[str, Any]:
        """A forced first token is not learnt. BART-large predicts its first two alike, and would write it twice."""
        batch = super().collate(inputs, labels)
        if (forced := self.generation_settings.get("forced_bos_token_id")) is not None:
            batch["labels"][batch["labels"][:, 0] == forced, 0] = IGNORED
        return batch

    def prepare_conversion(self, model: Any) -> str | None:
        # The converter reads two keys that transformers has dropped.
        model.config.update({"normalize_before": self.name == "pegasus", "normalize_embedding": self.name == "bart"})
        return None


FAMILIES = [Bart]
