import re
from pathlib import Path

import pytest

from gistline_core.config import load_config
from gistline_core.config.error_messages import dotted_keys

DOCS = Path(__file__).parents[2] / "docs"
DEFAULTS = load_config("summarize").parameters


@pytest.mark.parametrize("section", ["data", "model", "train", "generate", "search", "score", "gate", "report"])
def test_the_manual_has_every_key_with_its_true_default(section):
    table = (DOCS / "configuration.md").read_text().split(f"\n## {section}\n")[1].split("\n## ")[0]
    documented = dict(re.findall(r"^\| `([\w.]+)` \|(.*?)\|", table, re.MULTILINE))
    assert set(documented) == set(dotted_keys(type(getattr(DEFAULTS, section))))
    literal = [f"{section}.{key}={value.strip(' `')}" for key, value in documented.items() if "`" in value]
    assert load_config("summarize", overrides=literal).parameters == DEFAULTS
