"""Everything that a run found, gathered for the report, the model card and the result."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice
from typing import Any

from gistline_core.config import Parameters
from gistline_core.config.evaluation import BY_LENGTH
from gistline_core.data.profile import Profile
from gistline_core.data.readers.origin import TEACHER_SUMMARY
from gistline_core.inference.manifest import Manifest
from gistline_core.promotion.decision import Decision
from gistline_core.promotion.explanation import lead_of
from gistline_core.promotion.truer import is_its_judge, was_chosen_by_its_judge
from gistline_core.promotion.verdict import Better, GoodEnough, Reviewed, Verdict
from gistline_core.registry.labels import confidence_in
from gistline_core.report.advice import Suggestion, for_decoding, for_larger_model, for_training
from gistline_core.report.conclusion import conclusion_of, conclusion_on_llm
from gistline_core.report.digest import Digest, Rated
from gistline_core.report.overview import overview_of
from gistline_core.report.references import closest_first
from gistline_core.report.result import Outcome, RunResult, Sample
from gistline_core.report.score_warnings import score_warnings
from gistline_core.report.status import Status, is_withheld
from gistline_core.report.terms import glossary, meaning, version_term
from gistline_core.report.truth import Truth, plain_error_rate, truth_of
from gistline_core.scoring.bootstrap import Scores
from gistline_core.scoring.evaluation import Evaluation
from gistline_core.scoring.metrics import figure, metric_for
from gistline_core.scoring.slices import Groups, groups_of, scores_by_group
from gistline_core.search.decoding import DecodingChoice
from gistline_core.search.trials import Search
from gistline_core.tasks import TASKS
from gistline_core.tasks.tokenization import TokenProfile
from gistline_core.training.budget import TimePlan
from gistline_core.training.job import TrainingRecord

_MOST_SUGGESTIONS = 3
_SAMPLES_IN_RESULT = 2
_SAMPLE_SOURCE_CHARACTERS = 1000


@dataclass(frozen=True)
class ReportContents:
    """All that a report, a model card and a run's result are made from."""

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
    plan: TimePlan | None = None
    search: Search | None = None
    decodings: DecodingChoice | None = None
    decision: Decision | None = None
    """Whether the model can replace the LLM that does its job. None where the data shows no LLM."""
    starting_model: str | None = None
    """The model that the training started from, if gistline had trained that one too."""
    earlier_bases: list[str] = field(default_factory=list)
    """The models that the manifest's base model was itself tuned from."""
    status: Status = field(default_factory=Status)
    run_name: str | None = None
    date: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def metric(self) -> str:
        """The name of the gate's metric."""
        return self.parameters.gate.primary

    @property
    def champion(self) -> str | None:
        """The name of the champion, or of the first of two compared models. None if there is neither."""
        if self.verdict and self.verdict.rival.kind in ("champion", "model"):
            return self.verdict.rival.name
        return None

    @cached_property
    def rows(self) -> dict[str, int]:
        """The number of rows in each split. Test rows that were not scored are counted apart, as `left_out`.

        With a guard, `withheld` counts the test rows whose answers it keeps from readers.
        """
        summary = self.candidate.summary
        rows = dict(self.profile.rows)
        if summary.rows_left_out:
            rows |= {"test": summary.rows, "left_out": summary.rows_left_out}
        if self.manifest.guard:
            rows["withheld"] = sum(map(is_withheld, self.candidate.predictions()))
        return rows

    @cached_property
    def baselines(self) -> dict[str, Evaluation]:
        """The evaluations that the candidate was compared with, by key: `champion`, `incumbent`, `base` or `lead`.

        An incumbent whose outputs are the references has no score against them, and is shown as the references.
        """
        return {key: system for key, system in self.candidate.baselines.items() if not system.is_of_references}

    @property
    def systems(self) -> dict[str, Evaluation]:
        """The evaluations of the candidate and then of its baselines, by their display titles."""
        return {self.model: self.candidate} | {self.title(key): baseline for key, baseline in self.baselines.items()}

    @property
    def rival(self) -> str | None:
        """The key of the baseline to show beside the candidate. None if there is no such baseline.

        It is the champion, unless the champion is this very model; or else the incumbent; or else the untuned model.
        """
        keys = ("incumbent", "base") if self.champion == self.model else ("champion", "incumbent", "base")
        return next((key for key in keys if key in self.baselines and self.metric in self.baselines[key].metrics), None)

    def title(self, baseline: str) -> str:
        """The display title for a baseline's key, such as `Champion (support@2)` or `First 3 sentences`."""
        match baseline:
            case "lead":
                count = int(self.baselines["lead"].summary.method["sentences"])
                return "First sentence" if count == 1 else f"First {count} sentences"
            case "champion":
                return f"Champion ({self.champion})" if self.differences is None else str(self.champion)
            case "incumbent":
                column = self.baselines["incumbent"].summary.method.get("column")
                return "Your LLM" if column == TEACHER_SUMMARY else f"Incumbent ({column})"
            case _:
                return "Starting model" if self.starting_model else "Untuned"

    @cached_property
    def groups(self) -> dict[str, Groups]:
        """For each slice column, and for the sources' length, the masks of its groups of test rows."""
        return {column: groups_of(self.candidate, column) for column in [*self.parameters.score.slices, BY_LENGTH]}

    @cached_property
    def slices(self) -> dict[str, dict[str, Scores]]:
        """The candidate's scores on each group of test rows, by column and then by value."""
        seed = self.parameters.score.seed
        return {column: scores_by_group(self.candidate, groups, seed) for column, groups in self.groups.items()}

    def rival_score(self, column: str, value: str) -> float | None:
        """The rival's score in the gate's metric on one slice. None without a rival, or if no row there was scored."""
        if not self.rival:
            return None
        statistics = self.baselines[self.rival].statistics(self.metric)[self.groups[column][value]]
        return statistics.score if statistics.measured.any() else None

    @cached_property
    def truth(self) -> Truth | None:
        """What is known of how many summaries are wrong. None for another task, or if the judge is turned off."""
        if self.parameters.score.judge and TASKS[self.manifest.task].stays_within_source:
            return truth_of(self.candidate, [self.manifest.base_model, *self.earlier_bases])
        return None

    def warnings(self, quote: bool = True) -> list[str]:
        """The warnings about the candidate's scores and outputs. Without `quote`, they show no text from the data."""
        warnings = [
            *score_warnings(self.candidate, self.slices, self.metric, quote),
            *self.candidate.summary.problems.warnings(quote),
        ]
        if self.parameters.gate.margin is not None and not (self.decision or self._gate_used_margin):
            warnings.append("gate.margin had no effect. It applies against an LLM or gate.incumbent, not a champion.")
        return warnings

    @property
    def _gate_used_margin(self) -> bool:
        """Whether there is a verdict, and it has the check on the margin."""
        return bool(self.verdict and self.verdict.first(GoodEnough))

    @cached_property
    def advice(self) -> list[Suggestion]:
        """Suggestions for making the next model better, the most promising first."""
        training: list[Suggestion] = []
        if self.training and self.tokens:
            training += for_training(self.parameters, self.training, self.tokens, self.plan)

        larger_model = list(for_larger_model(self.manifest, self.plan))
        if not TASKS[self.manifest.task].stays_within_source:
            suggestions = training
        elif self._lost_in_wording:  # beams and reranking answer the judge's doubts, and hardly move that score
            suggestions = training + larger_model
        else:
            suggestions = [*larger_model, *for_decoding(self.manifest.decoding, self.truth, self.decodings), *training]
        return suggestions[:_MOST_SUGGESTIONS]

    @property
    def _lost_in_wording(self) -> bool:
        """Whether the model scored lower than its rival, in a metric that needs no judge."""
        better = self.verdict.first_failed(Better) if self.verdict else None
        if not better or metric_for(better.comparison.metric).needs_judge:
            return False
        return lead_of(better) in ("worse", "behind")

    @cached_property
    def digest(self) -> Digest:
        """What the report's first screen needs of the run."""
        verdict, decision, summary = self.verdict, self.decision, self.candidate.summary
        is_comparison = self.differences is not None
        other = (self.title("champion"), self.baselines["champion"]) if is_comparison else None
        return Digest(
            kind="comparison" if is_comparison else "training" if verdict else "evaluation",
            model=self.model,
            task=self.manifest.task,
            date=self.date,
            run=self.run_name,
            rows=summary.rows,
            score=self._score_in_words(),
            conclusion=conclusion_of(verdict) if verdict else None,
            rival=self.champion,
            review=verdict.first(Reviewed) if verdict else None,
            llm=decision.llm.name if decision else None,
            llm_answer=decision.answer if decision else None,
            llm_conclusion=conclusion_on_llm(decision) if decision else None,
            error_rate=plain_error_rate(self.candidate, self.truth, other),
            suggestion=self.advice[0].what if self.advice else None,
            guard=self.manifest.guard,
            withheld=self.rows.get("withheld", 0),
            doubts=self._doubts(),
        )

    def _score_in_words(self) -> str:
        """The candidate's score, beside the one with which it was registered."""
        summary, version = self.candidate.summary, self.status.version
        score = figure(summary.values[self.metric])
        sentence = f"On {summary.rows:,} test texts, it scores {score} for {meaning(self.metric)}."
        if version and self.metric in version.metrics:
            sentence += f" When it was first tested, it scored {figure(version.metrics[self.metric])}."
        return sentence

    def _doubts(self) -> Rated | None:
        """For each summary that the judge read, its confidence and whether the judge doubts it.

        None if that judge gave the confidences or chose the summaries, since it would then only agree with itself.
        """
        guard, candidate = self.manifest.guard, self.candidate
        if was_chosen_by_its_judge(candidate) or (guard and is_its_judge(guard.judge_name, candidate)):
            return None
        rows = zip(map(confidence_in, candidate.predictions()), candidate.findings, strict=True)
        return [
            (confidence, finding.doubted_by_judge)
            for confidence, finding in rows
            if confidence is not None and finding and finding.judged
        ]

    def terms(self) -> list[tuple[str, str]]:
        """The terms that the report uses, each with its definition."""
        terms = glossary(
            self.metric,
            has_champion=self.digest.kind == "training",
            has_judge=self.truth is not None,
            has_llm=self.decision is not None,
            has_guard=self.manifest.guard is not None,
            by_models=self.candidate.has_models_references,
        )
        return [*version_term(self.model), *terms]

    def facts(self) -> list[tuple[str, str]]:
        """The lines of the report's table about the data, each as a heading and its text."""
        facts = list(self.profile.facts())
        if self.tokens:
            facts += self.tokens.facts()

        problems = self.candidate.summary.problems.counts
        if cut := problems["source_was_cut"]:
            facts.append(("Cut in testing", f"{cut:,} sources, to {self.manifest.source_limit:,} tokens"))
        if split := problems["read_in_parts"]:
            facts.append(("Read in parts in testing", f"{split:,} sources over {self.manifest.source_limit:,} tokens"))
        if left_out := self.candidate.summary.rows_left_out:
            facts.append(("Seen in training", f"{left_out:,} rows, which are left out of the scores"))
        for title, system in self.systems.items():
            if seen := int(system.seen.sum()):
                facts.append(("Seen in training", f"{seen:,} test rows, by {title}"))
        return facts + [("Warning", warning) for warning in self.profile.warnings]

    def samples(self, count: int) -> list[Sample]:
        """The first `count` test rows with the candidate's outputs. Long sources are cut."""
        return [
            Sample(
                source=row["source"][:_SAMPLE_SOURCE_CHARACTERS],
                target=row["targets"][closest_first(row, self.metric, self.parameters.score)[0]],
                prediction=row["prediction"],
                withheld=is_withheld(row),
            )
            for row in islice(self.candidate.predictions(), count)
        ]

    def outcome(self) -> Outcome:
        """The verdict, the truth, the slices and the warnings, which the results of a run and a comparison share."""
        slices = {
            column: {value: {"rows": scores.rows} | scores.values for value, scores in self.slices[column].items()}
            for column in self.parameters.score.slices
        }
        next_step = overview_of(self.digest, self.status).next_step.text
        outcome = Outcome(slices=slices, warnings=self.warnings(), next_step=next_step)
        if self.truth:
            outcome.truth = self.truth.text
            outcome.wrong = self.truth.wrong
        if people := self.status.people:
            outcome.truth = f"{people.sentences()} {people.judge.sentences()} {outcome.truth or ''}".strip()
        if self.verdict:
            outcome.reason = self.verdict.reason
            outcome.comparison = self.verdict.comparison
            outcome.checks = self.verdict.checks
        return outcome

    def result(self, **known: Any) -> RunResult:
        """The run's result. `known` gives the fields that only the caller knows, such as the places of the files."""
        return RunResult(
            **dict(self.outcome()),
            promoted=self.verdict is not None and self.verdict.promoted,
            metrics=self.candidate.summary.values,
            scores=self.candidate.summary.scores,
            baselines={key: system.summary.values for key, system in self.candidate.baselines.items()},
            references=self.candidate.references.summary.values if self.candidate.references else {},
            decision=self.decision,
            next_command=overview_of(self.digest, self.status).next_step.command,
            starting_model=self.starting_model,
            advice=list(map(str, self.advice)),
            plan=self.plan,
            search=self.search,
            rows=self.rows,
            train=self.training.model_dump(exclude={"history"}) if self.training else {},
            samples=self.samples(_SAMPLES_IN_RESULT),
            **known,
        )
