"""The version of each stored format, and every upgrade of a stored document.

A document is upgraded in memory as it is read, so other modules know only today's form. To change a format, append an
upgrade to its entry at the end of this file. A new setting needs an upgrade only if its default changes what a model
learns or writes: the upgrade then gives older documents the value that they were made with.

The tables here describe what format 1 stored. They never follow today's classes.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydantic_core

from gistline_core.errors import InputError
from gistline_core.files import files_under, hash_files, hash_values
from gistline_core.inference.faithfulness.finding import Finding, check_summary

Document = dict[str, Any]


@dataclass(frozen=True)
class Format:
    """One kind of stored document, with the upgrades that lead from its format 1 to today's."""

    upgrades: Sequence[Callable[..., Document]] = ()

    @property
    def version(self) -> int:
        """The number of the format that is written today."""
        return len(self.upgrades) + 1

    def check(self, stored_version: int, place: object) -> None:
        """Raises an `InputError` if a newer gistline wrote the document. `place` names the document in the message."""
        if stored_version > self.version:
            raise InputError(
                f"{place} was stored in format {stored_version}; this gistline reads up to format {self.version}.\n"
                "Upgrade gistline to open it."
            )

    def stamp(self, document: Document) -> Document:
        """The document with today's `format_version`, ready to be stored."""
        return {"format_version": self.version, **document}

    def upgrade(self, document: Document, place: object, *context: Any) -> Document:
        """The stored document in today's form, without its `format_version`.

        A document that names no version is of format 1. `place` names the document in an error message. `context` is
        passed to each upgrade, for what the document alone cannot tell.
        """
        document = dict(document)
        stored_version = document.pop("format_version", 1)
        self.check(stored_version, place)
        for upgrade in self.upgrades[stored_version - 1 :]:
            document = upgrade(document, *context)
        return document


# A model's manifest. Format 1 wrote some keys always, and the others only where they differed from these values.

_DECODING_1_KEYS = (
    "num_beams",
    "max_new_tokens",
    "no_repeat_ngram_size",
    "length_penalty",
    "quantization",
    "long_inputs",
    "max_source_length",
)
_DECODING_1_UNWRITTEN = {
    "min_new_tokens": 0,
    "repetition_penalty": 1.0,
    "stop_loops": False,
    "by_sentence": False,
    "mbr_samples": 0,
    "prefer_supported": False,
}
_MANIFEST_1_KEYS = (
    "task",
    "prefix",
    "max_source_length",
    "max_target_length",
    "decoding",
    "base_model",
    "base_revision",
    "data_fingerprint",
)
_MANIFEST_1_UNWRITTEN = {
    "inputs": None,
    "line_break": None,
    "all_references": False,
    "frames": None,
    "preprocess": None,
}


def _manifest_to_2(manifest: Document) -> Document:
    """The manifest with every key written out, and `frames` renamed to `prompt_template`."""
    upgraded = _MANIFEST_1_UNWRITTEN | manifest
    upgraded["decoding"] = _DECODING_1_UNWRITTEN | manifest["decoding"]
    upgraded["prompt_template"] = upgraded.pop("frames")
    return upgraded


def _written_in_format_1(values: Document, always: Sequence[str], unwritten: Document) -> Document:
    """The entries of `values` that format 1 wrote, in its order.

    These are the keys in `always`, and then the keys in `unwritten` whose values differ from those given there.
    """
    written = {key: values[key] for key in always}
    return written | {key: values[key] for key, usual in unwritten.items() if values[key] != usual}


def _manifests_in_format_1(manifest: Document) -> Iterator[Document]:
    """Yields each document that format 1 could have written for today's manifest.

    There may be two, because format 1 did not always record a single input column. There is none for a model
    that reranks or has a guard, which format 1 could not do.
    """
    if manifest["decoding"]["rerank"] or manifest["guard"]:
        return
    decoding = _written_in_format_1(manifest["decoding"], _DECODING_1_KEYS, _DECODING_1_UNWRITTEN)
    values = manifest | {"decoding": decoding, "frames": manifest["prompt_template"]}
    yield {"format_version": 1} | _written_in_format_1(values, _MANIFEST_1_KEYS, _MANIFEST_1_UNWRITTEN)
    inputs = manifest["inputs"]
    if inputs and len(inputs["columns"]) == 1 and inputs["template"] is None:
        yield from _manifests_in_format_1(manifest | {"inputs": None})


