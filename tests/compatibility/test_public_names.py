"""public_names.txt is the promise. A name may be added to it; none may leave."""

import argparse
import inspect
import re
from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest
from pydantic import BaseModel

import gistline
from gistline.cli import build_parser
from gistline.launch.request import PIPELINES
from gistline.launch.run import configured_pipeline
from gistline.launch.stack import connected
from gistline.scheduling.management import Listing
from gistline_core.config import RunConfig, load_config
from gistline_core.config.loading import SHIPPED_CONFIGS
from gistline_core.config.run_config import StepConfig
from gistline_core.data.profile import Profile
from gistline_core.inference.manifest import REQUEST_PARAMETERS
from gistline_core.promotion.verdict import Check
from gistline_core.scoring.metrics import metric_for, metrics_for
from gistline_core.scoring.output_files import FileScores
from gistline_core.tasks import TASKS

HERE = Path(__file__).parent
DOCS = HERE.parents[1] / "docs"
SECTIONS = (
    "data",
    "teacher",
    "model",
    "train",
    "generate",
    "search",
    "score",
    "gate",
    "guard",
    "fallback",
    "cost",
    "report",
)
PROMISED = set((HERE / "public_names.txt").read_text().splitlines())


def commands(parser, path):
    yield path
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from commands(inner, f"{path.removesuffix(' pipeline')} {name}")
        elif action.dest not in ("help", "verbose"):
            yield from (f"{path} {name}" for name in action.option_strings or [action.metavar])


def kinds_in(annotation):
    yield annotation
    for inner in get_args(annotation):
        yield from kinds_in(inner)


def fields(model, prefix):
    """Dotted names, and the values of those that offer a choice."""
    for name, field in model.model_fields.items():
        if field.exclude:
            continue
        yield prefix + name
        for kind in kinds_in(field.annotation):
            if get_origin(kind) is Literal:
                yield from (f"{prefix}{name}={value}" for value in get_args(kind))
            elif inspect.isclass(kind) and issubclass(kind, Check):  # its numbers depend on its name
                yield from fields(Check, f"{prefix}{name}.")
            elif inspect.isclass(kind) and issubclass(kind, BaseModel) and kind is not StepConfig:
                yield from fields(kind, f"{prefix}{name}.")


def python_names():
    yield from (f"python {name}" for name in gistline.__all__)
    yield from (f"python Model {name}" for name in gistline.Model.__dataclass_fields__ if name[0] != "_")
    from gistline import steps

    yield from (f"python steps {name}" for name in steps.__all__)
    functions = [getattr(gistline, name) for name in gistline.__all__ if name.islower()]
    functions += [getattr(one := getattr(steps, name), "entrypoint", one) for name in steps.__all__ if name.islower()]
    for function in (
        *functions,
        gistline.Model.predict,
        gistline.Model.run,
        gistline.RunResult.to_dataframe,
        steps.Splits.map,
    ):
        for place, one in enumerate(inspect.signature(function).parameters.values()):
            how = "keyword" if one.kind is one.KEYWORD_ONLY else f"argument {place}"
            how += " required" * (one.default is one.empty)
            yield from [f"python {function.__qualname__} {how} {one.name}"] * (one.name != "self")


def graph_names():
    for name in PIPELINES:
        config = load_config(name if name in TASKS else None, flags={"output": "out.csv"})
        with connected():
            pipeline, arguments = configured_pipeline(name, config)
            pipeline.prepare(**arguments)
        yield f"pipeline {name}"
        for step, invocation in pipeline.invocations.items():
            yield f"step {step}"
            outputs, roles = invocation.step.entrypoint_definition.outputs, invocation.step.configuration.substitutions
            yield from (f"step {step} {artifact.format(**roles)}" for artifact in outputs)


def metric_names():
    for key in ("score.metrics", "gate.metric", "gate.floors", "train.metric_for_best_model"):
        for task in TASKS.values():
            yield from (
                f"config parameters.{key}={name}"
                for name in metrics_for(task.ability)
                if (key, name) != ("train.metric_for_best_model", "faithfulness")
                and (key == "score.metrics" or not metric_for(name).is_descriptive)
            )
    yield "config parameters.train.metric_for_best_model=loss"


