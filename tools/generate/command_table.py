"""The commands and their options, as `opscope help --json` gives them."""

import json
import re
import subprocess
from dataclasses import dataclass
from typing import Any

PATH_PLACEHOLDERS = {"FILE", "FOLDER", "DIR", "PATH", "MODEL", "PROFILE"}


@dataclass
class Option:
    name: str
    value: str | None  # a placeholder such as "A:B"; None for a switch
    help: str

    @property
    def choices(self) -> list[str]:
        return self.value.split("|") if self.value and re.fullmatch(r"\w+(\|\w+)+", self.value) else []

    @property
    def takes_path(self) -> bool:
        return self.value in PATH_PLACEHOLDERS


@dataclass
class Command:
    name: str
    operands: str
    help: str
    in_library: bool
    prints_report: bool
    options: list[Option]


@dataclass
class Table:
    version: str
    commands: list[Command]
    output_options: list[Option]
    common_options: list[Option]

    @property
    def report_options(self) -> list[Option]:
        return self.output_options + self.common_options

    def all_options(self, command: Command) -> list[Option]:
        own_names = {option.name for option in command.options}
        shared = self.report_options if command.prints_report else []
        return command.options + [option for option in shared if option.name not in own_names]


def options_from(rows: list[dict[str, Any]]) -> list[Option]:
    return [Option(**row) for row in rows]


def read_table(program: str) -> Table:
    table = json.loads(subprocess.check_output([program, "help", "--json"]))
    commands = [Command(**{**row, "options": options_from(row["options"])}) for row in table["commands"]]
    return Table(
        table["version"], commands, options_from(table["output_options"]), options_from(table["common_options"])
    )
