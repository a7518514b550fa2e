"""Text to token ids and back, the same way in training and in use."""

import re
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from .manifest import MANIFEST_FILE

# A call sets options on its tokenizer, and the server has threads. A lock of the instance's could not be pickled.
_LOCK = threading.Lock()


class Vocabulary:
    """Wraps a tokenizer so that users' text stays text: a typed `</s>` never ends a sequence."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        # `split_special_tokens` has no effect where the token is also an ordinary piece, as in T5.
        special_ids = set(tokenizer.all_special_ids)
        tokens = tokenizer.all_special_tokens
        stubborn = [t for t, ids in zip(tokens, self._encode(tokens), strict=True) if special_ids & set(ids)]
        self._stubborn = re.compile("|".join(map(re.escape, stubborn))) if stubborn else None
        probe = tokenizer("a", return_special_tokens_mask=True)
        added = probe["special_tokens_mask"]
        self._opening: list[int] = probe["input_ids"][: added.index(0)]
        self._closing: list[int] = probe["input_ids"][len(added) - added[::-1].index(0) :]
        self.text_span = slice(len(self._opening), -len(self._closing) or None)

    @classmethod
    def load(cls, folder: Path) -> Self:
        if (folder / MANIFEST_FILE).is_file() and (folder / "tokenizer.json").is_file():
            # We saved it, so this one file describes it; and `AutoTokenizer` takes seconds to import.
            from transformers import PreTrainedTokenizerFast

            return cls(PreTrainedTokenizerFast.from_pretrained(folder))
        from transformers import AutoTokenizer

        return cls(AutoTokenizer.from_pretrained(folder, trust_remote_code=False))

    def encode(self, texts: Sequence[str], target: bool = False) -> list[list[int]]:
        """Whole texts, with no special tokens. Some models have another tokenizer for targets."""
        return self._encode(list(map(self.as_plain_text, texts)), target)

    def as_plain_text(self, text: str) -> str:
        return self._stubborn.sub(lambda token: f"{token[0][0]} {token[0][1:]}", text) if self._stubborn else text

    def beginning(self, text: str, tokens: int) -> str:
        """Enough of a text for well over that many tokens, so that the cost follows what is read of it."""
        size = 16 * max(tokens, 64)
        while size < len(text) and len(self.encode([text[:size]])[0]) <= 2 * tokens:
            size *= 4
        return text[:size]

    def unknown_characters(self, text: str, target: bool = False) -> str:
        characters, unknown = list(dict.fromkeys(text)), self.tokenizer.unk_token_id
        return "".join(
            one for one, ids in zip(characters, self.encode(characters, target), strict=True) if unknown in ids
        )

    def keeps(self, text: str) -> bool:
        """Whether the model can write it."""
        return text in self.decode(self.encode([f"a {text} a"], target=True)[0])

    def room(self, limit: int) -> int:
        """How many tokens of text fit in a sequence of `limit`."""
        return limit - len(self._opening) - len(self._closing)

    def frame(self, ids: list[int], limit: int) -> list[int]:
        """Cuts to the limit, then adds the special tokens, so the end mark is never lost."""
        return self._opening + ids[: self.room(limit)] + self._closing

    def blocks(self, ids: list[int], limit: int) -> list[list[int]]:
        """All of a long text, as framed sequences of about equal length."""
        count = -(-len(ids) // self.room(limit))
        return [self.frame(ids[len(ids) * n // count : len(ids) * (n + 1) // count], limit) for n in range(count)]

    def decode(self, ids: Sequence[int]) -> str:
        with _LOCK:
            text = self.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return str(text).strip()

    def _encode(self, texts: Sequence[str], target: bool = False) -> list[list[int]]:
        if not texts:
            return []
        with _LOCK:
            encoded = self.tokenizer(
                **{"text_target" if target else "text": list(texts)},
                add_special_tokens=False,
                split_special_tokens=True,
                return_attention_mask=False,
                return_token_type_ids=False,
                verbose=False,
            )
        return list(encoded["input_ids"])
