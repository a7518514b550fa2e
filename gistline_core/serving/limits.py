"""What a request may ask, and how much is taken on at once."""

MAX_BODY_BYTES = 1_000_000
MAX_TEXTS = 256
BOUNDS = {"num_beams": (1, 8), "max_new_tokens": (1, 512), "no_repeat_ngram_size": (0, 10), "length_penalty": (-5, 5)}

MAX_REQUESTS = 128
LARGE_BODY_BYTES = 50_000
MAX_HELD_BYTES = 3_000_000
"""Of the large requests together, so that they never crowd out the small."""
STALL_SECONDS = 10
UPLOAD_SECONDS = 120
DRAIN_SECONDS = 20


class Refusal(Exception):
    """An answer other than 200. An InputError is a 400."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
