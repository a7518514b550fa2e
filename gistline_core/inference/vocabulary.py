"""Text to token ids and back, the same way in training and in use."""

import json
import re
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from .manifest import PromptTemplate

IGNORED = -100
"""The id that stands for no token. PyTorch and transformers leave it out of a loss."""

# A call sets options on its tokenizer, and the server has threads. A lock of the instance's could not be pickled.
_LOCK = threading.Lock()


class Vocabulary:
    """Wraps a tokenizer so that users' text stays text: a typed `</s>` never ends a sequence."""

    def __init__(self, tokenizer: Any, prompt_template: PromptTemplate | None = None) -> None:
        self.tokenizer = tokenizer
        own = _own_frame(tokenizer)
        self._affixes = {False: own, True: own}
        control = dict(zip(tokenizer.all_special_tokens, tokenizer.all_special_ids, strict=True))
        if prompt_template:
            added = tokenizer.get_added_vocab()
            for target, frame in ((False, prompt_template.source), (True, prompt_template.target)):
                opening, closing = map(tokenizer.convert_tokens_to_ids, (frame.opening, frame.closing))
                self._affixes[target] = opening, closing
                control |= {one: added[one] for one in (*frame.opening, *frame.closing) if one.strip() and one in added}
        # `split_special_tokens` has no effect where the token is also an ordinary piece, as in T5.
        ids = set(control.values())
        stubborn = [t for t, read in zip(control, self._encode(list(control)), strict=True) if ids & set(read)]
        self._stubborn = re.compile("|".join(map(re.escape, stubborn))) if stubborn else None
        self.text_span = slice(len(own[0]), -len(own[1]) or None)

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

    def marks(self, target: bool = False) -> tuple[list[int], list[int]]:
        """The tokens before a text, and those after it."""
        return self._affixes[target]

    def room(self, limit: int, target: bool = False) -> int:
        """How many tokens of text fit in a sequence of `limit`."""
        return limit - sum(map(len, self.marks(target)))

    def frame(self, ids: list[int], limit: int, target: bool = False) -> list[int]:
        """Cuts to the limit, then adds the marks, so that neither a template nor the end mark is ever lost."""
        opening, closing = self.marks(target)
        return opening + ids[: self.room(limit, target)] + closing

    def blocks(self, ids: list[int], limit: int) -> list[list[int]]:
        """All of a long text, as framed sequences of about equal length."""
        count = -(-len(ids) // self.room(limit))
        return [self.frame(ids[len(ids) * n // count : len(ids) * (n + 1) // count], limit) for n in range(count)]

    def decode(self, ids: Sequence[int]) -> str:
        ids = [token for token in ids if token not in self.marks(target=True)[0]]  # M2M-100's is not always special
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


def _own_frame(tokenizer: Any) -> tuple[list[int], list[int]]:
    probe = tokenizer(["a"], return_special_tokens_mask=True)
    ids, added = probe["input_ids"][0], probe["special_tokens_mask"][0]
    return ids[: added.index(0)], ids[len(added) - added[::-1].index(0) :]


class SavedTokenizer:
    """For one that gistline has saved, since its `tokenizer.json` then describes all of it."""

    def __init__(self, folder: Path) -> None:
        self._tokenizer = tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text(encoding="utf-8"))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True
        self._added = tokenizer.get_added_tokens_decoder()
        self.all_special_ids = [number for number, token in self._added.items() if token.special]
        self.all_special_tokens = [self._added[number].content for number in self.all_special_ids]
        unknown = json.loads((folder / "tokenizer_config.json").read_bytes()).get("unk_token")
        self.unk_token_id = tokenizer.token_to_id(unknown) if isinstance(unknown, str) else None

    def __len__(self) -> int:
        return int(self._tokenizer.get_vocab_size())

    def __call__(
        self, text: Sequence[str] = (), text_target: Sequence[str] = (), add_special_tokens: bool = True, **_: Any
    ) -> dict[str, list[list[int]]]:
        encoded = self._tokenizer.encode_batch(text or text_target, add_special_tokens=add_special_tokens)
        masks = [one.special_tokens_mask for one in encoded]
        return {"input_ids": [one.ids for one in encoded], "special_tokens_mask": masks}

    def decode(self, ids: Sequence[int], **_: Any) -> str:
        return str(self._tokenizer.decode(ids, skip_special_tokens=True))

    def convert_tokens_to_ids(self, tokens: Sequence[str]) -> list[Any]:
        return list(map(self._tokenizer.token_to_id, tokens))

    def get_vocab(self) -> dict[str, int]:
        return dict(self._tokenizer.get_vocab())

    def get_added_vocab(self) -> dict[str, int]:
        return {token.content: number for number, token in self._added.items()}
