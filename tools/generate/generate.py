"""Writes everything that is made from the command table: generate.py OPSCOPE FOLDER."""

import sys
from pathlib import Path

import completions
import manual
import python_methods
from command_table import read_table

WRITERS = {
    "opscope.1": manual.page,
    "opscope.bash": completions.bash,
    "_opscope": completions.zsh,
    "opscope.fish": completions.fish,
    "_reports.py": python_methods.module,
}


def main(program: str, folder: str) -> None:
    table = read_table(program)
    Path(folder).mkdir(exist_ok=True)
    for name, write in WRITERS.items():
        Path(folder, name).write_text("".join(f"{line}\n" for line in write(table)), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
