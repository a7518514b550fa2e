"""What differs between summarizing, translating and filling masks. Importing this loads no heavy library."""

from gistline_core.tasks.masked_lm import MaskedLM
from gistline_core.tasks.summarize import Summarize
from gistline_core.tasks.task import Task
from gistline_core.tasks.translate import Translate

TASKS: dict[str, Task] = {task.name: task for task in (Summarize(), Translate(), MaskedLM())}
