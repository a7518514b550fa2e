"""Language models that continue a prompt, such as Llama, SmolLM, Qwen and GPT-2."""

from collections.abc import Sequence
from typing import Any

from ..errors import InputError
from ..manifest import Affixes, Manifest, PromptTemplate
from .family import Family, padded

# Placeholders, to find where a chat template puts the user's text and the answer.
_SOURCE, _ANSWER = "GISTLINESOURCE", "GISTLINEANSWER"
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

        The chat template is filled in once and stored, since some templates insert the current date.
        """
        tokenizer = self.tokenizer()
        opening, closing = tokenizer.bos_token or "", _CLOSING_WITHOUT_TEMPLATE
        end_of_turn = []
        if tokenizer.chat_template:
            question = {"role": "user", "content": _SOURCE}
            prompt = tokenizer.apply_chat_template([question], tokenize=False, add_generation_prompt=True)
            opening, _, closing = prompt.partition(_SOURCE)

            answer = {"role": "assistant", "content": _ANSWER}
            _, _, after_answer = tokenizer.apply_chat_template([question, answer], tokenize=False).partition(_ANSWER)
            added = tokenizer.get_added_vocab()
            end_of_turn = [token for token in tokenizer.tokenize(after_answer) if token in added][:1]

        if not (end_of_turn or tokenizer.eos_token):
            raise InputError(f"The tokenizer in {self.folder} has no token that ends a text. Give it an eos_token.")
        source = Affixes(opening=tokenizer.tokenize(opening), closing=tokenizer.tokenize(closing))
        return PromptTemplate(source=source, target=Affixes(closing=end_of_turn or [tokenizer.eos_token]))

    def template_tokens(self) -> dict[str, Any]:
        if not self.prompt_template:
            return {}
        (end,) = self.vocabulary().marks(target=True)[1]
        stored = self.config.get("eos_token_id")
        stored_ends = stored if isinstance(stored, list) else [stored]
        ends = {end, *stored_ends} - {None}
        return {"eos_token_id": sorted(ends), "pad_token_id": end}

    def source_positions(self, written: int) -> float:
        return self.positions("decoder") - written

    def check_lengths(self, manifest: Manifest) -> None:
        read = max(manifest.max_source_length, manifest.source_limit)
        written = max(manifest.max_target_length, manifest.decoding.max_new_tokens)
        if read > self.source_positions(written):
            raise InputError(
                f"{manifest.base_model} takes at most {self.positions('decoder')} tokens of a source and its output "
                f"together, and not {read} and {written}.\nLower model.max_source_length or generate.max_new_tokens."
            )

        affixes = manifest.prompt_template.source if manifest.prompt_template else Affixes()
        template_length = len(affixes.opening + affixes.closing)
        if template_length + _MIN_TEXT_TOKENS > manifest.source_limit:
            raise InputError(f"The chat template alone takes {template_length} tokens. Raise max_source_length.")

    def pad_inputs(self, inputs: list[list[int]]) -> dict[str, Any]:
        mask = padded([[1] * len(ids) for ids in inputs], 0, "left")
        return {"input_ids": padded(inputs, 0, "left"), "attention_mask": mask}


FAMILIES = [DecoderOnly]