def format_1_fingerprints(folder: Path, manifest: Document) -> list[str]:
    """The fingerprints that format 1 could have given the model in this folder. `manifest` is in today's form.

    A version or a rollback of format 1 records only such a fingerprint, which covers the manifest's exact bytes.
    """
    files = [path for path in files_under(folder) if path.name not in ("trained_signatures.npy", ".DS_Store")]
    return [
        hash_files(files, folder, replaced={"gistline.json": pydantic_core.to_json(written, indent=2) + b"\n"})
        for written in _manifests_in_format_1(manifest)
    ]


# A registered version's tags, and the record of a rollback.


def _version_to_2(tags: Document) -> Document:
    """The tags with a null `manifest`, which means that only the fingerprint identifies the model."""
    return {"checksums": "{}", **tags, "manifest": "null"}


def _rollback_to_2(rollback: Document, fingerprint: str) -> Document:
    """The rollback's record with `format_1_fingerprint` added, which format 1 kept only in the name of the tag."""
    return rollback | {"format_1_fingerprint": fingerprint}


# A checkpoint, and the progress file of a prediction. Format 1 stored a hash in place of the settings. A hash cannot be
# read back, so these upgrades are given the settings of the job that wants to resume, and adopt them if the hash fits.

_RECIPE_1_KEYS = (
    "num_train_epochs",
    "max_steps",
    "seed",
    "optim",
    "learning_rate",
    "lr_scheduler_type",
    "warmup_steps",
    "adafactor_warmup_init",
    "weight_decay",
    "max_grad_norm",
    "label_smoothing_factor",
    "mlm_probability",
    "lora",
    "eval_strategy",
    "eval_steps",
    "load_best_model_at_end",
    "metric_for_best_model",
    "early_stopping_patience",
    "precision",
    "processes",
    "fast_path",
    "extra",
)


def _checkpoint_to_2(checkpoint: Document, wanted: Document) -> Document:
    """The checkpoint with a `recipe`: the `wanted` one if the checkpoint's hash matches it, and else None.

    The adopted recipe holds only the settings that format 1 hashed.
    """
    settings = _written_in_format_1(wanted["settings"], _RECIPE_1_KEYS, {"nodes": 1})
    settings["load_best_model_at_end"] = bool(settings["load_best_model_at_end"])
    settings["metric_for_best_model"] = settings["metric_for_best_model"] or "loss"
    start = (wanted["inputs_fingerprint"], wanted["random_init"], wanted["dropout"])
    identity = hash_values(start, settings, wanted["effective_batch"], wanted["processes"])[:16]

    if checkpoint.get("identity") != identity:
        return {"precision": None, **checkpoint, "recipe": None}
    recipe = wanted | {"settings": {key: wanted["settings"][key] for key in settings}}
    return {"precision": None, **checkpoint, "recipe": recipe}


def _journal_to_2(line: Document, wanted: Document) -> Document:
    """A line of a prediction's progress file, in format 2.

    A line of outputs gets each output as a mapping. The heading line gets `wanted` as its job if the stored hash
    matches that job, and else None.
    """
    if "outputs" in line:
        return {"outputs": [_output_as_mapping(output) for output in line["outputs"]]}
    hashes = [
        hash_values(wanted["revision"], manifest, wanted["rows_fingerprint"])
        for manifest in _manifests_in_format_1(wanted["manifest"])
    ]
    return {"job": wanted if line["job"] in hashes else None}


def _output_as_mapping(output: Document | list[Any]) -> Document:
    """An output as a mapping. Format 1 may have stored it as the pair of its text and whether its source was cut."""
    if isinstance(output, dict):
        return output
    return {"text": output[0], "source_was_cut": output[1]}


# Results. Format 1 stored finished sentences where today's have counts and checks.

