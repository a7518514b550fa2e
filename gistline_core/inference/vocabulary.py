"""Text to token ids and back, the same way in training and in use."""

import json
import math
import re
import string
import threading
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from .manifest import Affixes, PromptTemplate

IGNORED = -100
"""The id that stands for no token. PyTorch and transformers leave it out of a loss."""

_STAND_IN_CHARACTERS = set(string.ascii_lowercase + string.digits + "&#;*/-")

# Each call sets options on its tokenizer, and the server has threads. The lock is global because a Vocabulary that held
# one could not be pickled.
_LOCK = threading.Lock()


class Vocabulary:
    """Wraps a tokenizer so that users' text stays text: a typed `</s>` never ends a sequence."""

    def __init__(self, tokenizer: Any, prompt_template: PromptTemplate | None = None) -> None:
        self.tokenizer = tokenizer
        opening, closing = _default_marks(tokenizer)
        self.text_span = slice(len(opening), -len(closing) or None)
        """Where the text lies in a sequence that has the tokenizer's own special tokens around it."""

        self._source_marks = self._target_marks = (opening, closing)
        control_tokens = dict(zip(tokenizer.all_special_tokens, tokenizer.all_special_ids, strict=True))
        if prompt_template:
            source, target = prompt_template.source, prompt_template.target
            self._source_marks = self._affix_ids(source)
            self._target_marks = self._affix_ids(target)
            added = tokenizer.get_added_vocab()
            for token in (*source.opening, *source.closing, *target.opening, *target.closing):
                if token.strip() and token in added:
                    control_tokens[token] = added[token]
        self._unsplit_tokens = self._unsplit_token_pattern(control_tokens)
        self._is_lacked: dict[bool, dict[str, bool]] = {False: {}, True: {}}
        """For the sources (False) and the targets (True): whether each character that was asked about is lacked."""

    def encode(self, texts: Sequence[str], target: bool = False) -> list[list[int]]:
        """The token ids of each whole text, with no special tokens.

        `target` says that the texts are targets, for which some models have another tokenizer.
        """
        return self._encode(list(map(self.as_plain_text, texts)), target)

    def encode_pair(self, first: str, second: str, limit: int) -> Any:
        """A classifier's unpadded inputs for two texts, which are cut to `limit` tokens together."""
        texts = map(self.as_plain_text, (first, second))
        with _LOCK:
            return self.tokenizer(*texts, truncation=True, max_length=limit, split_special_tokens=True)

    def as_plain_text(self, text: str) -> str:
        """The text with a space put into each typed control token that the tokenizer would otherwise act on."""
        if self._unsplit_tokens is None:
            return text
        return self._unsplit_tokens.sub(lambda token: f"{token[0][0]} {token[0][1:]}", text)

    def beginning(self, text: str, tokens: int) -> str:
        """The start of a text, long enough to hold over twice that many tokens, or else the whole text.

        Tokenizing only this part makes the cost depend on what the model reads, and not on the text's length.
        """
        characters = 16 * max(tokens, 64)  # a generous first guess
        while characters < len(text) and len(self.encode([text[:characters]])[0]) <= 2 * tokens:
            characters *= 4
        return text[:characters]

    def fits(self, text: str, tokens: int) -> bool:
        """Whether the text has at most that many tokens. Only the start of a long text is tokenized."""
        return len(self.encode([self.beginning(text, tokens)])[0]) <= tokens

    def unknown_characters(self, text: str, target: bool = False) -> str:
        """The distinct characters of the text that the vocabulary lacks, in order."""
        unknown_id = self.tokenizer.unk_token_id
        characters = list(dict.fromkeys(text))
        encoded = self.encode(characters, target)
        return "".join(character for character, ids in zip(characters, encoded, strict=True) if unknown_id in ids)

    def lacked_characters(self, text: str, target: bool = False) -> set[str]:
        """The characters of the text that need a stand-in, because the tokenizer drops them or changes their meaning.

        Empty if the vocabulary could not spell the stand-ins either.
        """
        is_lacked = self._is_lacked[target]
        characters = set(text)
        if new := list((characters | _STAND_IN_CHARACTERS).difference(is_lacked)):
            encoded = self.encode(new, target)
            is_lacked.update({one: self._is_lost(one, ids) for one, ids in zip(new, encoded, strict=True)})
        lacked = set(filter(is_lacked.get, characters))
        if lacked and any(map(is_lacked.get, _STAND_IN_CHARACTERS)):
            return set()
        return lacked

    def keeps(self, text: str) -> bool:
        """Whether the text survives encoding and decoding, so that the model can write it."""
        return text in self.decode(self.encode([f"a {text} a"], target=True)[0])

    def marks(self, target: bool = False) -> tuple[list[int], list[int]]:
        """The token ids that go before a source or a target, and those that go after it."""
        return self._target_marks if target else self._source_marks

    def room(self, limit: int, target: bool = False) -> int:
        """How many tokens of text fit in a sequence of `limit` tokens, beside the opening and closing marks."""
        return limit - sum(map(len, self.marks(target)))

    def frame(self, ids: list[int], limit: int, target: bool = False) -> list[int]:
        """The ids between the opening and closing marks, as a sequence of at most `limit` tokens.

        Only the text is cut, so that neither a template nor the end mark is ever lost.
        """
        opening, closing = self.marks(target)
        return opening + ids[: self.room(limit, target)] + closing

    def blocks(self, ids: list[int], limit: int) -> list[list[int]]:
        """All the ids, split into framed sequences of about equal length and at most `limit` tokens."""
        count = math.ceil(len(ids) / self.room(limit))
        return [self.frame(ids[len(ids) * n // count : len(ids) * (n + 1) // count], limit) for n in range(count)]

    def decode(self, ids: Sequence[int]) -> str:
        """The text of an output's token ids, without special tokens or surrounding whitespace."""
        opening, _ = self.marks(target=True)
        ids = [token for token in ids if token not in opening]  # M2M-100's language token is not always special
        with _LOCK:
            text = self.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return str(text).strip()

    def _is_lost(self, character: str, ids: list[int]) -> bool:
        """Whether the character's ids hold the unknown token, or make ordinary digits of one such as "⁶" or "½"."""
        if self.tokenizer.unk_token_id in ids:
            return not character.isspace()
        return unicodedata.category(character) == "No" and character not in self.decode(ids)

    def _affix_ids(self, affixes: Affixes) -> tuple[list[int], list[int]]:
        """The ids of the opening tokens, and those of the closing tokens."""
        to_ids = self.tokenizer.convert_tokens_to_ids
        return to_ids(affixes.opening), to_ids(affixes.closing)

    def _unsplit_token_pattern(self, control_tokens: dict[str, int]) -> re.Pattern[str] | None:
        """A pattern for the control tokens that still encode to a control id when typed. None if there are none.

        `split_special_tokens` has no effect where the token is also an ordinary piece, as in T5.
        """
        control_ids = set(control_tokens.values())
        encoded = self._encode(list(control_tokens))
        unsplit = [token for token, ids in zip(control_tokens, encoded, strict=True) if control_ids & set(ids)]
        return re.compile("|".join(map(re.escape, unsplit))) if unsplit else None

    def _encode(self, texts: Sequence[str], target: bool = False) -> list[list[int]]:
        """The tokenizer's ids for each text, with no special tokens added and without `as_plain_text`."""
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


def _default_marks(tokenizer: Any) -> tuple[list[int], list[int]]:
    """The ids of the special tokens that the tokenizer puts before a text, and of those that it puts after it."""
    probe = tokenizer(["a"], return_special_tokens_mask=True)
    ids, is_special = probe["input_ids"][0], probe["special_tokens_mask"][0]
    text_start = is_special.index(0)
    text_end = len(is_special) - is_special[::-1].index(0)
    return ids[:text_start], ids[text_end:]


class SavedTokenizer:
    """A stand-in for a transformers tokenizer that loads quickly, without transformers.

    It serves only for a tokenizer that gistline has saved, since `tokenizer.json` then describes all of it.
    """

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
        return {
            "input_ids": [encoding.ids for encoding in encoded],
            "special_tokens_mask": [encoding.special_tokens_mask for encoding in encoded],
        }

    def decode(self, ids: Sequence[int], **_: Any) -> str:
        """The text of the ids, without special tokens."""
        return str(self._tokenizer.decode(ids, skip_special_tokens=True))

    def convert_tokens_to_ids(self, tokens: Sequence[str]) -> list[Any]:
        """Each token's id, or None for a token that the vocabulary lacks."""
        return list(map(self._tokenizer.token_to_id, tokens))

    def get_vocab(self) -> dict[str, int]:
        """The id of every token."""
        return dict(self._tokenizer.get_vocab())

    def get_added_vocab(self) -> dict[str, int]:
        """The id of each token that was added to the base vocabulary, special ones included."""
        return {token.content: number for number, token in self._added.items()}
