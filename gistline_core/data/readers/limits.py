"""Limits far above real use, so that a broken or hostile file is refused before it fills the memory."""

from gistline_core.errors import InputError

MAX_ROW_CHARACTERS = 50_000_000
MAX_DOCUMENT_CHARACTERS = 500_000_000
"""For a JSON document, which is read whole."""
MAX_NESTING = 100
MAX_EXPANSION = 200
ALWAYS_UNPACKED_BYTES = 256 * 2**20


def check_expansion(name: str, packed_bytes: int, unpacked_bytes: int) -> None:
    """Refuses a compressed file that unpacks to both a large size and many times its own."""
    if unpacked_bytes > max(ALWAYS_UNPACKED_BYTES, MAX_EXPANSION * packed_bytes):
        raise InputError(
            f"{name} unpacks to over {ALWAYS_UNPACKED_BYTES // 2**20} MiB and over {MAX_EXPANSION} times "
            "its size, which is the limit.\nIf it is real data, save it uncompressed, as CSV or JSON Lines."
        )
