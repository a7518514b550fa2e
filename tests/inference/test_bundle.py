"""Each registered version carries a copy of `inference/`, which must work where gistline is not installed."""

import ast
from pathlib import Path

import gistline_core.inference

FOLDER = Path(gistline_core.inference.__file__).parent


def test_the_bundle_imports_nothing_else_of_gistlines():
    outside = []
    for file in FOLDER.rglob("*.py"):
        depth = len(file.relative_to(FOLDER).parts)
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                climbs_out = getattr(node, "level", 0) > depth
                if climbs_out or "gistline" in ast.unparse(node):
                    outside.append(f"{file.name}: {ast.unparse(node)}")
    assert outside == []
