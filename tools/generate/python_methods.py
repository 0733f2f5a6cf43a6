"""The Python package's `Reports` class: a typed and documented method for each of the library's commands."""

import keyword
import re
from collections.abc import Iterator

from command_table import Command, Option, Table

HEAD = '''\
"""A method for each report. The build writes this from the library's command table."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Literal

from ._options import Path, Span, Value
from ._report import Report


class Reports(ABC):
    @abstractmethod
    def run(
        self, command: str | None = None, /, *operands: Path | Reports, output: Path | None = None, **options: Value
    ) -> Report:
        """Runs a report by its name."""'''

# It never ends, so it cannot return a report.
LEFT_OUT = {"follow"}
# What these name is the very thing asked, so they need no keyword.
POSITIONAL = {"query"}
OUTPUT = Option("output", "FILE", "Also write the result to FILE, as JSON, CSV or Markdown if its name says so")


def parameter_name(option: Option) -> str:
    name = option.name.replace("-", "_")
    return f"{name}_" if keyword.iskeyword(name) else name


def annotation(option: Option) -> str:
    placeholder = option.value or ""
    if option.choices:
        return f"Literal[{', '.join(map(repr, option.choices))}]"
    if option.takes_path:
        return "Path"
    if placeholder in {"N", "I", "PIXELS"}:
        return "int"
    if placeholder in {"TEXT", "NAME", "FEATURE", "SQL"}:
        return "str"
    if placeholder == "A:B":
        return "Span"
    if "=" in placeholder:
        return "str | Sequence[str] | Mapping[str, Value]"
    return "str | float | Sequence[str | int]"


def parameter(option: Option) -> str:
    declaration = f"{annotation(option)} | None = None" if option.value else "bool = False"
    return f"{parameter_name(option)}: {declaration}"


def takes_more_operands(command: Command) -> bool:
    """True for "WEIGHTS [NAME...]", but not for "MODEL -o FILE"."""
    return len(re.sub(r" -.*", "", command.operands).split()) > 1


def method(command: Command, options: list[Option]) -> Iterator[str]:
    positional = [parameter(option) for option in options if option.name in POSITIONAL]
    keywords = [parameter(option) for option in options if option.name not in POSITIONAL]
    operands = ["*operands"] if takes_more_operands(command) and not positional else []
    yield ""
    yield f"    def {command.name}("
    for line in ["self", *positional, "*operands: Path | Reports" if operands else "*", *keywords]:
        yield f"        {line},"
    yield "    ) -> Report:"
    yield f'        r"""{command.help}.'
    yield ""
    yield "        Args:"
    if operands:
        yield f"            operands: Those of `{command.operands}` that were not loaded."
    for option in options:
        yield f"            {parameter_name(option)}: {option.help}."
    yield '        """'
    passed = [f"{parameter_name(option)}={parameter_name(option)}" for option in options]
    yield "        return self.run("
    for argument in [repr(command.name), *operands, *passed]:
        yield f"            {argument},"
    yield "        )"


def module(table: Table) -> Iterator[str]:
    yield HEAD
    for command in table.commands:
        if command.in_library:
            options = [*command.options, *table.common_options, OUTPUT]
            yield from method(command, [option for option in options if option.name not in LEFT_OUT])