def section(page, heading):
    return (DOCS / f"{page}.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]


def lines_with(text, word):
    """The lines that have the word as code."""
    return "\n".join(line for line in text.splitlines() if word in code_words(line))


def code_words(text):
    as_code = " ".join(re.findall(r"```.*?```|`[^`\n]+`", text, re.DOTALL))
    return set(re.findall(r"[\w@-]+", as_code))


def usage_of(command):
    """The part of the manual's usage that applies to a command, such as ["models", "prune"]."""
    usage = section("interface", "Commands")
    if command == ["pipeline"]:
        return usage[: usage.index("python run.py data")] + " pipeline"
    entry = usage.split(f"python run.py {command[0]} ")[1].split("python run.py")[0].split("```")[0]
    if len(command) == 1:
        return f"{command[0]} {entry}"
    actions, _, shared = entry.partition("every action:")
    return next((action for action in actions.split("| ") if action.split()[0] == command[1]), "") + shared


def is_documented(name):
    kind, *parts = name.split(" ")
    if kind == "command":
        is_argument = not parts[-1].islower() or parts[-1].startswith("-")
        return parts[-1] in re.findall(r"[\w@-]+", usage_of(parts[:-1] if is_argument else parts))
    if kind == "config":
        return is_documented_key(*parts[0].partition("=")[::2])
    if kind == "python":
        place = section("interface", "Python")
        if "argument" in parts or "keyword" in parts:
            function = parts[0].rpartition(".")[2]
            place = " ".join(re.findall(rf"`{function}\(.*?\)`", place))
    elif kind == "json":
        place, commands = section("interface", "JSON").split("| Command | Fields |")
        own = lines_with(commands, parts[0])
        if parts[0] != "run":  # scores and paired tests have the same fields in every command
            place = own + lines_with(place, "scores") + lines_with(place, "comparison")
    elif kind == "step":
        place = lines_with(section("interface", "Names in ZenML"), parts[0])
    else:
        pages = {"pipeline": ["interface"], "recipe": ["training", "scale"], "request": ["serving"]}[kind]
        place = "".join((DOCS / f"{page}.md").read_text() for page in pages)
    return re.split("[.=]", parts[-1])[-1] in code_words(place)


def is_documented_key(key, value):
    first, *inner = key.removeprefix("parameters.").split(".")
    if first in SECTIONS and not inner:
        return bool(section("configuration", first))
    if first == "steps" and len(inner) == 1:
        return inner[0] in code_words(section("interface", "Names in ZenML"))
    if first not in SECTIONS:
        pages = (DOCS / f"{page}.md" for page in ("configuration", "scale", "schedules"))
        return key.rpartition(".")[2] in code_words("".join(page.read_text() for page in pages))
    table = section("configuration", first)
    rows = [row for row in table.splitlines() if row.startswith((f"| `{'.'.join(inner)}`", f"| `{inner[0]}."))]
    if key.startswith("parameters.search.space."):
        return inner[-1] in code_words(lines_with(table, "space"))
    if key.endswith(("metrics", "metric", "floors", "metric_for_best_model")) and rows:  # each takes any metric's name
        rows.append((DOCS / "evaluation.md").read_text() + section("configuration", "score"))
    return bool(rows) and (not value or value in code_words("\n".join(rows)))


@pytest.fixture
def offered(champion, cli):
    names = {*python_names(), *graph_names(), *fields(RunConfig, "config "), *fields(StepConfig, "config steps.STEP.")}
    names |= {*commands(build_parser(), "command pipeline"), *metric_names()}
    for command, model in {
        "run": gistline.RunResult,
        "data": Profile,
        "score": FileScores,
        "schedules": Listing,
    }.items():
        names |= set(fields(model, f"json {command} "))
    names |= {f"json run train.{key}" for key in champion.train}
    names |= {f"json models {key}" for key in cli("models", "show", "orders", "--json").json}
    names |= {f"recipe {path.stem}" for path in SHIPPED_CONFIGS.glob("*.yaml")}
    return names | {f"request {name}" for name in REQUEST_PARAMETERS}


def test_no_public_name_has_gone_and_a_new_one_is_promised(offered):
    assert sorted(PROMISED - offered) == [], "these were released, so they must keep working"
    assert sorted(offered - PROMISED) == [], "add these to public_names.txt and to the manual"


def test_the_manual_names_each_where_it_belongs():
    """A key must be in its section's table, a flag in its command's usage, and an artifact in its step's row."""
    assert sorted(name for name in PROMISED if not is_documented(name)) == []


@pytest.mark.parametrize(
    "name",
    [
        "config parameters.train.seed.path",
        "config parameters.gate.num_beams",
        "config parameters.train.optim=cosine",
        "command serve --yes",
        "command models prune --json",
        "python load keyword reason",
        "json schedules leakage",
        "step train_model verdict",
    ],
)
def test_a_name_that_the_manual_has_only_elsewhere_is_not_documented(name):
    assert not is_documented(name)
