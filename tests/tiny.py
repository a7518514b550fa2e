"""Tiny real models, and a made-up task that they can learn."""

import io
import json
import random
import string

COLOURS = ["red", "green", "blue", "black"]
THINGS = ["lamp", "chair", "table", "clock"]
FILLER = ["please", "today", "soon", "again", "hello", "thanks", "maybe", "really", "quickly", "kindly", "now", "well"]
WORDS = [*COLOURS, *THINGS, *FILLER, "send", "one", "the", "customer", "wants", "a", "summarize"]
CHARACTERS = string.ascii_letters + string.digits + string.punctuation.replace("{", "").replace("}", "")
DECODER_ONLY = ["llama", "qwen2", "gpt2"]
MULTILINGUAL = ["mbart", "mbart-50", "m2m_100", "nllb"]
CHAT_TEMPLATE = (
    "{% for turn in messages %}<|start|>{{ turn.role }}\n{{ turn.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)

# Enough for a tiny T5 to learn the orders well, as `--set` keys.
QUICK = {
    "score.judge": "off",
    "search.decoding": False,
    "train.max_steps": 60,
    "train.learning_rate": 0.01,
    "train.eval_strategy": "no",
    "model.max_target_length": 16,
    "generate.max_new_tokens": 12,
}


def order_rows(count, seed=0):
    chance = random.Random(seed)
    for _ in range(count):
        item = f"{chance.choice(COLOURS)} {chance.choice(THINGS)}"
        opening, closing = (" ".join(chance.choices(FILLER, k=chance.randint(3, 7))) for _ in range(2))
        summary = f"the customer wants a {item}" + " today" * ("today" in closing)
        yield {"text": f"{opening}. send one {item} {closing}.", "summary": summary}


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_orders(folder, train=96, validation=12, test=30):
    folder.mkdir(exist_ok=True)
    for seed, (split, count) in enumerate({"train": train, "validation": validation, "test": test}.items()):
        write_rows(folder / f"{split}.jsonl", order_rows(count, seed))
    return folder


def build_model(kind, folder, **sizes):
    import torch

    folder.mkdir()
    torch.manual_seed(0)
    builders = {"bert": _bert, "marian": _marian, "bart": _bart, "pegasus": _bart, "judge": _judge}
    builders |= dict.fromkeys(DECODER_ONLY, _decoder_only) | dict.fromkeys(MULTILINGUAL, _multilingual)
    model, tokenizer = builders.get(kind, _t5)(kind, folder, **sizes)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def _t5_tokenizer(words=WORDS):
    from transformers import T5Tokenizer

    pieces = [(token, 0.0) for token in ("<pad>", "</s>", "<unk>")] + [(f"▁{word}", -2.0) for word in words]
    return T5Tokenizer(vocab=pieces + [(character, -8.0) for character in "▁" + CHARACTERS], extra_ids=0)


def _t5(kind, folder, words=WORDS, **sizes):
    """`t5`; or with a gated feed-forward and a separate head, `t5-v1_1` and `mt5`."""
    import torch
    from transformers import AutoConfig, AutoModelForSeq2SeqLM

    tokenizer = _t5_tokenizer(words)
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4} | sizes
    newer = {} if kind == "t5" else {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
    config = AutoConfig.for_model(
        kind.partition("-")[0], decoder_start_token_id=0, vocab_size=len(tokenizer), **sizes, **newer
    )
    model = AutoModelForSeq2SeqLM.from_config(config)
    if newer:
        model.lm_head.weight = torch.nn.Parameter(torch.randn(len(tokenizer), 32) * 0.2)
    return model, tokenizer


def _judge(kind, folder):
    """A T5 that has learnt the two answers which a judge must give on loading, and nothing else.

    A word of the false claim has a token of its own. By letters alone the claims differ too little to survive int8.
    """
    import torch

    from gistline_core.inference.faithfulness.judges import PROBE_FALSE_CLAIM, PROBE_TEXT, PROBE_TRUE_CLAIM
    from gistline_core.inference.faithfulness.judges.yes_no import QUESTION

    model, tokenizer = _t5("t5", folder, words=[*WORDS, "never"], num_layers=1, dropout_rate=0.0)
    prompts = [PROBE_TEXT + QUESTION.format(claim=claim) for claim in (PROBE_TRUE_CLAIM, PROBE_FALSE_CLAIM)]
    inputs = tokenizer(prompts, padding=True, return_tensors="pt")
    labels = torch.tensor(tokenizer.convert_tokens_to_ids(["Y", "N"]))[:, None]
    optimizer = torch.optim.Adam(model.parameters(), 0.005)
    for _ in range(500):
        loss = model(**inputs, labels=labels).loss
        if loss < 0.02:
            return model, tokenizer
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    raise AssertionError("The tiny judge did not learn its two answers.")


def _bart_sizes(vocabulary):
    stacks = {"layers": 1, "attention_heads": 2, "ffn_dim": 64}
    sizes = {f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in stacks.items()}
    return sizes | {"d_model": 32, "vocab_size": vocabulary, "max_position_embeddings": 512, "init_std": 0.1}


def _bart(kind, folder):
    """As in the real checkpoints, BART's outputs open with a forced token."""
    from tokenizers.processors import TemplateProcessing
    from transformers import AutoConfig, AutoModelForSeq2SeqLM

    tokenizer = _byte_pairs(["<pad>", "</s>", "<s>", "<unk>"], pad_token="<pad>", bos_token="<s>", unk_token="<unk>")
    form = "<s> $A </s>" if kind == "bart" else "$A </s>"
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(form, special_tokens=[("</s>", 1), ("<s>", 2)])
    tokens = {"pad_token_id": 0, "eos_token_id": 1, "decoder_start_token_id": int(kind == "bart")}
    config = AutoConfig.for_model(kind, **_bart_sizes(len(tokenizer)), **tokens, forced_eos_token_id=None)
    model = AutoModelForSeq2SeqLM.from_config(config)
    model.generation_config.forced_bos_token_id = 2 if kind == "bart" else None
    return model, tokenizer


def _byte_pairs(special, **roles):
    from tokenizers import ByteLevelBPETokenizer, Tokenizer
    from transformers import PreTrainedTokenizerFast

    learnt = ByteLevelBPETokenizer()
    texts = [text for row in order_rows(200) for text in row.values()] + ["Summarize this text."] * 9
    learnt.train_from_iterator(texts, vocab_size=450, special_tokens=special, show_progress=False)
    return PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(learnt.to_str()), eos_token="</s>", **roles)


