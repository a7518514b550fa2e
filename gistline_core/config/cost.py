"""The prices from which costs are worked out. None is built in, since they change."""

from pydantic import NonNegativeFloat

from gistline_core.config.section import Section


class CostSettings(Section):
    """The user's prices, all in one currency. None means that a price is not known."""

    prompt_tokens: NonNegativeFloat | None = None
    """The price of a million tokens that the LLM reads."""
    completion_tokens: NonNegativeFloat | None = None
    """The price of a million tokens that the LLM writes."""
    machine_hour: NonNegativeFloat | None = None
    """The price of an hour of the machine that runs the model."""

    def of_tokens(self, read: float, written: float) -> float | None:
        """What the LLM charges for these numbers of tokens, or None if either price is not known."""
        if self.prompt_tokens is None or self.completion_tokens is None:
            return None
        return (read * self.prompt_tokens + written * self.completion_tokens) / 1e6
