"""Parses request bodies: gistline's own forms, and those of MLflow's scoring protocol."""

import csv
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Self

from fastapi import Request
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    FailFast,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
    field_validator,
    model_validator,
)

from gistline_core.data.cleaning import has_broken_unicode
from gistline_core.errors import InputError, excerpt
from gistline_core.inference.manifest import REQUEST_PARAMETERS, Decoding, Manifest
from gistline_core.inference.predictor import Predictor
from gistline_core.serving.limits import MAX_BODY_BYTES, MAX_TEXTS, PARAMETER_BOUNDS
from gistline_core.serving.llm_requests import LlmRequest
from gistline_core.serving.refusals import BadField, Refusal

JSON = "application/json"
CSV = "text/csv"
_INPUT_FORMS = ("inputs", "instances", "dataframe_records", "dataframe_split")
_INPUTS_EXAMPLE = '{"inputs": ["Your text."]}'
_BROKEN_UNICODE = "A text has broken Unicode: half of a surrogate pair."


@dataclass(frozen=True)
class Query:
    """What a request asks of the model, whatever the form of its body."""

    sources: list[str]
    """The texts, with the LLM's prompt taken off. They have not yet been through the user's function."""
    decoding: dict[str, Any] = field(default_factory=dict)
    """The decoding settings that the request overrides."""
    stop: Sequence[str] = ()
    """No output may hold one of these."""
    warnings: Sequence[str] = ()
    """What the client should know about how its request was read. None quotes a text."""
    most_tokens: int | None = None
    """The length of the longest output that the client takes."""
    llm_request: LlmRequest | None = None
    """The client's own request, if it was written for an LLM. There is then one source."""

    def __post_init__(self) -> None:
        if has_broken_unicode(*self.sources):
            raise InputError(_BROKEN_UNICODE)


def _sources(rows: list[Any], predictor: Predictor) -> list[str]:
    """The source of each text or record. Raises InputError for too many, or for one that the model cannot read."""
    if len(rows) > MAX_TEXTS:
        raise InputError(f"Send at most {MAX_TEXTS} texts in a request.")
    return predictor.sources_of(rows)


class JsonObject(BaseModel):
    """A JSON body, or an object inside one. Unknown keys are refused, unless a subclass sets `extra="ignore"`."""

    model_config = ConfigDict(extra="forbid")

    example: ClassVar[str]
    """A valid object, to show in error messages."""

    @classmethod
    def from_body(cls, body: bytes) -> Self:
        """The validated body. Raises InputError, naming the field at fault."""
        try:
            # pydantic's own parser would reject half of a surrogate pair without naming the cause.
            document = json.loads(body)
        except (ValueError, RecursionError) as error:
            raise InputError(f"The request could not be read as JSON. {type(error).__name__}: {error}") from None
        try:
            return cls.model_validate(document, strict=True)
        except ValidationError as error:
            raise _first_fault(error, cls.example) from None

    @model_validator(mode="before")
    @classmethod
    def _check_shape(cls, value: Any) -> Any:
        """Returns the value if it is an object with allowed keys. pydantic's own messages would suggest no fix."""
        if not isinstance(value, dict):
            raise ValueError(f"This is not a JSON object. Send an object, such as {cls.example}")
        if cls.model_config["extra"] == "forbid":
            known = cls.model_fields
            if unknown := [key for key in value if key not in known]:
                raise ValueError(f"Unknown key {excerpt(unknown[0])}. The keys here are {', '.join(known)}.")
        return value


def _first_fault(error: ValidationError, example: str) -> InputError:
    """An error for the client about the first validation error: the field's path and its fault, but not its value."""
    first = error.errors(include_input=False)[0]
    path = ".".join(map(str, first["loc"]))
    if first["type"] == "missing" and len(first["loc"]) == 1:
        return BadField(path, f"{path} is missing. Send an object such as {example}")
    fault = first["msg"].removeprefix("Value error, ")
    return BadField(path, f"{path}: {fault}") if path else InputError(fault)


