"""Everything that a run found, gathered for the report, the model card and the result."""

import heapq
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from gistline_core.data.profile import Profile
from gistline_core.inference.manifest import Manifest
from gistline_core.report.result import RunResult, Sample
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.gate import Verdict
from gistline_core.scoring.metrics import direction
from gistline_core.tasks.tokenization import TokenProfile
from gistline_core.training.job import TrainingRecord


@dataclass(frozen=True)
class Change:
    """One test row, as two systems answered it."""

    gain: float
    ours: dict[str, Any]
    theirs: dict[str, Any]
    columns: dict[str, Any]


@dataclass(frozen=True)
class Findings:
    model: str
    """`NAME@N`, or whatever names a model that was only evaluated."""
    metric: str
    manifest: Manifest
    profile: Profile
    candidate: Evaluation
    verdict: Verdict | None = None
    tokens: TokenProfile | None = None
    training: TrainingRecord | None = None

    @property
    def champion(self) -> str | None:
        return self.verdict.champion if self.verdict else None

    @cached_property
    def baselines(self) -> dict[str, Evaluation]:
        return self.candidate.baselines

    @property
    def systems(self) -> dict[str, Evaluation]:
        """By the titles that people see, the candidate first."""
        return {self.model: self.candidate} | {self.title(key): one for key, one in self.baselines.items()}

    @property
    def rival(self) -> str | None:
        """The baseline to show rows against: the champion, unless that is this very model."""
        keys = ("base",) if self.champion == self.model else ("champion", "base")
        return next((key for key in keys if key in self.baselines), None)

    def title(self, baseline: str) -> str:
        if baseline == "lead":
            count = int(self.baselines["lead"].summary.method["sentences"])
            return "First sentence" if count == 1 else f"First {count} sentences"
        return f"Champion ({self.champion})" if baseline == "champion" else "Untuned"

    def facts(self) -> list[tuple[str, str]]:
        facts = self.profile.facts() + (self.tokens.facts() if self.tokens else [])
        if cut := self.candidate.summary.sources_cut:
            facts.append(("Cut in testing", f"{cut:,} sources, to {self.manifest.source_limit:,} tokens"))
        if long := self.candidate.summary.sources_in_parts:
            facts.append(("Read in parts in testing", f"{long:,} sources over {self.manifest.source_limit:,} tokens"))
        for title, system in self.systems.items():
            if seen := int(system.seen.sum()):
                facts.append(("Seen in training", f"{seen:,} test rows, by {title}"))
        return facts + [("Warning", warning) for warning in self.profile.warnings]

    def biggest_changes(self, sign: int, count: int = 4) -> list[Change]:
        """The rows that gained most on the rival (`sign` 1), or lost most (-1)."""
        if self.rival is None:
            return []
        rival = self.baselines[self.rival]
        rows = zip(self.candidate.predictions(), rival.predictions(), rival.seen, self.candidate.columns, strict=True)
        changes = (
            Change(direction(self.metric) * (ours[self.metric] - theirs[self.metric]), ours, theirs, columns)
            for ours, theirs, seen, columns in rows
            if not seen
        )
        return heapq.nlargest(count, (one for one in changes if sign * one.gain > 0), key=lambda one: sign * one.gain)

    def samples(self, count: int) -> list[Sample]:
        return [
            Sample(source=row["source"][:1000], target=row["targets"][0], prediction=row["prediction"])
            for row in islice(self.candidate.predictions(), count)
        ]

    def result(self, **known: Any) -> RunResult:
        return RunResult(
            **(self.verdict.model_dump(include={"promoted", "reason", "comparison"}) if self.verdict else {}),
            metrics=self.candidate.summary.values,
            scores=self.candidate.summary.scores,
            baselines={key: system.summary.values for key, system in self.baselines.items()},
            rows=self.profile.rows,
            train=self.training.model_dump(exclude={"history"}) if self.training else {},
            samples=self.samples(2),
            **known,
        )
