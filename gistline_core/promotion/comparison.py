"""A candidate's evaluation with its baselines' inside it, and what the gate makes of them."""

import json
from pathlib import Path
from typing import Self

from gistline_core import migrations
from gistline_core.files import link_folder
from gistline_core.promotion.verdict import Verdict
from gistline_core.scoring.evaluation import Evaluation

_VERDICT_FILE = "verdict.json"


class Comparison(Evaluation):
    @classmethod
    def gather(cls, path: Path, candidate: Evaluation, verdict: Verdict, **baselines: Evaluation | None) -> Self:
        link_folder(candidate.path, path)
        for name, baseline in baselines.items():
            if baseline:
                link_folder(baseline.path, path / name)
        (path / _VERDICT_FILE).write_text(
            json.dumps(migrations.VERDICT.stamp(verdict.model_dump(mode="json")), indent=2)
        )
        return cls(path)

    @property
    def verdict(self) -> Verdict:
        stored = json.loads((self.path / _VERDICT_FILE).read_bytes())
        return Verdict(**migrations.VERDICT.upgrade(stored, self.path))