_PROBLEMS_1 = {
    "wrote_nothing": "outputs are empty",
    "source_was_cut": "sources were cut",
    "unknown_characters": "sources have characters",
    "wrote_unknown": "outputs lack a character",
    "lost_sentences": "translations seem",
    "looped": "outputs looped",
}


def _problems_to_2(results: Document) -> Document:
    """Stored predictions or an evaluation, with its warning sentences replaced by the counts in `problems`."""
    rows = results["rows"]
    warnings = "\n".join(results.get("warnings", []))
    counts = {"source_was_cut": results["sources_cut"], "read_in_parts": results.get("sources_in_parts", 0)}
    for name, words in _PROBLEMS_1.items():
        if stated := re.search(rf"^([\d,]+) of [\d,]+ {words}", warnings, re.MULTILINE):
            counts[name] = int(stated[1].replace(",", ""))

    problems = {"total": rows if isinstance(rows, int) else len(rows), "counts": counts}
    if limit := re.search(r"cut to ([\d,]+) tokens", warnings):
        problems["source_limit"] = int(limit[1].replace(",", ""))
    if characters := re.search("and loses: (.*)", warnings):
        problems["characters"] = dict.fromkeys(characters[1].split(), 1)

    kept = {key: value for key, value in results.items() if key not in ("warnings", "sources_cut", "sources_in_parts")}
    return kept | {"problems": problems}


def format_1_findings(rows: Iterable[Document], statistics: dict[str, list[Any]]) -> list[Finding | None]:
    """The finding for each of an evaluation's rows, rebuilt from its texts and from the judge's stored scores.

    Each finding is None if the evaluation did not measure faithfulness.
    """
    scores = statistics.get("faithfulness details")
    findings: list[Finding | None] = []
    for number, row in enumerate(rows):
        if scores or "unsupported" in statistics:
            judge_scores = json.loads(scores[number]) if scores else None
            findings.append(check_summary(row["prediction"], row["source"], judge_scores))
        else:
            findings.append(None)
    return findings


def _verdict_to_2(verdict: Document) -> Document:
    """The verdict in format 2, with its stored outcome and reason as its only check."""
    check = {"name": "recorded", "passed": verdict["promoted"], "reason": verdict["reason"]}
    check |= {key: verdict[key] for key in ("comparison", "rows_left_out", "tries") if key in verdict}

    rival = {"kind": "untuned"}
    if verdict.get("champion"):
        rival = {"kind": "champion", "name": verdict["champion"]}
    elif incumbent := re.fullmatch(r"the incumbent \((.*)\)", verdict.get("rival") or ""):
        rival = {"kind": "incumbent", "name": incumbent[1]}

    kept = {key: verdict[key] for key in ("model", "test_rows") if key in verdict}
    return kept | {"date": None, "rival": rival, "checks": [check]}


def unquoted_card(card: str) -> str:
    """A stored model card without the value of a slice, which format 1 quoted in the verdict."""
    return re.sub(r"""(worse than .+? where .+? is )['"].*(: [^:]+ against )""", r"\1…\2", card)


# A schedule. Format 1 stored a compiled graph, and its arguments hold every setting as it was then.

_STEPS_1 = {
    "load_data": ("load_data", "load_test_data", "split_input"),
    "resolve_models": ("resolve_models", "resolve_model"),
    "tokenize_data": ("tokenize_data",),
    "train_model": ("train_model",),
    "package_model": ("package_model",),
    "evaluate_model": ("evaluate_model",),
    "evaluate_lead": ("evaluate_lead",),
    "register_model": ("register_model",),
    "promote_model": ("promote_model",),
    "write_report": ("write_report", "report_evaluation"),
    "predict_file": ("predict_file", "shard_1", "monitor_drift"),
}
"""For each key under `steps:`, the names of the compiled steps that were given its options."""