def _decoder_only(kind, folder):
    """GPT-2 has no chat template. The others end a turn with a token that is not their end of text.

    Llama lists that token as an end, like a chat model. Qwen2 does not, like a base model.
    """
    from transformers import AutoConfig, AutoModelForCausalLM

    tokenizer = _byte_pairs(["</s>", "<|start|>", "<|end|>"])
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "max_position_embeddings": 768}
    if kind != "gpt2":
        tokenizer.chat_template = CHAT_TEMPLATE
        sizes |= {"intermediate_size": 64, "num_key_value_heads": 2}
    config = AutoConfig.for_model(
        kind, vocab_size=len(tokenizer) + 4 * (kind == "qwen2"), bos_token_id=0, eos_token_id=0, **sizes
    )
    model = AutoModelForCausalLM.from_config(config)
    if kind == "llama":
        model.generation_config.eos_token_id = [0, tokenizer.convert_tokens_to_ids("<|end|>")]
    return model, tokenizer


def _multilingual(kind, folder):
    """Each with its real tokenizer class."""
    import transformers

    special = ["<s>", "<pad>", "</s>", "<unk>"]
    pieces = [(one, 0.0) for one in special] + [(f"▁{word}", -2.0) for word in WORDS]
    pieces += [(character, -8.0) for character in "▁" + CHARACTERS]
    if kind == "m2m_100":
        learnt = _sentencepiece(folder / "pieces.model", "word")
        numbers = {piece: number for number, piece in enumerate([*special, *learnt])}
        (folder / "vocab.json").write_text(json.dumps(numbers))
        tokenizer = transformers.M2M100Tokenizer(str(folder / "vocab.json"), str(folder / "pieces.model"))
    elif kind == "nllb":
        merges = [(f"▁{word}"[:end], f"▁{word}"[end]) for word in WORDS for end in range(1, len(word) + 1)]
        known = dict.fromkeys([*special, *"▁" + CHARACTERS, *map("".join, merges)])
        numbers = {piece: number for number, piece in enumerate(known)}
        tokenizer = transformers.NllbTokenizer(vocab=numbers, merges=list(dict.fromkeys(merges)))
    else:
        tokenizer = (transformers.MBartTokenizer if kind == "mbart" else transformers.MBart50Tokenizer)(vocab=pieces)
    size = max(tokenizer.get_vocab().values()) + 120
    model_type = "mbart" if kind.startswith("mbart") else "m2m_100"
    start = {} if kind == "mbart" else {"decoder_start_token_id": 2}
    layers = {"encoder_layerdrop": 0.0, "decoder_layerdrop": 0.0}
    config = transformers.AutoConfig.for_model(model_type, **_bart_sizes(size), **start, **layers)
    return transformers.AutoModelForSeq2SeqLM.from_config(config), tokenizer


