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
    model_types = ("mbart", "m2m_100", "nllb-moe")

    def tokenizer(self) -> Any:
        tokenizer = super().tokenizer()
        if self.name == "m2m_100":  # it encodes no target without a language, even where it adds no marks
            tokenizer.tgt_lang = tokenizer.tgt_lang or tokenizer.src_lang
        return tokenizer

    def prompt_template_for(self, languages: Sequence[str]) -> PromptTemplate | None:
        """Each of these tokenizers has its own place for the token, so it is asked."""
        if not languages:
            return None
        tokenizer = self.tokenizer()
        codes = [found[1] or found[2] for found in map(_LANGUAGE_TOKEN.fullmatch, tokenizer.get_vocab()) if found]
        codes += getattr(tokenizer, "lang_code_to_id", [])
        tokenizer.src_lang, tokenizer.tgt_lang = (self._code(name, sorted(set(codes))) for name in languages)

        def frame(side: str) -> Affixes:
            whole, text = (tokenizer(**{side: "a"}, add_special_tokens=marked).input_ids for marked in (True, False))
            tokens, start = tokenizer.convert_ids_to_tokens(whole), whole.index(text[0])
            return Affixes(opening=tokens[:start], closing=tokens[start + len(text) :])

        return PromptTemplate(source=frame("text"), target=frame("text_target"))

    def template_tokens(self) -> dict[str, Any]:
        """An output starts from its own last mark, and its language is forced where that comes first."""
        if not self.prompt_template:
            return {}
        opening, closing = self.vocabulary().marks(target=True)
        return {"decoder_start_token_id": closing[-1], "forced_bos_token_id": opening[0] if opening else None}

    def _code(self, name: str, codes: list[str]) -> str:
        spelled, language = name.strip().rpartition(".")[2].replace("-", "_").casefold(), language_of(name)
        short = {language.alpha_3, getattr(language, "alpha_2", "")} if language else set()
        short |= {_STANDARD_FORMS[one] for one in short if one in _STANDARD_FORMS}
        fitting = [code for code in codes if code.casefold() == spelled]
        fitting = fitting or [code for code in codes if code.partition("_")[0] in short]
        if len(fitting) != 1:
            cause = f"could be {' or '.join(fitting)}" if fitting else "is none of them"
            raise InputError(
                f"This {self.name} model must be told the languages, and {name!r} {cause}.\n"
                f"Give its codes for them, as in --set 'model.languages=[{', '.join((fitting + codes)[:2])}]'"
            )
        return fitting[0]


FAMILIES = [Multilingual]
