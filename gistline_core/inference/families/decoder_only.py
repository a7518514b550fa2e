"""Language models that continue a prompt, such as Llama, SmolLM, Qwen and GPT-2."""

from collections.abc import Sequence
from typing import Any

from ..errors import InputError
from ..manifest import MANIFEST_FILE, Affixes, Manifest, PromptTemplate
from .family import Family, padded

# Placeholders, to find where a chat template puts the user's text and the answer.
_SOURCE, _ANSWER = "GISTLINESOURCE", "GISTLINEANSWER"
_QUESTION = {"role": "user", "content": _SOURCE}
_CLOSING_WITHOUT_TEMPLATE = "\n\nAnswer:\n"
_MIN_TEXT_TOKENS = 16  # the room that a template must leave for the source
_CONVERTED = ("llama", "gpt2", "qwen2")


class DecoderOnly(Family):
    """Any causal language model. Its source and its output share one sequence."""

    ability = "generate"
    auto_class = "AutoModelForCausalLM"
    prompting = "instruction"
    is_decoder_only = True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.converts = self.name in _CONVERTED

    @classmethod
    def claims(cls, config: dict[str, Any]) -> bool:
        causal = any(name.endswith(("ForCausalLM", "LMHeadModel")) for name in config.get("architectures") or [])
        return causal and not config.get("is_encoder_decoder")

    def prompt_template_for(self, languages: Sequence[str]) -> PromptTemplate:
        """The tokens around a source and its answer: those of the chat template, or else a plain "Answer:" prompt.

        The chat template is filled in once and stored, since some templates insert the current date. An answer ends
        with the template's end of turn only if the checkpoint stops at that token. A base model, such as Qwen's, may
        come with a template whose tokens it never learnt to write, and LoRA cannot teach them.
        """
        tokenizer = self.tokenizer()
        opening, closing = tokenizer.bos_token or "", _CLOSING_WITHOUT_TEMPLATE
        if tokenizer.chat_template:
            opening, _, closing = _render(tokenizer, [_QUESTION], add_generation_prompt=True).partition(_SOURCE)

        end, end_of_turn = tokenizer.eos_token, _end_of_turn(tokenizer)
        if end_of_turn and (not end or tokenizer.convert_tokens_to_ids(end_of_turn) in self._own_end_ids()):
            end = end_of_turn
        if not end:
            raise InputError(f"The tokenizer in {self.folder} has no token that ends a text. Give it an eos_token.")
        source = Affixes(opening=tokenizer.tokenize(opening), closing=tokenizer.tokenize(closing))
        return PromptTemplate(source=source, target=Affixes(closing=[end]))

    def template_tokens(self) -> dict[str, Any]:
        if not self.prompt_template:
            return {}
        vocabulary = self.vocabulary()
        (end,) = vocabulary.marks(target=True)[1]
        ends = {end, *self._own_end_ids()}

        # A model that others tuned may end its turn with a token that it does not list. Ours are saved with every end.
        is_ours = (self.folder / MANIFEST_FILE).is_file()
        if not is_ours and (end_of_turn := _end_of_turn(vocabulary.tokenizer)):
            ends.add(vocabulary.tokenizer.convert_tokens_to_ids(end_of_turn))
        return {"eos_token_id": sorted(ends), "pad_token_id": end}

    def _own_end_ids(self) -> set[int]:
        """The ids at which the checkpoint stops writing, by its `config.json` and its `generation_config.json`."""
        ids: set[int] = set()
        for settings in (self.config, self.generation_file()):
            stored = settings.get("eos_token_id")
            if isinstance(stored, list):
                ids.update(stored)
            elif stored is not None:
                ids.add(stored)
        return ids

    def source_positions(self, written: int) -> float:
        return self.positions("decoder") - written

    def check_lengths(self, manifest: Manifest) -> None:
        read = max(manifest.max_source_length, manifest.source_limit)
        written = max(manifest.max_target_length, manifest.decoding.max_new_tokens)
        if read > self.source_positions(written):
            raise InputError(
                f"{manifest.base_model} takes at most {self.positions('decoder')} tokens of a source and its output "
                f"together. The settings allow {read} for the source and {written} for the output.\n"
                "Lower model.max_source_length or generate.max_new_tokens."
            )

        affixes = manifest.prompt_template.source if manifest.prompt_template else Affixes()
        template_length = len(affixes.opening + affixes.closing)
        if template_length + _MIN_TEXT_TOKENS > manifest.source_limit:
            raise InputError(
                f"The chat template alone takes {template_length} tokens, which leaves too little room for a text.\n"
                "Raise max_source_length."
            )

    def pad_inputs(self, inputs: list[list[int]]) -> dict[str, Any]:
        mask = padded([[1] * len(ids) for ids in inputs], 0, "left")
        return {"input_ids": padded(inputs, 0, "left"), "attention_mask": mask}

    def prepare_conversion(self, model: Any) -> str | None:
        # The check after converting reads too short a text to reach the window's edge.
        if "sliding_attention" in (getattr(model.config, "layer_types", None) or []):
            return "this model attends through a sliding window, which CTranslate2 ignores"
        return None


def _render(tokenizer: Any, turns: list[dict[str, str]], add_generation_prompt: bool = False) -> str:
    """The turns in the chat template, set up so that a reasoning model answers without thinking aloud first."""
    text: str = tokenizer.apply_chat_template(
        turns, tokenize=False, add_generation_prompt=add_generation_prompt, enable_thinking=False
    )
    return text


def _end_of_turn(tokenizer: Any) -> str | None:
    """The control token that the chat template puts after an answer. None without a template, or such a token."""
    if not tokenizer.chat_template:
        return None
    _, _, after_answer = _render(tokenizer, [_QUESTION, {"role": "assistant", "content": _ANSWER}]).partition(_ANSWER)
    added = tokenizer.get_added_vocab()
    return next((token for token in tokenizer.tokenize(after_answer) if token in added), None)


FAMILIES = [DecoderOnly]
