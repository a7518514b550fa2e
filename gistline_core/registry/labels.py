"""What people have said of a version's summaries: a label for each row, and the figures that follow from those."""

import json
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from pydantic import BaseModel

from gistline_core.data.source_hashes import source_key
from gistline_core.files import hash_values
from gistline_core.inference.faithfulness.finding import DOUBTFUL_BELOW
from gistline_core.registry.client import Registry
from gistline_core.registry.version import Version
from gistline_core.registry.votes import TABLE, Vote, VoteStore
from gistline_core.scoring.evaluation import PREDICTIONS_FILE
from gistline_core.scoring.metrics.faithfulness import FAITHFULNESS
from gistline_core.scoring.votes import Preference, Share

_SAMPLE_SEED = 0
"""The default of `score.seed`. The judge's sample is drawn in the same way, so people start with its rows."""
_PLAIN_MARKS = str.maketrans("‘’‚“”„–—", "'''\"\"\"--")


@dataclass(frozen=True)
class SummarizedRow:
    """A source with the summary that a version wrote for it."""

    record: dict[str, Any]
    """The row as it is in `predictions.jsonl`."""
    judge_score: float | None = None
    """The confidence of the run's judge, from 0 to 100. None if it did not read the summary."""
    confidence: float | None = None
    """The confidence that the version gave its summary. None for a row that was stored without one."""
    guard_judge: str | None = None
    """The judge that gave that confidence. None if it is the model's own."""

    @property
    def source(self) -> str:
        return str(self.record["source"])

    @property
    def summary(self) -> str:
        return str(self.record["prediction"])

    @cached_property
    def key(self) -> int:
        """The hash of the source, which is the same for every version."""
        return source_key(self.source)

    @cached_property
    def id(self) -> str:
        """The hash of the source and the summary together, by which a vote names the row."""
        return hash_values(self.key, plain_form(self.summary))

    def bare_record(self) -> dict[str, Any]:
        """The record with only what a label needs."""
        scores = {FAITHFULNESS: self.judge_score, "confidence": self.confidence, "guard_judge": self.guard_judge}
        return {"source": self.source, "prediction": self.summary, **scores}


class Label(BaseModel):
    """People's judgment of a version's summary of one source."""

    source: str
    summary: str
    faithful: bool
    blind_faithful: bool | None = None
    """The reviewer's first vote, if they changed it after seeing the judge's opinion."""
    incomplete: bool | None = None
    """Whether something important is missing. None if that was not asked."""
    judge_score: float | None = None
    """The confidence of the run's judge, from 0 to 100. None if it did not read the summary."""
    confidence: float | None = None
    guard_judge: str | None = None
    """The judge on whose scale the confidence is. None if it is the model's own."""
    from_table: bool = False
    """Whether it came from `review --labels`, whose rows the user chose, and not from the page's random sample."""

    @property
    def was_faithful_at_first(self) -> bool:
        """The judgment that the judge's opinion cannot have swayed."""
        return self.faithful if self.blind_faithful is None else self.blind_faithful


class JudgeAgreement(BaseModel):
    """How the run's judge did against people's first votes. A share is None if the judge read no such row."""

    wrong_doubted: Share | None
    """Of the wrong summaries that it read, those that it doubted."""
    right_doubted: Share | None
    """Of the right summaries that it read, those that it doubted."""
    unread: int
    """How many labelled summaries it did not read."""

    def sentences(self) -> str:
        """The agreement in words."""
        shares = {"wrong": self.wrong_doubted, "right": self.right_doubted}
        parts = [f"{share.count:,} of the {share.total:,} {kind}" for kind, share in shares.items() if share]
        if not parts:
            return "The run's judge read none of these summaries."
        unread = f" It did not read the other {self.unread:,}." if self.unread else ""
        return f"The judge doubted {' and '.join(parts)} summaries that it read.{unread}"


class LabelSummary(BaseModel):
    """The error rate that people found in a version's summaries, and how well the judge agreed with them."""

    wrong: Share
    incomplete: Share | None
    """Of the labels that say whether something important is missing, those that say so. None if there are none."""
    judge: JudgeAgreement
    from_table: int
    """How many of the labels came from a table."""

    @classmethod
    def of(cls, labels: Sequence[Label]) -> Self | None:
        """The summary of some labels. None if there are none."""
        if not (wrong := _share(not label.faithful for label in labels)):
            return None
        read = [(label.was_faithful_at_first, label.judge_score) for label in labels if label.judge_score is not None]
        judge = JudgeAgreement(
            wrong_doubted=_share(score < DOUBTFUL_BELOW for faithful, score in read if not faithful),
            right_doubted=_share(score < DOUBTFUL_BELOW for faithful, score in read if faithful),
            unread=len(labels) - len(read),
        )
        return cls(
            wrong=wrong,
            incomplete=_share(label.incomplete for label in labels if label.incomplete is not None),
            judge=judge,
            from_table=sum(label.from_table for label in labels),
        )

    def sentences(self) -> str:
        """What people found, in words."""
        text = f"People marked {self.wrong.phrase('summaries as wrong')}."
        if self.incomplete:
            text += f" Something important is missing in {self.incomplete.phrase()}."
        if self.from_table:
            text += f" {self.from_table:,} of the labels came from a table."
        return text


