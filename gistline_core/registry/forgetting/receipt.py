"""The receipt of `forget`: where a text was, which versions learnt it, and what is left for the user to do."""

import shlex
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel

from gistline_core.config import SPLITS
from gistline_core.data.server_records import record_folder
from gistline_core.messages import program
from gistline_core.registry.client import Registry
from gistline_core.registry.version import CHALLENGER, CHAMPION, Version


class Receipt(BaseModel):
    """What `forget` found, and whether it removed that. It quotes no text."""

    time: datetime
    removed: bool
    texts: int
    rows: int
    """How many different stored rows held one of the texts."""
    places: dict[str, list[str]]
    """The files that held a trace, by their kind."""
    versions: list[str]
    """The versions that learnt such a row, as `NAME@N`."""
    commands: list[str]
    """The commands that replace those versions, in order."""
    not_reached: list[str]
    """Where else the texts are or may be, in words."""
    mlflow_run_id: str | None = None
    """The MLflow run that keeps the hashes and this receipt."""


def replacing_commands(registry: Registry, learnt: list[Version]) -> list[str]:
    """The commands that train each name again without the forgotten rows, promote the result, and delete `learnt`."""
    commands = []
    for name in dict.fromkeys(version.name for version in learnt):
        in_use = registry.champion(name) or registry.versions(name)[-1]
        if in_use in learnt:
            commands += [_training(registry, in_use, learnt), f"models promote {name}@{CHALLENGER}"]
    if learnt:
        commands.append("models prune")
    return [f"{program()} {command}" for command in commands]


def out_of_reach(registry: Registry, versions: list[Version], learnt: list[Version], records: list[Path]) -> list[str]:
    """Sentences on the copies that the versions point to, and that `forget` does not change."""
    notes = [note for version in versions for note in _notes_on(registry, version, records)]
    for version in learnt:
        if aliases := set(version.aliases) - {CHAMPION, CHALLENGER}:
            notes.append(f"{version} is kept from pruning by its alias {', '.join(sorted(aliases))}.")
    return list(dict.fromkeys(notes))


def _notes_on(registry: Registry, version: Version, records: list[Path]) -> Iterator[str]:
    """Yields a sentence for each file or record folder that a version was trained from, and one if it was masked."""
    data = registry.parameters(version).get("data", {})
    for key in ("path", "corrections", *SPLITS):
        address = data.get(key)
        if folder := record_folder(address):
            if folder.resolve() not in records:
                yield f"The server's records in {folder} were not searched. Add --record for them."
        elif address:
            yield f"Your own data in {address} is never changed."
    if function := data.get("preprocess"):
        yield f"{version.name} stores texts as {function} gave them. To find one, give it in that form."


def _training(registry: Registry, version: Version, learnt: list[Version]) -> str:
    """The arguments of a run that trains the version again, from the nearest model that has not learnt the text."""
    config = f"{registry.files(version)}/config.json"
    arguments = ["--pipeline", version.task, "--config", config, "--name", version.name, "--no-promote"]

    learnt_by_name = {str(learner): learner for learner in learnt}
    first = version
    while first.base_model in learnt_by_name:
        first = learnt_by_name[first.base_model]
    if first != version:
        arguments += ["--model", first.base_model]
    if registry.parameters(version).get("train", {}).get("num_train_epochs") == 0:  # it only changed the decoding
        arguments += ["--set", "train.num_train_epochs=null"]
    return shlex.join(arguments)
