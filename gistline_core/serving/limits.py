"""The limits on a request's size and settings, and on the number of requests and connections at once."""

MAX_BODY_BYTES = 1_000_000
MAX_TEXTS = 256
PARAMETER_BOUNDS = {
    "num_beams": (1, 8),
    "max_new_tokens": (1, 512),
    "no_repeat_ngram_size": (0, 10),
    "length_penalty": (-5, 5),
}

MAX_REQUESTS = 128
LARGE_BODY_BYTES = 50_000
MAX_HELD_BYTES = 3_000_000
"""The limit on the bodies of all large requests together, so that they never crowd out small ones."""
STALL_SECONDS = 10
UPLOAD_SECONDS = 120
DRAIN_SECONDS = 20

FALLBACK_CALLS = 64
"""The most calls to the fallback that are under way at once."""
FALLBACK_CALLS_OF_A_REQUEST = 16

HEADER_SECONDS = 10
KEEP_ALIVE_SECONDS = 75
"""Load balancers reuse a connection for 60 seconds, and fail a request if the server has closed it first."""
MAX_CONNECTIONS = 4096