def labels_of(registry: Registry, version: Version) -> list[Label]:
    """People's labels for a version's summaries, one for each source, in the order of the sample."""
    store = VoteStore(registry, version)
    if not (votes := store.polls().faithfulness.latest()):
        return []
    labels = labels_from_votes(_by_source(sampled_rows(registry, version) + _added_rows(store)).values(), votes)
    # The twins' predictions are read only where a vote may be on one of them.
    return labels if len(labels) == len(votes) else labels_from_votes(known_rows(store).values(), votes)


def labels_of_sample(registry: Registry, version: Version, size: int) -> list[Label]:
    """The labels that the first `size` rows of a version's sample have so far. Nobody can choose those rows."""
    votes = VoteStore(registry, version).polls().faithfulness.latest()
    return labels_from_votes(sampled_rows(registry, version)[:size], votes)


def labels_from_votes(rows: Iterable[SummarizedRow], votes: dict[str, Vote]) -> list[Label]:
    """The labels of those rows that have a vote."""
    return [
        Label(
            source=row.source,
            summary=row.summary,
            faithful=vote.choice == "right",
            blind_faithful=vote.first_choice == "right" if vote.first_choice else None,
            incomplete=vote.incomplete,
            judge_score=row.judge_score,
            confidence=row.confidence,
            guard_judge=row.guard_judge,
            from_table=vote.reviewer == TABLE,
        )
        for row in rows
        if (vote := votes.get(row.id))
    ]


def preferences_of(registry: Registry, version: Version) -> list[Preference]:
    """The result of each blind comparison in which this version was the newer model."""
    comparisons = VoteStore(registry, version).polls().comparisons
    return [preference_in(list(poll.latest().values()), rival) for rival, poll in comparisons.items() if poll.votes]


def preference_in(votes: Sequence[Vote], rival: str) -> Preference:
    """The tally of a comparison's votes."""
    choices = [vote.choice for vote in votes]
    return Preference(
        rival=rival, better=choices.count("better"), worse=choices.count("worse"), ties=choices.count("tie")
    )


def sampled_rows(registry: Registry, version: Version) -> list[SummarizedRow]:
    """A version's test rows, without any that it learnt, in a fixed random order that depends only on the sources."""
    lines = (registry.read_file(version, PREDICTIONS_FILE) or b"").splitlines()
    was_judged = FAITHFULNESS in version.metrics  # otherwise a field of that name is the user's own column
    guard_judge = version.guard.judge_name if version.guard else None
    rows = [
        SummarizedRow(record, record.get(FAITHFULNESS) if was_judged else None, confidence_in(record), guard_judge)
        for record in map(json.loads, lines)
    ]
    learnt = set(registry.trained_keys(version).tolist())
    return [row for row in _by_source(rows).values() if row.key not in learnt]


def known_rows(store: VoteStore) -> dict[int, SummarizedRow]:
    """Every stored summary of a version, by its source's key: its test rows, its twins', and the rows added since."""
    versions = [store.version, *(twin for twin in store.twins if twin.version != store.version.version)]
    tested = [row for version in versions for row in sampled_rows(store.registry, version)]
    return _by_source(tested + _added_rows(store))


def confidence_in(prediction: dict[str, Any]) -> float | None:
    """The confidence of a stored prediction. None for an older one, where a field of that name is the user's column."""
    confidence = prediction.get("confidence")
    return confidence if isinstance(confidence, float) and isinstance(prediction.get("withheld"), bool) else None


def keep_labelled_rows(registry: Registry, version: Version) -> None:
    """Copies the labelled test rows of a version, so that their labels outlast a replacement of its predictions."""
    store = VoteStore(registry, version)
    with store.locked():
        _keep_labelled_rows(store)


@contextmanager
def giving_up_votes(registry: Registry, version: Version) -> Iterator[None]:
    """A block in which a version is deleted. Its votes pass to a twin, or else are deleted after it."""
    store = VoteStore(registry, version)
    with store.locked():
        if heirs := [twin for twin in store.twins if twin.version != version.version]:
            _keep_labelled_rows(store)
            store.copy_to(heirs[0])
        yield
        store.delete()


def plain_form(summary: str) -> str:
    """A summary without what an office program may change: its spacing, Unicode form, and kind of quotes and dashes.

    Stored votes hold hashes of this, so the rules must not change.
    """
    return " ".join(unicodedata.normalize("NFKC", summary).translate(_PLAIN_MARKS).split())


def _added_rows(store: VoteStore) -> list[SummarizedRow]:
    return [
        SummarizedRow(record, record[FAITHFULNESS], record.get("confidence"), record.get("guard_judge"))
        for record in store.rows()
    ]


def _keep_labelled_rows(store: VoteStore) -> None:
    if votes := store.polls().faithfulness.latest():
        store.add_rows([row.bare_record() for row in sampled_rows(store.registry, store.version) if row.id in votes])


def _by_source(rows: Iterable[SummarizedRow]) -> dict[int, SummarizedRow]:
    """The first row for each source, by its key, in the order of the sample."""
    first: dict[int, SummarizedRow] = {}
    for row in rows:
        first.setdefault(row.key, row)
    return {key: first[key] for key in sorted(first, key=lambda key: hash_values(_SAMPLE_SEED, key))}


def _share(flags: Iterable[bool]) -> Share | None:
    """The share of the flags that are true. None if there are no flags."""
    counted = list(flags)
    return Share.of(sum(counted), len(counted))
