import re
from pathlib import Path

import pytest

from gistline_core.config import load_config
from gistline_core.config.error_messages import dotted_keys
from gistline_core.config.settings import Parameters

DOCS = Path(__file__).parents[2] / "docs"
DEFAULTS = Parameters()
SECTIONS = (
    "data",
    "teacher",
    "model",
    "train",
    "generate",
    "search",
    "score",
    "gate",
    "guard",
    "fallback",
    "cost",
    "report",
)


@pytest.mark.parametrize("section", SECTIONS)
def test_the_manual_has_every_key_with_its_true_default(section):
    table = (DOCS / "configuration.md").read_text().split(f"\n## {section}\n")[1].split("\n## ")[0]
    documented = dict(re.findall(r"^\| `([\w.]+)` \|(.*?)\|", table, re.MULTILINE))
    assert set(documented) == set(dotted_keys(type(getattr(DEFAULTS, section))))
    literal = [f"{section}.{key}={value.strip(' `')}" for key, value in documented.items() if "`" in value]
    assert load_config("summarize", overrides=["model.name=small", *literal]).parameters == DEFAULTS


def test_with_a_named_model_the_defaults_of_summarize_are_those_of_the_classes():
    assert load_config("summarize", flags={"model.name": "small"}).parameters == DEFAULTS


def test_only_the_generate_keys_that_were_set_reach_a_step():
    parameters = load_config("summarize", overrides=["model.name=small", "generate.num_beams=1"]).parameters
    assert Parameters.model_validate_json(parameters.model_dump_json()).fixed_decoding == {"num_beams": 1}
