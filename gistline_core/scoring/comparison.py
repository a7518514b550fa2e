"""A candidate's evaluation with its baselines' inside it, and what the gate makes of them."""

from pathlib import Path
from typing import Self

from gistline_core.files import link_folder
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.gate import Verdict

_VERDICT_FILE = "verdict.json"


class Comparison(Evaluation):
    @classmethod
    def gather(cls, path: Path, candidate: Evaluation, verdict: Verdict, **baselines: Evaluation | None) -> Self:
        link_folder(candidate.path, path)
        for name, baseline in baselines.items():
            if baseline:
                link_folder(baseline.path, path / name)
        (path / _VERDICT_FILE).write_text(verdict.model_dump_json(indent=2), encoding="utf-8")
        return cls(path)

    @property
    def verdict(self) -> Verdict:
        return Verdict.model_validate_json((self.path / _VERDICT_FILE).read_bytes())
