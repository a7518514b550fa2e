"""Writes the built-in sample as one table: python examples/sample_csv.py FILE.csv"""

import sys
from importlib.resources import files

import pandas as pd

sample = files("gistline_core") / "data/samples/summarize"
splits = [pd.read_json(str(sample / f"{split}.jsonl"), lines=True) for split in ("train", "validation", "test")]
pd.concat(splits).to_csv(sys.argv[1], index=False, mode="x")  # mode "x" refuses to overwrite a file
