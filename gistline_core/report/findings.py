"""Everything that a run found, gathered for the report, the model card and the result."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from gistline_core.config import Parameters
from gistline_core.config.scores import BY_LENGTH
from gistline_core.data.profile import Profile
from gistline_core.inference.manifest import Manifest
from gistline_core.report.advice import advice
from gistline_core.report.result import RunResult, Sample
from gistline_core.report.worries import worries
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.gate import Verdict
from gistline_core.scoring.slices import Groups, Slice, groups_of, sliced
from gistline_core.tasks.tokenization import TokenProfile
from gistline_core.training.job import TrainingRecord
from gistline_core.training.search.decoding import DecodingChoice
from gistline_core.training.search.trials import Search


@dataclass(frozen=True)
class Findings:
    model: str
    """`NAME@N`, or whatever names a model that was only evaluated."""
    parameters: Parameters
    manifest: Manifest
    profile: Profile
    candidate: Evaluation
    verdict: Verdict | None = None
    tokens: TokenProfile | None = None
    training: TrainingRecord | None = None
    differences: dict[str, list[Any]] | None = None
    """Where two models are only compared: the settings in which they differ."""
    search: Search | None = None
    decodings: DecodingChoice | None = None
    fixed_decoding: dict[str, Any] = field(default_factory=dict)
    """The `generate` keys that the user set."""

    @property
    def metric(self) -> str:
        return self.parameters.gate.primary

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
        keys = ("incumbent", "base") if self.champion == self.model else ("champion", "incumbent", "base")
        return next((key for key in keys if key in self.baselines), None)

    def title(self, baseline: str) -> str:
        if baseline == "lead":
            count = int(self.baselines["lead"].summary.method["sentences"])
            return "First sentence" if count == 1 else f"First {count} sentences"
        champion = f"Champion ({self.champion})" if self.differences is None else str(self.champion)
        return {"champion": champion, "incumbent": f"Incumbent ({self.parameters.gate.incumbent})"}.get(
            baseline, "Untuned"
        )

    @cached_property
    def groups(self) -> dict[str, Groups]:
        return {column: groups_of(self.candidate, column) for column in [*self.parameters.score.slices, BY_LENGTH]}

    @cached_property
    def slices(self) -> dict[str, dict[str, Slice]]:
        return {
            column: sliced(self.candidate, groups, self.parameters.score.seed) for column, groups in self.groups.items()
        }

    def rival_score(self, column: str, value: str) -> float | None:
        statistics = (
            self.baselines[self.rival].statistics(self.metric)[self.groups[column][value]] if self.rival else None
        )
        return statistics.score if statistics and statistics.measured.any() else None

    @cached_property
    def warnings(self) -> list[str]:
        return [*worries(self.candidate, self.slices, self.metric), *self.candidate.summary.warnings]

    @property
    def advice(self) -> list[str]:
        return (
            advice(self.parameters, self.training, self.tokens, self.verdict)
            if self.training and self.tokens and self.verdict
            else []
        )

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
            references=self.candidate.references.summary.values if self.candidate.references else {},
            slices={
                column: {value: one.values for value, one in self.slices[column].items()}
                for column in self.parameters.score.slices
            },
            warnings=self.warnings,
            advice=self.advice,
            search=self.search,
            rows=self.profile.rows,
            train=self.training.model_dump(exclude={"history"}) if self.training else {},
            samples=self.samples(2),
            **known,
        )
