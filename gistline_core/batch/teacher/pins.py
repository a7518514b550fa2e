"""Turns the `teacher` settings into exactly one teacher, with its prompt and the judge of its answers."""

from collections.abc import Iterable
from contextlib import closing
from itertools import islice
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from gistline_core.addresses import with_secrets, without_secrets
from gistline_core.batch.teacher.cache import StoredDict
from gistline_core.batch.teacher.prompts import prompt_to_send
from gistline_core.config import GateSettings, Parameters, ScoreSettings, TeacherSettings, load_config
from gistline_core.config.teacher import TEACHER_KEY_VARIABLE
from gistline_core.data.readers.origin import TEACHER_SUMMARY
from gistline_core.errors import InputError
from gistline_core.files import hash_values
from gistline_core.inference.device import Device
from gistline_core.inference.llm_prompt import LlmPrompt
from gistline_core.inference.manifest import STOCK_JUDGES
from gistline_core.messages import log
from gistline_core.models.folder import stored_manifest
from gistline_core.models.pins import ModelPin, RegisteredModels, pin_model
from gistline_core.scoring.judge_pins import JudgePin, can_read_most, pin_judge
from gistline_core.tasks.model_setup import set_up

if TYPE_CHECKING:
    from gistline_core.inference.chat.job import ChatJob

TASK = "summarize"
_NAMED_MODELS = 10
_TEXTS_FOR_LANGUAGE = 200


class TeacherPin(BaseModel):
    """All that a teacher's labels depend on, apart from the rows. It holds no key, so it can be stored."""

    settings: TeacherSettings
    """With the name of an endpoint's model filled in."""
    local_model: ModelPin | None = None
    prompt: LlmPrompt | None = None
    """None: a plain prompt for an endpoint, and its own for a local model."""
    writes_test_rows: bool = False
    """Whether it also summarises the test rows that people wrote, so that a model can be compared with it."""
    checks_answers: bool = False
    """Whether the rules read its answers. So does the judge, if there is one."""
    score: ScoreSettings = ScoreSettings(judge=None)
    judge: JudgePin | None = None
    listing_requests: int = 0
    """The requests that it took to learn the model's name. They count against the cap."""

    @property
    def name(self) -> str:
        """The teacher's name in messages."""
        if self.local_model:
            return self.local_model.name
        return f"{self.settings.model or 'the model'} at {self.address}"

    @property
    def address(self) -> str:
        """An endpoint's base URL, without its secrets."""
        return str(without_secrets(self.settings.name)).rstrip("/")

    def new_job(self, has_worked: bool = False) -> "ChatJob":
        """A job of requests to the endpoint, whose client the caller must close."""
        from gistline_core.inference.chat.client import ChatClient
        from gistline_core.inference.chat.job import ChatJob

        client = ChatClient(with_secrets(str(self.settings.name)), TEACHER_KEY_VARIABLE, self.settings.timeout)
        return ChatJob(client, self.settings.max_requests, self.listing_requests, has_worked)


def pin_teacher(
    parameters: Parameters,
    registry: RegisteredModels,
    logged_prompt: LlmPrompt | None,
    decoding: dict[str, Any] | None = None,
    dry_run: bool = False,
) -> TeacherPin:
    """The pin of the teacher, without a judge. With `dry_run`, nothing is sent or stored.

    `logged_prompt` is the one that was found in the data, and `decoding` sets `generate` keys for a local model.
    """
    if parameters.task != TASK:
        raise InputError(f"A teacher writes summaries, and this task is {parameters.task}. Leave out --teacher.")
    settings = parameters.teacher
    pin = TeacherPin(
        settings=settings,
        prompt=LlmPrompt.from_template(settings.prompt) if settings.prompt else None,
        writes_test_rows=_is_the_incumbent(parameters.gate),
        checks_answers=bool(parameters.score.judge) and not settings.keep_doubtful,
    )
    if not settings.is_endpoint:
        pin.local_model = _pin_local_model(parameters, decoding or {}, registry)
        return pin

    pin.prompt = pin.prompt or prompt_to_send(logged_prompt)
    if logged_prompt and not logged_prompt.is_empty and not pin.prompt:
        log.info("The data's prompt differs between requests, so the teacher gets a plain one. See teacher.prompt.")
    if settings.model:
        return pin
    listed = StoredDict("models")
    key = hash_values(pin.address)
    if dry_run:
        pin.listing_requests = 1
    else:
        model, pin.listing_requests = _only_model(pin)
        listed.remember({key: model})
    pin.settings = settings.model_copy(update={"model": listed.get(key)})
    return pin


