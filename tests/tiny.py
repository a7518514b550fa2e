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
    model, tokenizer = {"bert": _bert, "marian": _marian, "bart": _bart}.get(kind, _t5)(kind, folder, **sizes)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def _t5_tokenizer():
    from transformers import T5Tokenizer

    pieces = [(token, 0.0) for token in ("<pad>", "</s>", "<unk>")] + [(f"▁{word}", -2.0) for word in WORDS]
    return T5Tokenizer(vocab=pieces + [(character, -8.0) for character in "▁" + CHARACTERS], extra_ids=0)


def _t5(kind, folder, **sizes):
    """`t5`; or with a gated feed-forward and a separate head, `t5-v1_1` and `mt5`."""
    import torch
    from transformers import AutoConfig, AutoModelForSeq2SeqLM

    tokenizer = _t5_tokenizer()
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4} | sizes
    newer = {} if kind == "t5" else {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
    config = AutoConfig.for_model(
        kind.partition("-")[0], decoder_start_token_id=0, vocab_size=len(tokenizer), **sizes, **newer
    )
    model = AutoModelForSeq2SeqLM.from_config(config)
    if newer:
        model.lm_head.weight = torch.nn.Parameter(torch.randn(len(tokenizer), 32) * 0.2)
    return model, tokenizer


def _bart_sizes(vocabulary):
    stacks = {"layers": 1, "attention_heads": 2, "ffn_dim": 64}
    sizes = {f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in stacks.items()}
    return sizes | {"d_model": 32, "vocab_size": vocabulary, "max_position_embeddings": 512, "init_std": 0.1}


def _bart(kind, folder):
    from transformers import BartConfig, BartForConditionalGeneration

    tokenizer = _t5_tokenizer()
    tokens = {"pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 0, "decoder_start_token_id": 1}
    return BartForConditionalGeneration(BartConfig(**_bart_sizes(len(tokenizer)), **tokens)), tokenizer


def _marian(kind, folder):
    """Its source tokenizer knows whole words and its target tokenizer only characters."""
    import sentencepiece
    from transformers import MarianConfig, MarianMTModel, MarianTokenizer

    text = [row["text"] + " " + row["summary"] for row in order_rows(200)]
    pieces = ["</s>", "<unk>"]
    for side, model_type in (("source", "word"), ("target", "char")):
        written = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(text),
            model_writer=written,
            model_type=model_type,
            vocab_size=80,
            hard_vocab_limit=False,
            character_coverage=1.0,
            minloglevel=2,
        )
        (folder / f"{side}.spm").write_bytes(written.getvalue())
        processor = sentencepiece.SentencePieceProcessor(model_proto=written.getvalue())
        pieces += [processor.id_to_piece(number) for number in range(3, len(processor))]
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
