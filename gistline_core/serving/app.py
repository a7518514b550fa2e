"""The HTTP routes of the model server. A handler's docstring is its summary in OpenAPI's description."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel

from gistline_core.serving.access import Route, endpoint_for
from gistline_core.serving.bodies import CSV, JSON, FeedbackBody, PredictBody, Query, check_content_type, csv_query
from gistline_core.serving.callers import PASSED_ON_BY
from gistline_core.serving.intake import Intake
from gistline_core.serving.metrics import Metrics
from gistline_core.serving.openai_api.chat import ChatBody, ChatCompletion
from gistline_core.serving.openai_api.models import ModelEntry, ModelList, model_list, model_named
from gistline_core.serving.openai_api.protocol import EVENTS, Completion, OpenAIBody
from gistline_core.serving.openai_api.responses import ModelResponse, ResponsesBody
from gistline_core.serving.openapi import Content, Operation, description
from gistline_core.serving.recorder import Recorder
from gistline_core.serving.refusals import Refusal, error_response
from gistline_core.serving.replies import FeedbackReply, Health, InvocationsReply, PredictReply
from gistline_core.serving.results import Reply
from gistline_core.serving.service import Served, Service
from gistline_core.serving.try_page import page_response

MLFLOW_PROTOCOL = "3.18.2"
"""The release of MLflow whose scoring protocol the server speaks. MLflow itself need not be installed."""


def build_app(service: Service, token: str = "") -> FastAPI:
    """The FastAPI application for a service. With a token, all routes but `/health` and `/ping` require it."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        """Closes the connections to the fallback at the end, while their event loop still runs."""
        yield
        if service.fallback:
            await service.fallback.client.close()

    app = FastAPI(openapi_url=None, lifespan=lifespan)
    intake = Intake()
    metrics = Metrics(service, intake)
    operations: list[Operation] = []

    def route(method: str, path: str, *, takes: Content = (), gives: Content) -> Callable[[Route], None]:
        """A decorator that adds a handler to the application, and to OpenAPI's description."""

        def add(handler: Route) -> None:
            operation = Operation(method, path, handler.__name__, handler.__doc__ or "", takes, gives)
            operations.append(operation)
            endpoint = endpoint_for(operation.plain_path, handler, service, token, metrics)
            app.add_api_route(path, endpoint, methods=[method, "HEAD"] if method == "GET" else [method])

        return add

    async def answer(request: Request, served: Served, query: Query) -> Reply:
        """The service's reply to a query, which is also counted in the metrics."""
        passed_on_by = request.headers.get(PASSED_ON_BY)
        if service.fallback and passed_on_by == service.fallback.server_id:
            raise Refusal(508, "This server is its own fallback. Give --fallback the address of an LLM.")
        reply = await service.answer(
            served, query, request.receive(), may_pass_on=not passed_on_by, make_room=lambda: intake.release(request)
        )
        metrics.count_answers(reply)
        return reply

    async def answer_texts(request: Request, served: Served) -> Reply:
        """The service's reply to a request with a JSON or CSV body of texts."""
        async with intake.admitted(request) as body:
            if check_content_type(request, JSON, CSV) == CSV:
                query = csv_query(body, served.predictor)
            else:
                query = PredictBody.from_body(body).query(served.predictor)
            return await answer(request, served, query)

    async def answer_openai(request: Request, served: Served, protocol: type[OpenAIBody]) -> Response:
        """The response to a request in one of OpenAI's protocols."""
        async with intake.admitted(request) as body:
            check_content_type(request, JSON)
            asked = protocol.from_body(body)
            query = asked.query(served)
            reply = await answer(request, served, query)
        return asked.response(Completion.of(reply, query))

    def recorder() -> Recorder:
        """The service's recorder. Raises a Refusal if it has none."""
        if not service.recorder:
            raise Refusal(409, "This server keeps no records. Start it with --record DIR.")
        return service.recorder

    @route("POST", "/predict", takes=[PredictBody, CSV], gives=[PredictReply])
    async def predict(request: Request, served: Served) -> Response:
        """Answers texts or records, each with its id, confidence and warnings, and what its source does not support."""
        return _json(PredictReply.of(await answer_texts(request, served)))

    @route("POST", "/invocations", takes=[PredictBody, CSV], gives=[InvocationsReply])
    async def invocations(request: Request, served: Served) -> Response:
        """Answers texts or records in MLflow's scoring protocol."""
        return _json(InvocationsReply.of(await answer_texts(request, served)))

    @route("POST", "/v1/chat/completions", takes=[ChatBody], gives=[ChatCompletion, EVENTS])
    async def chat_completions(request: Request, served: Served) -> Response:
        """Answers one text in OpenAI's protocol of chat completions."""
        return await answer_openai(request, served, ChatBody)

    @route("POST", "/v1/responses", takes=[ResponsesBody], gives=[ModelResponse, EVENTS])
    async def responses(request: Request, served: Served) -> Response:
        """Answers one text in OpenAI's Responses API."""
        return await answer_openai(request, served, ResponsesBody)

    @route("GET", "/v1/models", gives=[ModelList])
    async def list_models(request: Request, served: Served) -> Response:
        """Lists the model in use, without its version and with it, for OpenAI's clients."""
        return _json(model_list(served.name))

    @route("GET", "/v1/models/{model:path}", gives=[ModelEntry])
    async def get_model(request: Request, served: Served) -> Response:
        """Describes the version in use, for OpenAI's clients."""
        return _json(model_named(request.path_params["model"], served.name))

    @route("POST", "/feedback", takes=[FeedbackBody], gives=[FeedbackReply])
    async def correct(request: Request, served: Served) -> Response:
        """Records a correction of an answer, and responds once it is on the disk."""
        async with intake.admitted(request) as body:
            check_content_type(request, JSON)
            record_correction = recorder().corrected
            correction = FeedbackBody.from_body(body)
            recorded = await asyncio.to_thread(record_correction, correction.id, correction.target, served.preprocess)
        metrics.corrections.labels(recorded.model).inc()
        return _json(FeedbackReply(id=recorded.id, recorded=True))

    @route("DELETE", "/feedback/{id}", gives=[FeedbackReply])
    async def undo_correction(request: Request, served: Served) -> Response:
        """Deletes the corrections of an answer, so that no later training reads them."""
        answer_id = request.path_params["id"]
        async with intake.admitted(request):
            await asyncio.to_thread(recorder().undo, answer_id)
        return _json(FeedbackReply(id=answer_id, recorded=False))

    @route("GET", "/health", gives=[Health])
    async def health(request: Request, served: Served) -> Response:
        """Names the version in use, its task, its columns and its guard, and says whether answers are recorded."""
        manifest = served.predictor.manifest
        columns = manifest.inputs.columns if manifest.inputs and manifest.inputs.is_composed else []
        recording = service.recorder is not None and await asyncio.to_thread(service.recorder.can_record)
        return _json(
            Health(
                model=served.name_without_path,
                task=manifest.task,
                columns=columns,
                recording=recording,
                guard=manifest.guard.without_path() if manifest.guard else None,
                fallback=service.fallback is not None,
            )
        )

    @route("GET", "/ping", gives=[JSON])
    async def ping(request: Request, served: Served) -> Response:
        """Answers MLflow's liveness probe with a blank body."""
        return Response("\n", media_type=JSON)

    @route("GET", "/version", gives=[JSON])
    async def mlflow_version(request: Request, served: Served) -> Response:
        """Names the release of MLflow whose protocol is spoken, as MLflow's own server does."""
        return Response(MLFLOW_PROTOCOL, media_type=JSON)

    @route("GET", "/metrics", gives=["text/plain"])
    async def prometheus(request: Request, served: Served) -> Response:
        """Gives the metrics in Prometheus's text format."""
        return Response(generate_latest(metrics.registry_for(served.name)), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @route("GET", "/openapi.json", gives=[JSON])
    async def openapi(request: Request, served: Served) -> Response:
        """Gives OpenAPI's description of the routes."""
        return JSONResponse(description(operations, needs_token=bool(token)))

    @route("GET", "/", gives=["text/html"])
    async def page(request: Request, served: Served) -> Response:
        """Gives the page on which a user tries the model and corrects its answers."""
        return page_response()

    app.add_exception_handler(404, lambda request, _: _no_such_route(request, operations))
    app.add_exception_handler(405, _wrong_method)
    return app


def _json(reply: BaseModel) -> Response:
    """A response with this body."""
    return JSONResponse(reply.model_dump())


def _no_such_route(request: Request, operations: list[Operation]) -> Response:
    """A 404 response. It names OpenAI's routes unless the request was for the server's own, such as `/predicts`."""
    if not request.url.path.startswith(("/v1", "/chat", "/responses", "/models")):
        return error_response(
            404, "There is no such route. Texts go to POST /predict, and GET /openapi.json lists the rest."
        )
    known = [f"{operation.method} {operation.plain_path}" for operation in operations if "/v1/" in operation.path]
    return error_response(404, f"There is no such route. The OpenAI routes here are {', '.join(known)}.", "unknown_url")


def _wrong_method(request: Request, error: Any) -> Response:
    """A 405 response that names the methods which the route takes."""
    allowed = " or ".join(sorted(error.headers["Allow"].split(", ")))
    response = error_response(405, f"This route takes {allowed}, and not {request.method}.")
    response.headers.update(error.headers)
    return response
