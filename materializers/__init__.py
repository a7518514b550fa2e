"""How each artifact is stored, hashed and shown. ZenML records these import paths, so they must not move."""

import pkgutil
import sys
from types import ModuleType

from gistline_core import migrations
from materializers.data import RowsMaterializer, SplitsMaterializer, SpoolMaterializer, TokenizedMaterializer
from materializers.model import ModelMaterializer
from materializers.records import RecordMaterializer
from materializers.results import ComparisonMaterializer, ConfigMaterializer, EvaluationMaterializer, ReportMaterializer


def _keep_moved_types_importable() -> None:
    """Registers stand-in modules, so that ZenML finds each moved type under the import path that it recorded.

    This runs in time, because ZenML always imports an artifact's materializer before its type.
    """
    for recorded_name, places in migrations.MOVED_TYPES.items():
        module = ModuleType(recorded_name)
        for place in places:
            setattr(module, place.partition(":")[2], pkgutil.resolve_name(place))
        sys.modules[recorded_name] = module


_keep_moved_types_importable()
