"""One default run on the built-in sample, in a store of its own. Several benchmarks use its model."""

import os
import subprocess
from pathlib import Path

import gistline
from benchmarks.harness import GISTLINE, RESULTS

STORE = RESULTS / "store"


def default_model(store: Path) -> gistline.Model:
    """The champion of this store, which becomes that of the process. The run is made first if there is no store yet."""
    os.environ["ZENML_CONFIG_PATH"] = str(store)
    if not store.exists():
        subprocess.run([*GISTLINE, "--pipeline", "summarize"], stdout=subprocess.DEVNULL, check=True)
    return gistline.load("summarize")
