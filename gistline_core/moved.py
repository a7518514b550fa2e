"""ZenML stores steps, cache functions and data types by import path. Those of earlier releases lead on from here."""

import pkgutil
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "gistline_core.registry.pins": ["gistline_core.models.pins:ModelPin"],
    "gistline_core.tasks.tokenized": [
        f"gistline_core.tasks.tokenization:{one}" for one in ("Tokenized", "TokenProfile")
    ],
    "gistline_core.training.packaging": ["gistline_core.models.folder:ModelFolder"],
    "steps.evaluate_lead": ["steps.old_signatures:evaluate_lead"],
    "steps.evaluate_model": ["steps.old_signatures:evaluate_model"],
    "steps.load_data": ["steps.old_signatures:load_data"],
    "steps.load_test_data": ["steps.old_signatures:load_test_data"],
    "steps.package_model": ["steps.training:package_model"],
    "steps.predict_file": ["steps.prediction:predict_file"],
    "steps.promote_model": ["steps.old_signatures:promote_model"],
    "steps.register_model": ["steps.old_signatures:register_model"],
    "steps.report_evaluation": ["steps.old_signatures:report_evaluation"],
    "steps.resolve_model": ["steps.old_signatures:resolve_model"],
    "steps.resolve_models": ["steps.old_signatures:resolve_models"],
    "steps.tokenize_data": ["steps.training:tokenize_data"],
    "steps.train_model": ["steps.training:train_model"],
    "steps.write_report": ["steps.old_signatures:write_report"],
    "steps.runtime.cache": [
        *(f"steps.runtime.cache_keys:{stage}_code" for stage in ("tokenizing", "training", "packaging")),
        "steps.old_signatures:evaluation_code",
    ],
}


class MovedModules(Loader):
    """An import hook that gives each old module what it held."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        for place in MOVED[module.__name__]:
            setattr(module, place.partition(":")[2], pkgutil.resolve_name(place))
