"""The HTTP routes of the model server."""

import asyncio
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from gistline_core.serving.access import Route, guarded, refusal
from gistline_core.serving.bodies import CSV, JSON, FeedbackBody, PredictBody, Query, check_content_type, csv_query
from gistline_core.serving.chat import ChatBody, chat_response
from gistline_core.serving.limits import Intake, Refusal
from gistline_core.serving.metrics import Metrics
from gistline_core.serving.service import Reply, Served, Service

_PAGE = Path(__file__).with_name("page.html")
_PAGE_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:; "
    "frame-ancestors 'none'"
)


def build_app(service: Service, token: str = "") -> FastAPI:
    """The FastAPI application for a service. With a token, all routes but `/health` and `/ping` require it."""
    app = FastAPI(openapi_url=None)
    intake = Intake()
    metrics = Metrics(service, lambda: len(intake.body_sizes))

    def route(method: str, path: str) -> Callable[[Route], None]:
        """A decorator that adds a handler to the application, wrapped in `guarded`."""
        return lambda handler: app.add_api_route(path, guarded(path, handler, token, metrics), methods=[method])

    async def answer(request: Request, served: Served, query: Query) -> Reply:
        """The service's reply to a query, which is also counted in the metrics."""
        reply = await service.answer(served, query, hang_up=request.receive())
        metrics.count_answers(reply)
        return reply

    async def answer_texts(request: Request, served: Served) -> Reply:
        """The service's reply to a request with a JSON or CSV body of texts."""
        async with intake.admitted(request) as body:
            media_type = check_content_type(request, JSON, CSV)
            query = csv_query(body) if media_type == CSV else PredictBody.from_body(body).query()
            return await answer(request, served, query)

    @route("POST", "/predict")
    async def predict(request: Request, served: Served) -> Response:
        """Responds with the version's name, each input's result in full, and any warnings."""
        reply = await answer_texts(request, served)
        results = [result.as_json() for result in reply.results]
        return JSONResponse({"model": reply.model, "results": results, "warnings": reply.warnings})

    @route("POST", "/invocations")
    async def invocations(request: Request, served: Served) -> Response:
        """Responds in MLflow's scoring protocol, with a list of warnings for each row beside the texts."""
        reply = await answer_texts(request, served)
        texts = [result.output.text for result in reply.results]
        return JSONResponse({"predictions": texts, "warnings": [result.output.warnings for result in reply.results]})

    @route("POST", "/v1/chat/completions")
    async def chat_completions(request: Request, served: Served) -> Response:
        """Responds with an OpenAI chat completion for the last user message."""
        async with intake.admitted(request) as body:
            check_content_type(request, JSON)
            chat = ChatBody.from_body(body)
            reply = await answer(request, served, chat.query(served.predictor.manifest.decoding))
        return chat_response(chat, reply)

    @route("POST", "/feedback")
    async def feedback(request: Request, served: Served) -> Response:
        """Records a correction, and responds with the answer's id once the record is on the disk."""
        async with intake.admitted(request) as body:
            check_content_type(request, JSON)
            if not service.recorder:
                raise Refusal(409, "This server keeps no records. Start it with --record DIR.")
            correction = FeedbackBody.from_body(body)
            target = await asyncio.to_thread(served.preprocess, correction.target)
            recorded = await asyncio.to_thread(service.recorder.corrected, correction.id, target)
        metrics.corrections.labels(recorded.model).inc()
        return JSONResponse({"id": recorded.id, "recorded": True})

    @route("GET", "/v1/models")
    async def models(request: Request, served: Served) -> Response:
        """Responds with OpenAI's list of models, which holds only the version in use."""
        model = {"id": served.name, "object": "model", "created": 0, "owned_by": "gistline"}
        return JSONResponse({"object": "list", "data": [model]})

    @route("GET", "/health")
    async def health(request: Request, served: Served) -> Response:
        """Responds with the status, the version, its task and input columns, and whether answers are recorded."""
        manifest = served.predictor.manifest
        columns = manifest.inputs.columns if manifest.inputs and manifest.inputs.is_composed else []
        recording = service.recorder is not None and await asyncio.to_thread(service.recorder.can_record)
        facts = {"task": manifest.task, "columns": columns, "recording": recording}
        return JSONResponse({"status": "ready", "model": served.name, **facts})

    @route("GET", "/ping")
    async def ping(request: Request, served: Served) -> Response:
        """Responds to MLflow's liveness probe with a blank body."""
        return Response("\n", media_type=JSON)

    @route("GET", "/version")
    async def mlflow_version(request: Request, served: Served) -> Response:
        """Responds with the installed version of MLflow, as MLflow's own server does."""
        return Response(metadata.version("mlflow"), media_type=JSON)

    @route("GET", "/metrics")
    async def prometheus(request: Request, served: Served) -> Response:
        """Responds with the metrics in Prometheus's text format."""
        return Response(generate_latest(metrics.refreshed_registry()), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @route("GET", "/")
    async def page(request: Request, served: Served) -> Response:
        """Responds with the HTML page on which a user tries the model and corrects its answers."""
        return HTMLResponse(_PAGE.read_bytes(), headers={"Content-Security-Policy": _PAGE_POLICY})

    app.add_exception_handler(404, lambda *_: refusal(404, "There is no such route. Texts go to POST /predict."))
    app.add_exception_handler(405, _wrong_method)
    return app


def _wrong_method(request: Request, error: Any) -> Response:
    """A 405 response that names the method which the route takes."""
    response = refusal(405, f"This route takes {error.headers['Allow']}, and not {request.method}.")
    response.headers.update(error.headers)
    return response