def with_message(message: str) -> WrapValidator:
    """An annotation that replaces a type's validation errors with one message. A union has an error for each member."""

    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(message) from None

    return WrapValidator(validate)


def _as_rows(data: Any) -> list[Any]:
    """The data as a list of rows. It may be a list already, a lone text, a lone record, or a mapping of columns."""
    if isinstance(data, list):
        return data
    if not isinstance(data, dict):
        return [data]

    lengths = {len(cells) for cells in data.values() if isinstance(cells, list)}
    if len(lengths) > 1:
        raise ValueError("The columns differ in length. Send a list of records instead.")
    if lengths == {0}:
        raise ValueError("The columns are empty, so the request holds no text.")
    row_count = min(max(lengths, default=1), MAX_TEXTS + 1)  # one row too many is enough for a refusal
    return [
        {name: cells[row] if isinstance(cells, list) else cells for name, cells in data.items()}
        for row in range(row_count)
    ]


Rows = Annotated[
    list[str | dict[str, Any]],
    FailFast(),
    with_message(f"Send a flat list of strings or of records, such as {_INPUTS_EXAMPLE}"),
    BeforeValidator(_as_rows, json_schema_input_type=list[str | dict[str, Any]] | str | dict[str, Any]),
]


class SplitTable(JsonObject):
    """MLflow's `dataframe_split`: column names, and rows of cells. The index is ignored."""

    example = '{"columns": ["text"], "data": [["Your text."]]}'

    columns: list[Any] | None = None
    data: Annotated[list[Any] | dict[str, Any], with_message("Send a list of rows."), AfterValidator(_as_rows)]
    index: Any = None

    def records(self) -> list[dict[str, Any]]:
        """Each row as a record. Raises InputError if a row does not fit the columns."""
        columns = [str(name) for name in self.columns or ["text"]]
        records = []
        for row in self.data:
            if isinstance(row, dict):
                records.append(row)
                continue
            cells = row if isinstance(row, list) else [row]
            if len(cells) != len(columns):
                raise InputError("Each row of dataframe_split needs one cell for each of its columns.")
            records.append(_record(columns, cells))
        return records


def _params_schema() -> dict[str, Any]:
    """The JSON schema of `params`: the keys of the decoding that a request may set. Their defaults vary by model."""
    known = Decoding.model_json_schema()["properties"]
    properties = {
        name: {key: known[name][key] for key in known[name] if key != "default"} for name in REQUEST_PARAMETERS
    }
    return {"type": ["object", "null"], "properties": properties, "additionalProperties": False}


class PredictBody(JsonObject):
    """The JSON body of `/predict` and `/invocations`: the inputs in one of MLflow's four forms, and `params`."""

    example = _INPUTS_EXAMPLE

    inputs: Rows = Field(default_factory=list)
    instances: Rows = Field(default_factory=list)
    dataframe_records: Rows = Field(default_factory=list)
    dataframe_split: SplitTable = Field(default_factory=lambda: SplitTable(data=[]))
    params: Annotated[Decoding, WithJsonSchema(_params_schema())] = Field(default_factory=Decoding)
    """Only the keys that the request set count."""

    def query(self, predictor: Predictor) -> Query:
        """The sources and the decoding overrides of this body."""
        rows = self.inputs or self.instances or self.dataframe_records or self.dataframe_split.records()
        return Query(_sources(rows, predictor), self._decoding(predictor.manifest))

    def _decoding(self, manifest: Manifest) -> dict[str, Any]:
        """The decoding settings that the request overrides. The model's own stored value is always allowed.

        Raises InputError for one that is outside the server's bounds, or that would end the guard's promise.
        """
        params = self.params.model_dump(exclude_unset=True)
        changed = [name for name in params if params[name] != getattr(manifest.decoding, name)]
        if changed and manifest.promise:
            key = f"params.{changed[0]}"
            cause = "The guard's error rate is promised only for the model's stored settings."
            raise BadField(key, f"{key}: {cause} Leave out {key}.")
        for name, (low, high) in PARAMETER_BOUNDS.items():
            if name in changed and not low <= params[name] <= high:
                raise InputError(f"params.{name} must be from {low} to {high}.")
        return params

    @field_validator("dataframe_records", mode="before")
    @classmethod
    def _unwrap_single_cells(cls, rows: Any) -> Any:
        """The rows, with each list of one cell replaced by that cell."""
        if not isinstance(rows, list):
            return rows
        return [row[0] if isinstance(row, list) and len(row) == 1 else row for row in rows]

    @field_validator("params", mode="before")
    @classmethod
    def _check_parameter_names(cls, params: Any) -> Any:
        """Returns the params if a request may set them all. Null becomes an empty object."""
        if params is None:
            return {}
        if not isinstance(params, dict) or not params.keys() <= REQUEST_PARAMETERS.keys():
            raise ValueError(f"Send an object with only these keys: {', '.join(REQUEST_PARAMETERS)}.")
        return params

    @model_validator(mode="after")
    def _check_one_form(self) -> Self:
        """Returns the body if it has exactly one form of input."""
        if len(self.model_fields_set.intersection(_INPUT_FORMS)) != 1:
            raise ValueError(f"Send exactly one of {', '.join(_INPUT_FORMS)}, such as {self.example}")
        return self


