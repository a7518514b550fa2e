"""ZenML's own check before a submission, for each of its orchestrators. Their cloud libraries are stood in for."""

import json
import subprocess
import sys

CHECK = """
import importlib.machinery, json, sys
from types import SimpleNamespace as Fields
from unittest.mock import MagicMock
from gistline.launch.run import execution_mode
from zenml.stack.flavor_registry import FlavorRegistry

class Absent:
    names = set()
    def find_spec(self, name, path=None, target=None):
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if name.split(".")[0] in self.names else None
    def create_module(self, spec):
        return MagicMock(__path__=[], __spec__=spec, __version__="1")
    def exec_module(self, module):
        pass

def implementation(flavor):
    try:
        return flavor.implementation_class
    except ImportError as error:
        if (name := error.name.split(".")[0]) in Absent.names:
            raise
        Absent.names.add(name)
        sys.modules.pop(name, None)
        return implementation(flavor)

flavors = [kind() for kind in FlavorRegistry().builtin_flavors + FlavorRegistry().integration_flavors]
sys.meta_path.insert(0, Absent())
modes = {}
for flavor in (one for one in flavors if one.type == "orchestrator"):
    orchestrator = object.__new__(implementation(flavor))
    modes[flavor.name] = mode = execution_mode(orchestrator)
    orchestrator._validate_execution_mode(Fields(is_dynamic=False, pipeline_configuration=Fields(execution_mode=mode)))
print(json.dumps(modes))
"""


def test_every_built_in_orchestrator_takes_our_execution_mode():
    done = subprocess.run([sys.executable, "-c", CHECK], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-1500:]
    modes = json.loads(done.stdout.splitlines()[-1])
    assert modes["local"] == modes["kubernetes"] == "fail_fast"
    assert {modes[name] for name in ("airflow", "vertex", "sagemaker", "kubeflow", "azureml")} == {
        "continue_on_failure"
    }
