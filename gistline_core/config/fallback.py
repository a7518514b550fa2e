"""The settings of the fallback: the LLM that answers what a server's guard withholds."""

from pydantic import Field, PositiveFloat

from gistline_core.config.section import Section

FALLBACK_KEY_VARIABLE = "GISTLINE_FALLBACK_KEY"


class FallbackSettings(Section):
    """Which of its endpoint's models is asked, and for how long. `serve --fallback` gives the address."""

    model: str | None = Field(default=None, min_length=1)
    """None: the one that the client names, or else the only one that the endpoint lists."""
    timeout: PositiveFloat = 30
    """The seconds that a request waits for the fallback, however many texts it has."""
