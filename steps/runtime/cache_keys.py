"""Cache keys for the code that a step runs.

ZenML's own key would cover only the step's function, and would change with its comments.
"""

import ast
import functools
from collections.abc import Callable, Iterable
from importlib import metadata
from pathlib import Path

from zenml.config import CachePolicy

from gistline_core.files import hash_values

_ROOT = Path(__file__).parents[2]

_TOKENIZING = (
    "gistline_core/tasks",
    "gistline_core/data/rows.py",
    "gistline_core/inference/*.py",
    "gistline_core/inference/faithfulness/folding.py",
    "gistline_core/inference/faithfulness/numbers.py",
    "gistline_core/inference/faithfulness/rules",
    "gistline_core/inference/families",
    "gistline_core/models/pins.py",
)
_PREDICTING = (
    *_TOKENIZING,
    "gistline_core/data/near_duplicates.py",
    "gistline_core/data/source_hashes.py",
    "gistline_core/inference/engines",
    "gistline_core/inference/faithfulness/guard.py",
    "gistline_core/models/folder.py",
    "gistline_core/models/loading.py",
    "gistline_core/models/trained_rows.py",
    "gistline_core/scoring/predictions.py",
)
_METRICS = (
    "gistline_core/scoring/metrics",
    "gistline_core/scoring/subsequences.py",
    "gistline_core/inference/faithfulness/evidence.py",
    "gistline_core/inference/faithfulness/finding.py",
)
_PAIRED_CHOICE = ("gistline_core/scoring/bootstrap.py", "gistline_core/scoring/choice.py")

# For each kind of step: the files, folders and globs of the code that its result depends on.
CODE = {
    "tokenizing": ("steps/training.py", *_TOKENIZING),
    # Validation predicts and scores, and so chooses the weights.
    "training": ("steps/training.py", "gistline_core/training", *_PREDICTING, *_METRICS, *_PAIRED_CHOICE),
    "packaging": ("steps/training.py", "gistline_core/models/folder.py", "gistline_core/inference/manifest.py"),
    "predicting": (
        "steps/prediction.py",
        "gistline_core/batch/shards.py",
        "gistline_core/batch/spool.py",
        "gistline_core/inference/faithfulness",  # a model may rerank or be guarded by the judge
        "gistline_core/models/judges.py",
        "gistline_core/scoring/timing.py",
        *_PREDICTING,
    ),
    "scoring": (
        "steps/evaluation.py",
        "gistline_core/scoring",
        "gistline_core/inference",
        "gistline_core/data/rows.py",
        "gistline_core/data/source_hashes.py",
    ),
    "teaching": (
        "steps/teacher.py",
        "gistline_core/batch/teacher",
        "gistline_core/data/readers/chats.py",
        "gistline_core/data/readers/llm_answers.py",
        "gistline_core/data/teaching.py",
    ),
    "choosing": ("steps/search.py", "gistline_core/search"),
}

_TOKENIZERS = ("transformers", "tokenizers", "sentencepiece")
_ENGINES = (*_TOKENIZERS, "torch", "ctranslate2")
_SCORERS = ("rouge-score", "nltk", "sacrebleu", "numpy")


def tokenizing_code() -> str:
    """A hash of the code and the libraries that turn rows into tokens."""
    return _code_hash("tokenizing", _TOKENIZERS)


def training_code() -> str:
    """A hash of the code and the libraries that train and validate."""
    return _code_hash("training", (*_ENGINES, *_SCORERS, "accelerate", "peft"))


def packaging_code() -> str:
    """A hash of the code that adds the decoding settings to the weights."""
    return _code_hash("packaging", ())


def prediction_code() -> str:
    """A hash of the code and the libraries that run a model."""
    return _code_hash("predicting", _ENGINES)


def scoring_code() -> str:
    """A hash of the code and the libraries that score outputs, the judge included."""
    return _code_hash("scoring", (*_ENGINES, *_SCORERS, "evaluate"))


def choosing_code() -> str:
    """A hash of the code and the libraries of a choice on the validation rows, which may train, predict and score."""
    return hash_values(_code_hash("choosing", ("optuna",)), training_code(), scoring_code())


def teaching_code() -> str:
    """A hash of the code and the libraries that ask a teacher, and that clean and check its answers."""
    return hash_values(_code_hash("teaching", ()), prediction_code(), scoring_code())


def keyed_on(code: Callable[[], str]) -> CachePolicy:
    """The cache policy of a step whose result depends on its inputs, its parameters and this hash of code."""
    return CachePolicy.model_validate({"cache_func": code, "include_step_code": False})


def files_of(kind: str) -> list[Path]:
    """The sorted source files that one kind of step depends on. `kind` is a key of `CODE`."""
    files: set[Path] = set()
    for pattern in CODE[kind]:
        files.update(_ROOT.glob(pattern if pattern.endswith(".py") else f"{pattern}/**/*.py"))
    return sorted(files)


def _code_hash(kind: str, libraries: Iterable[str]) -> str:
    """A hash of the code that one kind of step depends on, and of the libraries' installed versions."""
    sources = [_without_prose(file.read_bytes()) for file in files_of(kind)]
    return hash_values(sources, [_library_version(library) for library in libraries])


@functools.cache
def _library_version(library: str) -> str:
    return metadata.version(library)


@functools.cache
def _without_prose(source: bytes) -> str:
    """A module's code without its comments, docstrings and layout, none of which can change a result."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            node.body = [statement for statement in node.body if not _is_docstring(statement)]
    return ast.unparse(tree)


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
