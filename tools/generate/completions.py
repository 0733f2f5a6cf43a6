"""Completion of commands, options and their choices, for bash, zsh and fish."""

import re
import shlex
from collections.abc import Iterator

from command_table import Option, Table

# Where this offers nothing, bash falls back on file names. It splits --by=layer into three words.
BASH_HEAD = """\
_opscope() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} command='' options offered=''
  [ "$COMP_CWORD" -eq 1 ] || command=${COMP_WORDS[1]}
  [ "$before" != = ] || before=${COMP_WORDS[COMP_CWORD - 2]}
  [ "$word" != = ] || word=''"""

BASH_TAIL = """\
  [[ $word != -* ]] || offered=$options
  mapfile -t COMPREPLY < <(compgen -W "$offered" -- "$word")
  if [ "$COMP_CWORD" -eq 1 ] && [[ $word != -* ]] && [ ${#COMPREPLY[@]} -gt 0 ]; then
    mapfile -t -O ${#COMPREPLY[@]} COMPREPLY < <(compgen -f -- "$word")
  fi
}
complete -o default -F _opscope opscope"""

HELP = Option("help", None, "Show the options")
VERSION = Option("version", None, "Show the version")


def flags(options: list[Option]) -> str:
    return " ".join(f"--{option.name}" for option in options)


def bash(table: Table) -> Iterator[str]:
    yield BASH_HEAD
    yield "  case $command in"
    for command in table.commands:
        yield f"    {command.name}) options='{flags([*table.all_options(command), HELP])}' ;;"
    yield f"    *) options='{flags([*table.report_options, HELP, VERSION])}' ;;"
    yield "  esac"
    yield '  case "$command $before" in'
    for command in table.commands:
        for option in table.all_options(command):
            if option.choices:
                yield f"    '{command.name} --{option.name}') offered='{' '.join(option.choices)}' ;;"
    yield f"    ' '*) offered='{' '.join(command.name for command in table.commands)}' ;;"
    yield "  esac"
    yield BASH_TAIL


def zsh_text(text: str) -> str:
    return re.sub(r"([\\\[\]:])", r"\\\1", text)


def zsh_option(option: Option) -> str:
    if not option.value:
        return f"--{option.name}[{zsh_text(option.help)}]"
    action = "_files" if option.takes_path else " "
    if option.choices:
        action = f"({' '.join(option.choices)})"
    return f"*--{option.name}=[{zsh_text(option.help)}]:{zsh_text(option.value)}:{action}"


def zsh_arguments(options: list[Option]) -> str:
    return shlex.join(["_arguments", *map(zsh_option, options), "*:path:_files"])


def zsh(table: Table) -> Iterator[str]:
    yield "#compdef opscope"
    yield "if (( CURRENT == 2 )); then"
    yield f"  local -a described=({shlex.join(f'{command.name}:{command.help}' for command in table.commands)})"
    yield "  _describe command described"
    yield "fi"
    yield "case $(( CURRENT > 2 ))$words[2] in"
    for command in table.commands:
        yield f"  1{command.name}) {zsh_arguments([*table.all_options(command), HELP])} ;;"
    yield f"  *) {zsh_arguments([*table.report_options, HELP, VERSION])} ;;"
    yield "esac"


def fish_option(condition: str, option: Option) -> str:
    words = ["complete", "-c", "opscope", "-n", condition, "-l", option.name, "-d", option.help]
    if option.value:
        words.append("-r" if option.takes_path else "-x")
    if option.choices:
        words += ["-a", " ".join(option.choices)]
    return shlex.join(words)


def fish(table: Table) -> Iterator[str]:
    names = " ".join(command.name for command in table.commands)
    for option in [*table.report_options, HELP, VERSION]:
        yield fish_option(f"not __fish_seen_subcommand_from {names}", option)
    for command in table.commands:
        words = ["complete", "-c", "opscope", "-n", "__fish_use_subcommand", "-a", command.name, "-d", command.help]
        yield shlex.join(words)
        for option in [*table.all_options(command), HELP]:
            yield fish_option(f"__fish_seen_subcommand_from {command.name}", option)
