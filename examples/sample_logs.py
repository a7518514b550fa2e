"""Writes the built-in sample as if it were an LLM's logs: python examples/sample_logs.py FILE.jsonl"""

import json
import sys
from importlib.resources import files
from pathlib import Path


def logged_call(text: str, summary: str) -> str:
    """One line of a log: a request for a summary in OpenAI's chat format, and its response."""
    question = {"role": "user", "content": f"Summarize this conversation:\n\n{text}"}
    answer = {"message": {"role": "assistant", "content": summary}, "finish_reason": "stop"}
    return json.dumps({"request": {"messages": [question]}, "response": {"choices": [answer]}}) + "\n"


if __name__ == "__main__":
    sample = files("gistline_core") / "data/samples/summarize"
    with Path(sys.argv[1]).open("x", encoding="utf-8") as log:  # mode "x" refuses to overwrite a file
        for split in ("train", "validation", "test"):
            rows = map(json.loads, (sample / f"{split}.jsonl").read_bytes().splitlines())
            log.writelines(logged_call(row["dialogue"], row["summary"]) for row in rows)
