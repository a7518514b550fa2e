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
from gistline.launch.request import PIPELINES, Request
from gistline.launch.run import configured_pipeline
from gistline.launch.stack import connected
from gistline.scheduling.management import Listing
from gistline_core.config import RunConfig, load_config
from gistline_core.config.loading import SHIPPED_CONFIGS
from gistline_core.config.steps import StepConfig
from gistline_core.data.profile import Profile
from gistline_core.registry.logged_model import REQUEST_PARAMETERS
from gistline_core.scoring.metrics import metrics_for
from gistline_core.scoring.output_files import Scored
from gistline_core.tasks import TASKS

HERE = Path(__file__).parent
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
        yield prefix + name
        for kind in kinds_in(field.annotation):
            if get_origin(kind) is Literal:
                yield from (f"{prefix}{name}={value}" for value in get_args(kind))
            elif inspect.isclass(kind) and issubclass(kind, BaseModel) and kind is not StepConfig:
                yield from fields(kind, f"{prefix}{name}.")


def python_names():
    yield from (f"python {name}" for name in gistline.__all__)
    yield from (f"python Model {name}" for name in gistline.Model.__dataclass_fields__ if name[0] != "_")
    from gistline import steps

    yield from (f"python steps {name}" for name in steps.__all__)
    functions = [getattr(gistline, name) for name in gistline.__all__ if name.islower()]
    functions += [getattr(one := getattr(steps, name), "entrypoint", one) for name in steps.__all__ if name.islower()]
    for function in (*functions, gistline.Model.predict, gistline.RunResult.to_dataframe, steps.Splits.map):
        for place, one in enumerate(inspect.signature(function).parameters.values()):
            how = "keyword" if one.kind is one.KEYWORD_ONLY else f"argument {place}"
            how += " required" * (one.default is one.empty)
            yield from [f"python {function.__qualname__} {how} {one.name}"] * (one.name != "self")


def graph_names():
    for name in PIPELINES:
        config = load_config(name if name in TASKS else None, flags={"output": "out.csv"})
        with connected():
            pipeline, arguments = configured_pipeline(Request(name, config))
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
            )
    yield "config parameters.train.metric_for_best_model=loss"


@pytest.fixture
def offered(champion, cli):
    names = {*python_names(), *graph_names(), *fields(RunConfig, "config "), *fields(StepConfig, "config steps.STEP.")}
    names |= {*commands(build_parser(), "command pipeline"), *metric_names()}
    for command, model in {"run": gistline.RunResult, "data": Profile, "score": Scored, "schedules": Listing}.items():
        names |= set(fields(model, f"json {command} "))
    names |= {f"json run train.{key}" for key in champion.train}
    names |= {f"json models {key}" for key in cli("models", "show", "orders", "--json").json}
    names |= {f"recipe {path.stem}" for path in SHIPPED_CONFIGS.glob("*.yaml")}
    return names | {f"request {name}" for name in REQUEST_PARAMETERS}


def test_no_public_name_has_gone_and_a_new_one_is_promised(offered):
    assert sorted(PROMISED - offered) == [], "these were released, so they must keep working"
    assert sorted(offered - PROMISED) == [], "add these to public_names.txt and to the manual"


def test_the_manual_names_them_all():
    manual = "".join(page.read_text() for page in (HERE.parents[1] / "docs").glob("*.md"))
    as_code = " ".join(re.findall(r"```.*?```|`[^`\n]+`", manual, re.DOTALL))
    words = set(re.findall(r"[\w@-]+", as_code))
    assert sorted(name for name in PROMISED if re.split("[ .=]", name)[-1] not in words) == []
