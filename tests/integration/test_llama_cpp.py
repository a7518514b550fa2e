"""A real llama.cpp server as the teacher, with a model that is built to write one word."""

import json
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import gguf
import numpy as np
import pytest
import requests
import tiny
from servers import wait_until

pytestmark = pytest.mark.slow

KEY = "key-for-the-test"
WIDTH = 32
TEMPLATE = "{% for turn in messages %}{{ turn.role }}: {{ turn.content }}\n{% endfor %}assistant:"


def write_model(path):
    """A Llama of one layer, whose vocabulary has a token for each byte and a few words."""
    words = [f"▁{word}" for word in tiny.THINGS]
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *words]
    kinds = gguf.TokenType
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(1024)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_token_types([kinds.UNKNOWN, *[kinds.CONTROL] * 2, *[kinds.BYTE] * 256, *[kinds.NORMAL] * len(words)])
    writer.add_chat_template(TEMPLATE)

    # The layer adds nothing, and the embeddings make any token lead to "lamp", and that to the end.
    embeddings, head = np.zeros((2, len(tokens), WIDTH), np.float32)
    lamp = tokens.index("▁lamp")
    embeddings[:, 0] = 1
    embeddings[lamp, :2] = 0, 1
    head[lamp, 0] = head[tokens.index("</s>"), 1] = 10
    writer.add_tensor("token_embd.weight", embeddings)
    writer.add_tensor("output.weight", head)
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", np.ones(WIDTH, np.float32))
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        writer.add_tensor(f"blk.0.{name}.weight", np.zeros((WIDTH, WIDTH), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.fixture
def llama(tmp_path, monkeypatch):
    """The base URL of a running llama-server."""
    if not shutil.which("llama-server"):
        pytest.fail("needs llama-server on PATH; .ci/tools installs it")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    model = write_model(tmp_path / "tiny.gguf")
    line = ["llama-server", "-m", model, "--host", "127.0.0.1", "--port", str(port), "--api-key", KEY, "--threads", "1"]

    def is_ready():
        assert process.poll() is None, "llama-server has ended"
        with suppress(requests.ConnectionError):
            return requests.get(f"http://127.0.0.1:{port}/health", timeout=120).ok

    with subprocess.Popen([*line, "--parallel", "1"]) as process:
        try:
            wait_until(is_ready)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def test_llama_cpp_labels_all_but_a_text_that_is_too_long(llama, cli, monkeypatch):
    texts = [{"text": row["text"]} for row in tiny.order_rows(5)]
    tiny.write_rows(Path("texts.jsonl"), [*texts, {"text": "and so on " * 500}])
    command = ("label", "texts.jsonl", "--teacher", llama, "--output", "out.jsonl", "--set=score.judge=off", "--json")

    monkeypatch.setenv("GISTLINE_TEACHER_KEY", "mistyped")
    assert "GISTLINE_TEACHER_KEY" in cli(*command).refusal

    monkeypatch.setenv("GISTLINE_TEACHER_KEY", KEY)
    result = cli(*command).json
    assert result["left_out"] == {"too long": 1}
    assert result["prompt_tokens"] > 0
    rows = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert [row["summary"] for row in rows] == ["lamp"] * 5 + [""]
