"""Inference: from a saved model to text.

Every registered model carries a copy of this folder, so that it loads where gistline is not installed. The folder
therefore imports nothing else of gistline's, and its own imports are relative.
"""

import logging
import os

log = logging.getLogger("gistline")

# Without this, torch 2.13 gives T5's first decoding step on CUDA to a Triton kernel, which needs a C compiler.
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
