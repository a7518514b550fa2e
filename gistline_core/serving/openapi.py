"""OpenAPI's description of the routes.

FastAPI cannot write it, since the routes read their own bodies in order to keep within the server's limits.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from gistline_core.serving.access import PROBES
from gistline_core.serving.bodies import JSON
from gistline_core.serving.replies import ErrorReply

Schema = dict[str, Any]
Content = Sequence[type[BaseModel] | str]
"""The forms that a body may have: a class for JSON, or else the media type of some text."""
_PATH_PARAMETER = re.compile(r"\{(\w+)(?::\w+)?\}")


@dataclass(frozen=True)
class Operation:
    """One route, with what it takes and what it gives."""

    method: str
    path: str
    name: str
    summary: str
    takes: Content
    gives: Content

    @property
    def plain_path(self) -> str:
        """The path without Starlette's converters: `{model}` for `{model:path}`."""
        return _PATH_PARAMETER.sub(r"{\1}", self.path)


def description(operations: Sequence[Operation], needs_token: bool) -> Schema:
    """The OpenAPI document for these routes."""
    classes: list[tuple[type[BaseModel], JsonSchemaMode]] = [(ErrorReply, "serialization")]
    for operation in operations:
        classes += [(form, "validation") for form in operation.takes if not isinstance(form, str)]
        classes += [(form, "serialization") for form in operation.gives if not isinstance(form, str)]
    references, definitions = models_json_schema(classes, ref_template="#/components/schemas/{model}")
    schemas = {form: references[form, mode] for form, mode in classes}

    paths: dict[str, Schema] = {}
    for operation in operations:
        described = _described(operation, schemas)
        if needs_token and operation.path not in PROBES:
            described["security"] = [{"token": []}]
        paths.setdefault(operation.plain_path, {})[operation.method.lower()] = described

    token = {"type": "http", "scheme": "bearer"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "gistline", "version": metadata.version("gistline")},
        "paths": paths,
        "components": {"schemas": definitions["$defs"], "securitySchemes": {"token": token}},
    }


def _described(operation: Operation, schemas: dict[type[BaseModel], Schema]) -> Schema:
    """OpenAPI's object for one route."""
    described: Schema = {
        "operationId": operation.name,
        "summary": operation.summary,
        "parameters": [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            for name in _PATH_PARAMETER.findall(operation.path)
        ],
        "responses": {
            "200": {"description": "The answer.", "content": _content(operation.gives, schemas)},
            "default": {"description": "A refusal or a failure.", "content": _content([ErrorReply], schemas)},
        },
    }
    if operation.takes:
        described["requestBody"] = {"required": True, "content": _content(operation.takes, schemas)}
    return described


def _content(forms: Content, schemas: dict[type[BaseModel], Schema]) -> Schema:
    """OpenAPI's schema for each media type of a body."""
    content: Schema = {}
    for form in forms:
        if isinstance(form, str):
            content[form] = {}
        else:
            content[JSON] = {"schema": schemas[form]}
    return content
