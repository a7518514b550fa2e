"""Tells the shape of a table's records, and turns each into one row of the chosen columns."""

from collections.abc import Iterable, Iterator

from gistline_core.config import DataSettings
from gistline_core.data.readers import annotations, chats, nested
from gistline_core.data.readers.columns import Choice, Columns, ColumnSpec, choose_columns
from gistline_core.data.readers.datafile import DataFile
from gistline_core.data.readers.formats import READERS, extension
from gistline_core.data.readers.llm_logs import pairs
from gistline_core.data.readers.llm_logs.recognition import is_log
from gistline_core.data.readers.llm_logs.shared_prompt import sample_of, shared_prompt
from gistline_core.data.readers.reading_log import ReadingLog
from gistline_core.data.readers.record import Record
from gistline_core.data.readers.replayable import Replayable
from gistline_core.inference.llm_prompt import LlmPrompt
from gistline_core.inference.turns import ASSISTANT, SYSTEM, USER

Shaped = tuple[Choice, Iterator[Record]]


def shape(
    file: DataFile,
    columns: Columns,
    head: list[Record],
    records: Iterator[Record],
    spec: ColumnSpec,
    reading: ReadingLog,
) -> Shaped:
    """The chosen columns, and all records reshaped to fit them. A prompt that they share goes into `reading`."""
    settings = file.settings
    file.is_log = file.is_log or is_log(columns, head, settings, spec)
    if file.is_log:
        targets = [pairs.ANSWER] if spec.has_targets else []
        return Choice([pairs.TEXT], targets), pairs.pair_records(file, records, spec, reading)
    if choice := _columns_of_format(file, spec) or _column_of_plain_text(columns, settings, spec):
        return choice, records

    messages = chats.messages_column(Columns(columns.table, map(chats.with_messages_unpacked, head)))
    if messages and _reads_as_chat(columns, settings, spec):
        targets = settings.targets or [ASSISTANT]
        chat_records = chats.chat_records(map(chats.with_messages_unpacked, records), messages)
        return _chat(chat_records, settings.sources, targets, spec, settings, reading)

    if spec.has_targets and annotations.is_label_studio_export(columns):
        fields = annotations.label_studio_fields(head)
        columns = Columns(columns.table, (annotations.label_studio_record(task, fields) for task in head))
        records = (annotations.label_studio_record(task, fields) for task in records)
        settings = annotations.label_studio_settings(settings, columns, fields)

    named_roles = settings.sources if _are_roles(settings.sources) else []
    if named_roles and not columns.find(USER, nested=True) and columns.find("prompt"):
        settings = settings.model_copy(update={"source": "prompt", "template": None})
    choice = choose_columns(columns, settings, spec, file.warnings)
    if chats.is_prompt_and_completion(columns, choice):
        chat_records = chats.chat_records(records, *choice.sources, *choice.targets)
        return _chat(chat_records, named_roles, [ASSISTANT], spec, settings, reading)

    for column in nested.shared_lists(choice, columns):
        records = nested.item_records(records, column, choice.sources)
    return choice, records


def _chat(
    records: Iterator[Record],
    sources: list[str],
    targets: list[str],
    spec: ColumnSpec,
    settings: DataSettings,
    reading: ReadingLog,
) -> Shaped:
    """The columns for chat records. Where the training data's system turns count, so do those of the other splits."""
    if not sources and reading.inputs and reading.inputs.columns == [SYSTEM, USER]:
        sources = reading.inputs.columns
    if not sources:
        sources, records = chats.source_roles(records)
    if sources == [USER] and not (settings.prompt or reading.files):
        replayable = Replayable(records)
        reading.keep_prompt(_prompt_of_chats(replayable), settings)
        records = iter(replayable)
    return Choice(sources, targets if spec.has_targets else []), records


def _prompt_of_chats(records: Iterable[Record]) -> LlmPrompt:
    """What the user's turns have around their texts, and the system's turn if there is only one."""
    turns = ((record.cells[SYSTEM], record.cells[USER]) for record in records if not record.left_out)
    sample = sample_of(turns)
    systems = {system.strip() for system, _ in sample if system}
    prompt = shared_prompt(user for _, user in sample if user)
    return prompt.model_copy(update={"system": systems.pop()}) if len(systems) == 1 else prompt


def _are_roles(sources: list[str]) -> bool:
    return set(sources) <= {SYSTEM, USER, ASSISTANT}


def _reads_as_chat(columns: Columns, settings: DataSettings, spec: ColumnSpec) -> bool:
    """Whether a table that has messages is read by them, and not by other columns that fit or were named."""
    if "source" not in spec.roles or not _are_roles(settings.sources):
        return False
    # Beside messages, a lone `source` says where they came from.
    return not any(all(map(columns.find, names)) for names in spec.expected(settings) if names != ("source",))


def _columns_of_format(file: DataFile, spec: ColumnSpec) -> Choice | None:
    """The columns that the format itself settles, as line-aligned files do. None where it leaves them open."""
    names = list(file.own_columns)
    if not names or file.settings.template or (spec.has_targets and len(names) == 1):
        return None
    source_count = max(1, len(file.settings.sources))
    return Choice(names[:source_count], names[source_count:] if spec.has_targets else [])


def _column_of_plain_text(columns: Columns, settings: DataSettings, spec: ColumnSpec) -> Choice | None:
    """The column `text` for the one role, whatever name was given: plain lines have none. None for other tables."""
    is_plain_text = extension(columns.table) not in READERS and list(columns.cells) == ["text"]
    if not is_plain_text or len(spec.roles) != 1 or len(settings.sources) > 1:
        return None
    return Choice(["text"], []) if "source" in spec.roles else Choice([], ["text"])
