"""What generation asks of a transformers tokenizer, without the seconds that importing transformers takes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer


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