def _sentencepiece(file, model_type):
    """Writes one, and returns its pieces."""
    import sentencepiece

    written = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(row["text"] + " " + row["summary"] for row in order_rows(200)),
        model_writer=written,
        model_type=model_type,
        vocab_size=80,
        hard_vocab_limit=False,
        character_coverage=1.0,
        minloglevel=2,
    )
    file.write_bytes(written.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=written.getvalue())
    return [processor.id_to_piece(number) for number in range(3, len(processor))]


def _marian(kind, folder):
    """Its source tokenizer knows whole words and its target tokenizer only characters."""
    from transformers import MarianConfig, MarianMTModel, MarianTokenizer

    pieces = ["</s>", "<unk>", *_sentencepiece(folder / "source.spm", "word")]
    pieces += _sentencepiece(folder / "target.spm", "char")
    vocabulary = {piece: number for number, piece in enumerate(dict.fromkeys([*pieces, "<pad>"]))}
    (folder / "vocab.json").write_text(json.dumps(vocabulary))
    tokenizer = MarianTokenizer(*(str(folder / name) for name in ("source.spm", "target.spm", "vocab.json")))
    pad = vocabulary["<pad>"]
    tokens = {"pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": 0, "forced_eos_token_id": 0}
    model = MarianMTModel(MarianConfig(**_bart_sizes(len(vocabulary)), **tokens, scale_embedding=True))
    model.generation_config.bad_words_ids = [[pad]]
    return model, tokenizer


def _bert(kind, folder):
    from transformers import BertConfig, BertForMaskedLM, BertTokenizer

    characters = [prefix + character for prefix in ("", "##") for character in CHARACTERS if not character.isupper()]
    pieces = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *characters])
    tokenizer = BertTokenizer(vocab={piece: number for number, piece in enumerate(pieces)})
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    return BertForMaskedLM(BertConfig(vocab_size=len(pieces), **sizes)), tokenizer


def passed_against(champion):
    """The verdict of a gate that found a candidate clearly better than this champion, or than the untuned model."""
    from gistline_core.config import GateSettings
    from gistline_core.promotion.gate import is_better
    from gistline_core.promotion.verdict import EnoughRows, Rival, Verdict
    from gistline_core.scoring.bootstrap import PairedTest

    test = PairedTest(metric="rougeL", rows=99, ours=9, theirs=1, gain=8, low=7, high=9, standard_error=0.5, p_value=0)
    checks = [EnoughRows(passed=True, rows=99, min_rows=10, rows_left_out=0), is_better(test, GateSettings())]
    return Verdict(
        rival=Rival(kind="champion", name=str(champion)) if champion else Rival(kind="untuned"), checks=checks
    )