def with_judge(
    pin: TeacherPin, parameters: Parameters, sources: Iterable[str], device: Device | None = None
) -> TeacherPin:
    """The pin with the judge of `score.judge`, unless that is not wanted, cannot read the texts or is not available."""
    score = ScoreSettings(judge=parameters.score.judge, judge_model=parameters.score.judge_model)
    sources = list(islice(sources, _TEXTS_FOR_LANGUAGE))
    if not pin.checks_answers or not sources:
        return pin
    if not can_read_most(score, ((source, "") for source in sources)):
        log.info(f"{score.judge} reads only English, so only the rules check the teacher's answers.")
        return pin
    try:
        judge = pin_judge(score, parameters.model.local_files_only, device)
    except InputError as error:
        if score.judge not in STOCK_JUDGES:
            raise InputError(f"score.judge: {error}") from error
        log.warning(f"Only the rules check the teacher's answers: {str(error).splitlines()[0]}")
        return pin
    return pin.model_copy(update={"score": score, "judge": judge})


def _is_the_incumbent(gate: GateSettings) -> bool:
    """Whether the model is to be compared with the teacher. A margin says so, unless another incumbent is named."""
    return gate.incumbent == TEACHER_SUMMARY or (gate.margin is not None and not gate.incumbent)


def _only_model(pin: TeacherPin) -> tuple[str, int]:
    """The one model that the endpoint lists, and the number of requests that it took to ask."""
    from gistline_core.inference.chat.client import RequestFailed
    from gistline_core.inference.chat.job import CapReached

    job = pin.new_job()
    fix = "Name the model with --set teacher.model=NAME."
    try:
        with closing(job.client):
            names = job.models()
    except CapReached:
        raise InputError(f"teacher.max_requests leaves no request to ask for the endpoint's model.\n{fix}") from None
    except (InputError, RequestFailed) as error:
        raise InputError(f"{error}\nThis happened when the endpoint was asked to list its models. {fix}") from None
    if len(names) != 1:
        listing = f": {', '.join(names[:_NAMED_MODELS])}" if names else ""
        raise InputError(f"{pin.address} lists {len(names)} models{listing}.\n{fix}")
    return names[0], job.requests


def _pin_local_model(parameters: Parameters, decoding: dict[str, Any], registry: RegisteredModels) -> ModelPin:
    """The pin of a teacher that runs here, with the manifest by which it is run."""
    flags = {f"generate.{key}": value for key, value in decoding.items()} | {
        "model.name": parameters.teacher.name,
        "model.local_files_only": parameters.model.local_files_only,
        "model.prefix": "" if parameters.teacher.prompt else None,
        "data.preprocess": parameters.data.preprocess,
    }
    own = load_config(TASK, flags=flags).parameters
    try:
        pin = pin_model(own.model, registry)
    except InputError as error:
        raise InputError(f"--teacher: {error}\nThe address of an endpoint starts with http:// or https://.") from error

    if stored := stored_manifest(pin.fetch(registry, weights=False)):
        if stored.task != TASK:
            raise InputError(f"--teacher: {pin.name} is a {stored.task} model, and a teacher writes summaries.")
        if parameters.teacher.prompt:
            raise InputError(f"{pin.name} was trained to read each text alone. Leave out teacher.prompt.")
    return set_up(pin, registry, own)
