from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    """What a task expects of its data."""

    sample: str
    """The folder under `samples/` that is used when no data is given."""
    usual_columns: tuple[tuple[str, ...], ...]
    """Names to look for, best first: (source, target) pairs, or (source,) for a task with no targets."""
    has_targets: bool = True
    targets_are_shorter: bool = False
