"""mBART, M2M-100 and NLLB, which are told their languages by special tokens."""

import re
from collections.abc import Sequence
from typing import Any

from ..errors import InputError
from ..languages import language_of
from ..manifest import Affixes, PromptTemplate
from .encoder_decoder import EncoderDecoder

_LANGUAGE_TOKEN = re.compile(r"__([a-z]{2,3})__|([a-z]{2}_[A-Z]{2}|[a-z]{3}_[A-Z][a-z]{3})")
# NLLB names the standard form of a macrolanguage.
_STANDARD_FORMS = {"ar": "arb", "fa": "pes", "ms": "zsm", "no": "nob", "sw": "swh", "lv": "lvs", "uz": "uzn"}


class Multilingual(EncoderDecoder):
    """Encoder-decoders that need a language token in each source and each target."""

    model_types = ("mbart", "m2m_100", "nllb-moe")

    def tokenizer(self) -> Any:
        tokenizer = super().tokenizer()
        if self.name == "m2m_100":  # its tokenizer needs a target language, even when it adds no special tokens
            tokenizer.tgt_lang = tokenizer.tgt_lang or tokenizer.src_lang
        return tokenizer

    def prompt_template_for(self, languages: Sequence[str]) -> PromptTemplate | None:
        """The template with the tokens for the source and target language, or None if no languages are given."""
        if not languages:
            return None

        tokenizer = self.tokenizer()
        codes = _language_codes(tokenizer)
        tokenizer.src_lang, tokenizer.tgt_lang = (self._language_code(name, codes) for name in languages)
        return PromptTemplate(source=_affixes(tokenizer, "text"), target=_affixes(tokenizer, "text_target"))

    def template_tokens(self) -> dict[str, Any]:
        """The ids of the decoder's start token and of its forced first token. Empty without a prompt template.

        Decoding starts from the target's last closing token. The language token is forced if it opens the target.
        """
        if not self.prompt_template:
            return {}
        opening, closing = self.vocabulary().marks(target=True)
        return {"decoder_start_token_id": closing[-1], "forced_bos_token_id": opening[0] if opening else None}

    def _language_code(self, name: str, codes: list[str]) -> str:
        """The one of the model's `codes` that a language's name or column means. None or several is an InputError."""
        spelled = name.strip().rpartition(".")[2].replace("-", "_").casefold()
        language = language_of(name)
        iso_codes = {language.alpha_3, getattr(language, "alpha_2", "")} if language else set()
        iso_codes |= {_STANDARD_FORMS[code] for code in iso_codes if code in _STANDARD_FORMS}

        fitting = [code for code in codes if code.casefold() == spelled]
        if not fitting:
            fitting = [code for code in codes if code.partition("_")[0] in iso_codes]
        if len(fitting) != 1:
            cause = f"could be {' or '.join(fitting)}" if fitting else "is not one that it knows"
            raise InputError(
                f"This {self.name} model must be told the languages, and {name!r} {cause}.\n"
                f"Give its language codes, as in --set 'model.languages=[{', '.join((fitting + codes)[:2])}]'"
            )
        return fitting[0]


def _language_codes(tokenizer: Any) -> list[str]:
    """The codes of all the languages that the tokenizer has a token for, sorted."""
    codes = set(getattr(tokenizer, "lang_code_to_id", []))
    for token in tokenizer.get_vocab():
        if match := _LANGUAGE_TOKEN.fullmatch(token):
            codes.add(match[1] or match[2])
    return sorted(codes)


def _affixes(tokenizer: Any, side: str) -> Affixes:
    """The tokens that the tokenizer puts around a source (`side` is `text`) or a target (`text_target`).

    They are found by encoding a text, since each of these tokenizers has its own place for the language token.
    """
    framed_ids = tokenizer(**{side: "a"}, add_special_tokens=True).input_ids
    text_ids = tokenizer(**{side: "a"}, add_special_tokens=False).input_ids
    tokens = tokenizer.convert_ids_to_tokens(framed_ids)
    start = framed_ids.index(text_ids[0])
    return Affixes(opening=tokens[:start], closing=tokens[start + len(text_ids) :])


FAMILIES = [Multilingual]
