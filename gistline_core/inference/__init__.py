"""From a saved model to text.

Every registered model carries a copy of this package and of the five modules beside it that it
imports, so that it loads where gistline is not installed. Imports here are therefore relative.
"""

import os

# Or else torch 2.13 gives T5's first decoding step on CUDA to a Triton kernel, which needs a C compiler.
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
