"""The routes."""

import asyncio
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from gistline_core.serving import chat
from gistline_core.serving.access import Route, guarded, refusal
from gistline_core.serving.bodies import CSV, JSON, Query, content_type, correction, csv_query, json_object, json_query
from gistline_core.serving.limits import Intake, Refusal
from gistline_core.serving.metrics import Metrics
from gistline_core.serving.service import Reply, Served, Service

_PAGE = Path(__file__).with_name("page.html")
_PAGE_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:; "
    "frame-ancestors 'none'"
)


def build_app(service: Service, token: str = "") -> FastAPI:
    app, intake = FastAPI(openapi_url=None), Intake()
    metrics = Metrics(service, lambda: len(intake.sizes))

    def route(method: str, path: str) -> Callable[[Route], None]:
        return lambda handler: app.add_api_route(path, guarded(path, handler, token, metrics), methods=[method])

    def kind_of(request: Request, *allowed: str) -> str:
        return content_type(request.headers.get("content-type", ""), *allowed)

    async def answer(request: Request, served: Served, query: Query) -> Reply:
        reply = await service.answer(served, query, hang_up=request.receive())
        metrics.count_answers(reply)
        return reply

    async def answer_texts(request: Request, served: Served) -> Reply:
        async with intake.admitted(request) as body:
            read = csv_query if kind_of(request, JSON, CSV) == CSV else json_query
            return await answer(request, served, read(body))

    @route("POST", "/predict")
    async def predict(request: Request, served: Served) -> Response:
        reply = await answer_texts(request, served)
        results = [result.as_json() for result in reply.results]
        return JSONResponse({"model": reply.model, "results": results, "warnings": reply.warnings})

    @route("POST", "/invocations")
    async def invocations(request: Request, served: Served) -> Response:
        reply = await answer_texts(request, served)
        return JSONResponse({"predictions": [result.output.text for result in reply.results]})

    @route("POST", "/v1/chat/completions")
    async def chat_completions(request: Request, served: Served) -> Response:
        async with intake.admitted(request) as body:
            kind_of(request, JSON)
            given = json_object(body, chat.EXAMPLE)
            reply = await answer(request, served, chat.chat_query(given, served.predictor.manifest.decoding))
        return chat.chat_response(given, reply)

    @route("POST", "/feedback")
    async def feedback(request: Request, served: Served) -> Response:
        async with intake.admitted(request) as body:
            kind_of(request, JSON)
            if not service.recorder:
                raise Refusal(409, "This server keeps no records. Start it with --record DIR.")
            answer_id, target = correction(body)
            target = await asyncio.to_thread(served.preprocess, target)
            kept = await asyncio.to_thread(service.recorder.corrected, answer_id, target)
        metrics.corrections.labels(kept.model).inc()
        return JSONResponse({"id": kept.id, "recorded": True})

    @route("GET", "/v1/models")
    async def models(request: Request, served: Served) -> Response:
        model = {"id": served.name, "object": "model", "created": 0, "owned_by": "gistline"}
        return JSONResponse({"object": "list", "data": [model]})

    @route("GET", "/health")
    async def health(request: Request, served: Served) -> Response:
        manifest = served.predictor.manifest
        columns = manifest.inputs.columns if manifest.inputs and manifest.inputs.is_composed else []
        facts = {"task": manifest.task, "columns": columns, "recording": bool(service.recorder)}
        return JSONResponse({"status": "ready", "model": served.name, **facts})

    @route("GET", "/ping")
    async def ping(request: Request, served: Served) -> Response:
        return Response("\n", media_type=JSON)

    @route("GET", "/version")
    async def mlflow_version(request: Request, served: Served) -> Response:
        return Response(metadata.version("mlflow"), media_type=JSON)

    @route("GET", "/metrics")
    async def prometheus(request: Request, served: Served) -> Response:
        return Response(generate_latest(metrics.current()), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @route("GET", "/")
    async def page(request: Request, served: Served) -> Response:
        return HTMLResponse(_PAGE.read_bytes(), headers={"Content-Security-Policy": _PAGE_POLICY})

    app.add_exception_handler(404, lambda *_: refusal(404, "There is no such route. Texts go to POST /predict."))
    app.add_exception_handler(405, _wrong_method)
    return app


def _wrong_method(request: Request, error: Any) -> Response:
    response = refusal(405, f"This route takes {error.headers['Allow']}, and not {request.method}.")
    response.headers.update(error.headers)
    return response
