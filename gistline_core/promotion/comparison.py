"""A candidate's evaluation, stored together with its baselines' evaluations and the gate's verdict."""

import json
from pathlib import Path
from typing import Self

from gistline_core import migrations
from gistline_core.files import link_folder
from gistline_core.promotion.verdict import Verdict
from gistline_core.scoring.evaluation import Evaluation

_VERDICT_FILE = "verdict.json"


class Comparison(Evaluation):
    """An evaluation's folder that also holds a subfolder for each baseline, and the verdict."""

    @classmethod
    def gather(cls, path: Path, candidate: Evaluation, verdict: Verdict, **baselines: Evaluation | None) -> Self:
        """Links the evaluations into the folder `path`, writes the verdict there, and returns that comparison.

        Each baseline's keyword names its subfolder. A baseline that is None is left out.
        """
        link_folder(candidate.path, path)
        for name, baseline in baselines.items():
            if baseline:
                link_folder(baseline.path, path / name)
        document = migrations.VERDICT.stamp(verdict.model_dump(mode="json"))
        (path / _VERDICT_FILE).write_text(json.dumps(document, indent=2))
        return cls(path)

    @property
    def verdict(self) -> Verdict:
        """The gate's verdict, as stored in the folder."""
        stored = json.loads((self.path / _VERDICT_FILE).read_bytes())
        return Verdict(**migrations.VERDICT.upgrade(stored, self.path))
