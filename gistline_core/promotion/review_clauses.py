"""Puts the checks on people's votes and on the guard into words, for `explanation.py`."""

from collections.abc import Iterator

from gistline_core.errors import plural
from gistline_core.promotion.verdict import KeepsGuard, NewGuard, Reviewed, Verdict
from gistline_core.scoring.calibration import percent


def review_and_guard_clauses(verdict: Verdict) -> Iterator[str]:
    """Yields the clauses on a verdict's review and guard, which come before those on its scores."""
    model = verdict.model or "NAME@N"
    if new_guard := verdict.first(NewGuard):
        yield _new_guard_clause(new_guard, verdict.champion)
    if lost := verdict.first_failed(KeepsGuard):
        yield _lost_guard_clause(lost, model, verdict.champion)
    if review := verdict.first(Reviewed):
        yield _review_clause(review, model)


def _review_clause(check: Reviewed, model: str) -> str:
    """The clause on what the review needs, or on what it found.

    That of a waiting model has no tally, so that it stays true while the votes come in.
    """
    limit = f"under {percent(check.max_error)} are wrong"
    votes = plural(check.votes_needed, "vote")
    if check.most_wrong is None:
        return f"its test rows allow only {votes}, which cannot show that {limit}"
    if check.waiting:
        allowed = f"at most {check.most_wrong:,}" if check.most_wrong else "none"
        return f'it waits for a review of {votes}, of which {allowed} may be "wrong": run "gistline review {model}"'

    found = f"people marked {check.wrong:,} of {check.votes_needed:,} summaries as wrong"
    if check.passed:
        return f"{found}, which shows that {limit}"
    if check.worse_than:
        return (
            f"people found it wrong more often than {check.worse_than}, so it can only be promoted by hand: "
            f"of the rows labelled for both, it alone is wrong in {check.only_ours_wrong}, "
            f"and the other alone in {check.only_theirs_wrong}"
        )
    return f"{found}, too many to show that {limit} (at most {check.most_wrong:,}), so it can only be promoted by hand"


def _new_guard_clause(check: NewGuard, champion: str | None) -> str:
    """The clause on a model that differs from the champion only in its guard."""
    if check.threshold is None:
        guard = "no guard"
    elif check.max_error is None:
        guard = f"a guard at a confidence of {check.threshold:g}, which promises no error rate"
    else:
        guard = f"a guard that promises at most {percent(check.max_error)} wrong"
    return f"it writes what {champion} writes, and as you asked it has {guard}"


def _lost_guard_clause(check: KeepsGuard, model: str, champion: str | None) -> str:
    """The clause on a model whose guard protects readers less than the champion's, with the way to mend that."""
    again = f'run again with "--model {model} --set train.num_train_epochs=0'
    if check.max_error is None:
        return (
            f"the champion {champion} withholds doubtful answers and this model does not, "
            f'so choose a threshold N from its own report and {again} --set guard.threshold=N", or promote it by hand'
        )
    return (
        f"the champion {champion} promises at most {percent(check.max_error)} wrong and this model does not, so label "
        f'it with "gistline review {model}" and {again} --set guard.max_error={check.max_error:g}", '
        "or promote it by hand"
    )
