"""The Python API. The command line calls it too."""

from gistline.api.checking import CheckResult, check
from gistline.api.comparing import CompareResult, compare
from gistline.api.model import Model, load
from gistline.api.promoting import promote, rollback
from gistline.api.running import run
from gistline_core.report.result import RunResult