class FeedbackBody(JsonObject):
    """The body of `/feedback`: an answer's id, and the text that the answer should have had."""

    example = '{"id": "…", "target": "The better text."}'

    id: str
    target: str

    @field_validator("target")
    @classmethod
    def _check_target(cls, target: str) -> str:
        """Returns the target if it can be trained on: not blank, and valid Unicode."""
        if not target.strip():
            raise ValueError("The text is blank. Send the better text.")
        if has_broken_unicode(target):
            raise ValueError(_BROKEN_UNICODE)
        return target


def check_content_type(request: Request, *allowed: str) -> str:
    """Returns the request's media type. Raises a 415 Refusal unless that type is allowed and the charset is UTF-8.

    This also stops cross-site requests: a page on another site can post a form to this machine, but not JSON or CSV.
    """
    header = request.headers.get("content-type", "")
    media_type, _, charset = header.lower().replace(" ", "").replace('"', "").partition(";")
    if media_type not in allowed or charset not in ("", "charset=utf-8"):
        raise Refusal(415, f"Set Content-Type to {' or '.join(allowed)}, and send UTF-8.")
    return media_type


def csv_query(body: bytes, predictor: Predictor) -> Query:
    """The query of a CSV body, with one record for each row.

    The first line names the columns, every cell is text, and a blank line is no row.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BODY_BYTES))
    try:
        reader = csv.reader(io.StringIO(body.decode("utf-8-sig"), newline=""), strict=True)
        lines = [(reader.line_num, cells) for cells in reader if cells and not ",".join(cells).isspace()]
    except (csv.Error, UnicodeDecodeError) as error:
        raise InputError(f"The request could not be read as UTF-8 CSV: {error}. Double each quote in a cell.") from None
    if not lines:
        raise InputError("The CSV is empty. Send a header line, and then a line for each text.")

    (_, header), *rows = lines
    if len(header) == 1 and {";", "\t"} & set(header[0].strip()):
        raise InputError("The header has semicolons or tabs between its names. Send CSV with commas, or JSON.")
    for line_number, cells in rows:
        if len(cells) != len(header):
            raise InputError(
                f"Line {line_number} has {len(cells)} cells, and the header has {len(header)}. "
                "Put a text that holds a comma in double quotes."
            )
    return Query(_sources([_record(header, cells) for _, cells in rows], predictor))


def _record(columns: list[str], cells: list[Any]) -> dict[str, Any]:
    """A row's cells by column name. Raises InputError if two columns have the same name."""
    if len(set(columns)) < len(columns):
        raise InputError("Two columns have the same name. Rename one.")
    return dict(zip(columns, cells, strict=True))
