"""The receipt of `forget`: where a text was, which versions learnt it, and what is left for the user to do."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel

from gistline_core.config import SPLITS
from gistline_core.config.data import listed
from gistline_core.data.forgotten import Forgotten, words_of
from gistline_core.data.server_records import record_folder
from gistline_core.data.source_hashes import source_key
from gistline_core.errors import plural
from gistline_core.messages import program
from gistline_core.registry.ancestry import base_of
from gistline_core.registry.client import Registry
from gistline_core.registry.forgetting.traces import LONG_SOURCE_WORDS, Traces
from gistline_core.registry.version import CHALLENGER, CHAMPION, RUN_CONFIG_FILE, Version, is_version_name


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


def replacing_commands(registry: Registry, versions: list[Version], learnt: list[Version]) -> list[str]:
    """The commands that train each name again without the forgotten rows, promote the result, and delete `learnt`."""
    clean = {str(version) for version in versions if version not in learnt}
    commands = []
    for name in dict.fromkeys(version.name for version in learnt):
        in_use = registry.champion(name) or registry.versions(name)[-1]
        if in_use in learnt:
            commands += [_training(registry, in_use, clean), f"models promote {name}@{CHALLENGER}"]
    if learnt:
        commands.append("models prune")
    return [f"{program()} {command}" for command in commands]


def unmatched_sources(sources: Sequence[str], traces: Traces) -> Iterator[str]:
    """Yields a sentence if some short sources are those of no stored row, since they may be meant as names."""
    short = [source for source in sources if len(words_of(source)) < LONG_SOURCE_WORDS]
    if count := sum(source_key(source) not in traces.stored_keys for source in short):
        yield f"No stored row has {plural(count, 'short text')} as its whole source. To search inside rows, use --text."


def unchecked_versions(
    registry: Registry, versions: list[Version], traces: Traces, earlier: list[Forgotten]
) -> Iterator[str]:
    """Yields a sentence for each version that learnt rows which are no longer stored, and so were not searched."""
    known = traces.stored_keys.union(*(entry.row_keys for entry in earlier))
    for version in versions:
        if count := sum(key not in known for key in registry.trained_keys(version).tolist()):
            yield (
                f"{version} learnt {plural(count, 'row')} that this store does not have, and the text may be in one. "
                "To find out, give the rows that hold it with --data."
            )


def prompts_holding(versions: list[Version], forgotten: Forgotten) -> Iterator[str]:
    """Yields a sentence for each version whose prompt holds a forgotten text. A model's files are never edited."""
    for version in versions:
        prompt = version.manifest.llm_prompt if version.manifest else None
        if prompt and any(map(forgotten.found_in, prompt.parts.values())):
            yield (
                f"{version} remembers a prompt that holds it, in its gistline.json, its tags and any export. "
                "A new training on the logs stores the prompt without it; then delete this version."
            )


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
        for address in listed(data.get(key)):
            if (folder := record_folder(address)) is None:
                yield f"Your own data in {address} is never changed."
            elif folder.resolve() not in records:
                yield f"The server's records in {folder} were not searched. Add --record for them."
    if function := data.get("preprocess"):
        yield f"{version.name} stores texts as {function} gave them. To find one, give it in that form."


def _training(registry: Registry, version: Version, clean: set[str]) -> str:
    """The arguments of a run that trains the version again. `clean` names the versions that it may start from."""
    config = f"{registry.files(version)}/{RUN_CONFIG_FILE}"
    base = _clean_base(registry, version, clean)
    arguments = ["--pipeline", version.task, "--config", config, "--model", base, "--name", version.name]
    if registry.parameters(version).get("train", {}).get("num_train_epochs") == 0:  # it only changed the decoding
        arguments += ["--set", "train.num_train_epochs=null"]
    return shlex.join([*arguments, "--no-promote"])


def _clean_base(registry: Registry, version: Version, clean: set[str]) -> str:
    """The version's nearest ancestor that is a `clean` version, a folder or a hub model. `MODEL` if it is unknown."""
    base, fingerprint = version.base_model, version.base_revision
    while is_version_name(base) and base not in clean:
        earlier = base_of(registry, base, fingerprint)
        if earlier is None:
            return "MODEL"
        base, fingerprint = earlier
    return base
