"""Takes a report out of the library."""

from __future__ import annotations

import json
import os
import shutil
import sys
import warnings
from ctypes import byref
from types import FrameType
from typing import Any

from ._errors import ReportWarning
from ._library import ColumnInfo, Form, Handle, Style, c, call, encode, texts_at, written_by
from ._options import Path
from ._report import Finding, Report, Row, Table

FORMS_BY_SUFFIX = {".json": Form.JSON, ".csv": Form.CSV, ".md": Form.MARKDOWN}
# What the report says about a document may be nothing.
EMPTY: dict[str, Any] = {"summary": {}, "tables": {}, "findings": []}


def columns_by_table(report: Handle) -> dict[str, dict[str, str]]:
    tables: dict[str, dict[str, str]] = {}
    column, index = ColumnInfo(), 0
    while c.osc_report_column_at(report, index, byref(column)):
        tables.setdefault(column.table.decode(), {})[column.key.decode(errors="replace")] = column.type.decode()
        index += 1
    return tables


def restore_non_finite(rows: list[Row], columns: dict[str, str]) -> None:
    """JSON spells NaN and the infinities as text."""
    for key in [key for key, kind in columns.items() if kind in ("real", "number")]:
        for row in rows:
            if isinstance(row.get(key), str):
                row[key] = float(row[key])


def warn_caller(text: str) -> None:
    """Puts the warning on the nearest line outside this package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(text, ReportWarning, stacklevel=level)


def save(source: Handle | None, report: Handle, output: Path) -> None:
    style = Style(FORMS_BY_SUFFIX.get(os.path.splitext(output)[1].lower(), Form.TEXT))
    call(c.osc_write_file, source, report, byref(style), encode(os.path.expanduser(output)))


def take_report(source: Handle | None, report: Handle, output: Path | None) -> Report:
    is_document = c.osc_report_is_document(report)
    call(c.osc_report_keep_rows, report)
    if output is not None:
        save(source, report, output)
    document = written_by(c.osc_write, report, byref(Style())) if is_document and output is None else None

    def shown_as(form: Form) -> bytes:
        style = Style(form, shutil.get_terminal_size((0, 0)).columns, about_document=is_document)
        return written_by(c.osc_write, report, byref(style))

    data = json.loads(shown_as(Form.JSON) or "null") or EMPTY
    columns = columns_by_table(report)
    for name, rows in [("summary", [data["summary"]]), *data["tables"].items()]:
        restore_non_finite(rows, columns.get(name, {}))
    notes = [text.decode(errors="replace") for text in texts_at(c.osc_report_warning_at, report)]
    for note in notes:
        warn_caller(note)
    return Report(
        summary=dict(data["summary"]),
        tables={name: Table(name, columns[name], rows) for name, rows in data["tables"].items()},
        findings=[Finding(**finding) for finding in data["findings"]],
        warnings=notes,
        shows_problem=c.osc_report_shows_problem(report),
        text=shown_as(Form.TEXT).decode(errors="replace"),
        html=shown_as(Form.HTML).decode(errors="replace"),
        markdown=shown_as(Form.MARKDOWN).decode(errors="replace"),
        document=document,
    )
