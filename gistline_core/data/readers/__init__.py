"""From the user's paths to rows: finding the files, reading each format, choosing the columns."""

from gistline_core.data.readers.columns import ColumnSpec
from gistline_core.data.readers.discovery import find_splits, find_tables
from gistline_core.data.readers.extraction import Row, has_values, read_rows
from gistline_core.data.readers.origin import Origin
from gistline_core.data.readers.paths import is_folder, is_local, is_remote, shown
from gistline_core.data.readers.reading_log import ReadingLog
from gistline_core.data.readers.tables import Table
