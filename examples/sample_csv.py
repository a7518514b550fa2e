"""Writes the built-in sample as one table: python examples/sample_csv.py FILE.csv"""

import sys
from importlib.resources import files

import pandas as pd

splits = (files("gistline_core") / f"data/samples/summarize/{split}.jsonl" for split in ("train", "validation", "test"))
pd.concat(pd.read_json(str(split), lines=True) for split in splits).to_csv(sys.argv[1], index=False, mode="x")