def _request_to_2(snapshot: Document) -> Document:
    """The request that a ZenML snapshot was compiled from.

    Every setting that the snapshot states counts as the user's. Of the settings that it lacks, those that change what a
    model learns or writes get the values that format 1 implied. So does the judge, for lack of which a schedule that
    never had one would stop promoting. The others take today's defaults.
    """
    pipeline = snapshot["pipeline_configuration"]
    parameters = dict(pipeline["parameters"]["parameters"])
    parameters["model"] = {"keep_line_breaks": False, "all_references": False} | parameters["model"]
    parameters["score"] = {"judge": None} | parameters["score"]
    if parameters["data"].get("printed_lists") is None:
        parameters["data"] = parameters["data"] | {"printed_lists": False}
    if pipeline["name"] in ("summarize", "translate", "mlm"):  # whole chat turns, so that each row keeps its split
        parameters["data"] = {"prompt": "off"} | parameters["data"]
    if parameters.get("report", {}).get("text"):  # the default, which must not count as leave to quote a model's texts
        parameters["report"] = {key: value for key, value in parameters["report"].items() if key != "text"}
    if "decoding" in pipeline["parameters"]:
        parameters["generate"] = pipeline["parameters"]["decoding"]
    else:
        parameters["generate"] = {"stop_loops": False, "by_sentence": False} | parameters["generate"]

    steps = {}
    for key, names in _STEPS_1.items():
        compiled = [snapshot["step_configurations"][name] for name in names if name in snapshot["step_configurations"]]
        if compiled:
            options = compiled[0]["step_config_overrides"]
            steps[key] = {
                option: options[option]
                for option in ("settings", "step_operator", "retry", "environment", "secrets")
                if options.get(option)
            }

    settings = {
        "parameters": parameters,
        "steps": steps,
        "settings": pipeline.get("settings", {}),
        "enable_cache": pipeline.get("enable_cache") is not False,
        "tags": pipeline.get("tags") or [],
    }
    return {"pipeline": pipeline["name"], "settings": settings}


MANIFEST = Format([_manifest_to_2])
"""A model's `gistline.json`. `inference/manifest.py` states the same version, since it cannot import this module."""
VERSION_TAGS = Format([_version_to_2])
ROLLBACK = Format([_rollback_to_2])
REQUIRED_REVIEW = Format()
CHECKPOINT = Format([_checkpoint_to_2])
"""A checkpoint's `checkpoint.json`, and the `recipe.json` of the folder that holds a training's checkpoints."""
JOURNAL = Format([_journal_to_2])
ARTIFACT = Format()
"""The layout of an artifact's files, and any record that has no format of its own."""
PREDICTIONS = Format([_problems_to_2])
EVALUATION = Format([_problems_to_2])
VERDICT = Format([_verdict_to_2])
REQUEST = Format([_request_to_2])
CRON_LINE = Format()
DIGEST = Format()
SERVER_RECORDS = Format()
FORGOTTEN = Format()
TEACHER_CACHE = Format()
VOTES = Format()

MOVED_TYPES = {
    "gistline_core.config.run": ["gistline_core.config.settings:Parameters"],
    "gistline_core.config.train": ["gistline_core.config.settings:TrainSettings"],
    "gistline_core.registry.pins": ["gistline_core.models.pins:ModelPin"],
    "gistline_core.scoring.comparison": ["gistline_core.promotion.comparison:Comparison"],
    "gistline_core.scoring.gate": ["gistline_core.promotion.verdict:Verdict"],
    "gistline_core.scoring.pinned": ["gistline_core.scoring.metrics.metric:Scoring"],
    "gistline_core.tasks.tokenized": [
        "gistline_core.tasks.tokenization:Tokenized",
        "gistline_core.tasks.tokenization:TokenProfile",
    ],
    "gistline_core.training.packaging": ["gistline_core.models.folder:ModelFolder"],
    "gistline_core.training.search.decoding": ["gistline_core.search.decoding:DecodingChoice"],
    "gistline_core.training.search.plan": ["gistline_core.search.plan:Plan"],
    "gistline_core.training.search.selection": ["gistline_core.search.selection:Selection"],
    "gistline_core.training.search.trials": [
        "gistline_core.search.trials:History",
        "gistline_core.search.trials:Search",
    ],
}
"""The modules under which ZenML has recorded the types of artifacts, and where those types are today."""
