"""Every command, with its arguments and flags, from the same text as its --help."""

import inspect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from manual.explanations import docstring_of, require_explained
from manual.markdown import bullets, code, code_block, codes, entry, heading, link, paragraph, paragraphs, prose, table
from manual.spelling import default_of
from shardtts.building.options import RunOptions
from shardtts.cli.arguments import STORAGE, CommandFunction, command_parameters, flag_origins, function_of
from shardtts.cli.extracting import SHORTHANDS
from shardtts.cli.help_text import CommandHelp, ParameterHelp, help_of
from shardtts.cli.main import COMMANDS, COMMANDS_BY_TASK
from shardtts.corpus.source import Corpus
from shardtts.reading.conditions import Conditions


class _SharedFlags(NamedTuple):
    """Flags that many commands take, and that the page explains once."""

    title: str
    introduction: str


_SHARED_BY_ORIGIN: dict[type | None, _SharedFlags] = {
    Conditions: _SharedFlags(
        "Conditions",
        "They choose the utterances that meet all of them. [Editing](../editing.md#conditions) has examples.",
    ),
    Corpus: _SharedFlags(
        "Corpus flags",
        "They say what cannot be told from a corpus's files. [Corpora](../corpora.md) describes the layouts.",
    ),
    RunOptions: _SharedFlags("Run flags", "They say where and how the work runs. None of them changes a stored value."),
}
_STORAGE_FLAG = _SharedFlags(
    "Storage flag",
    "Its options are the parameters of [`StorageOptions`](python.md#storageoptions). [Storage](../storage.md#options) "
    "has examples.",
)
_SHORTHANDS_TITLE = "Shorthands for single fields"


def blocks() -> Iterator[str]:
    for name, command in COMMANDS.items():
        _require_documented(name, command)

    yield heading(1, "Commands")
    yield paragraph(
        "Run a command as `shardtts COMMAND`. `shardtts COMMAND --help` prints its section of this page, and "
        "`shardtts --version` names the release. An argument in square brackets may be left out, and one with dots may "
        "be given several times. `--TABLE.KEY` stands for any [recipe key](recipe_keys.md), such as `--mel.bands`."
    )
    yield table(["Command", "What it does"], _overview_rows())
    for task, commands in COMMANDS_BY_TASK.items():
        yield heading(2, task)
        for command in commands:
            yield from _command_blocks(command)
    yield from _shorthand_blocks()
    yield from _shared_flag_blocks()


def _require_documented(name: str, command: CommandFunction) -> None:
    title, origins = f"the command {name}", flag_origins(command)
    docstring_of(command, title)
    function = function_of(command)
    own = [each for each in command_parameters(function) if each not in origins and each != STORAGE]
    require_explained(title, own, docstring_of(function, title).args, "Args")
    for origin in origins.values():
        explanations = docstring_of(origin, origin.__name__).args
        require_explained(origin.__name__, inspect.signature(origin).parameters, explanations, "Args")


def _overview_rows() -> Iterator[list[str]]:
    for commands in COMMANDS_BY_TASK.values():
        for command in commands:
            yield [link(code(command.__name__), command.__name__), prose(help_of(command).paragraphs[0])]
    yield [link("`extract_mel` and others", _SHORTHANDS_TITLE), "Short for `extract_field` with one field."]


def _command_blocks(command: CommandFunction) -> Iterator[str]:
    documented = help_of(command)
    yield heading(3, code(command.__name__))
    yield code_block("text", [f"shardtts {command.__name__} {documented.usage}"])
    yield from paragraphs(documented.paragraphs)
    own, shared = _own_and_shared(command, documented)
    references = [
        f"{link(group.title, group.title)}: {codes(flag.spelling.split()[0] for flag in flags)}"
        for group, flags in shared.items()
    ]
    yield bullets([*_entries(own), *references])
    yield "For example:"
    yield code_block("sh", documented.examples)


def _own_and_shared(
    command: CommandFunction, documented: CommandHelp
) -> tuple[list[ParameterHelp], dict[_SharedFlags, list[ParameterHelp]]]:
    origins = flag_origins(command)
    own, shared = [], defaultdict(list)
    for name, parameter in zip(command_parameters(command), documented.parameters, strict=True):
        group = _STORAGE_FLAG if name == STORAGE else _SHARED_BY_ORIGIN.get(origins.get(name))
        if group is None:
            own.append(parameter)
        else:
            shared[group].append(parameter)
    return own, shared


def _entries(parameters: Iterable[ParameterHelp]) -> Iterator[str]:
    for parameter in parameters:
        flag = parameter.spelling.split()[0]
        details = [] if parameter.default is None else [default_of(flag, parameter.default)]
        yield entry(parameter.spelling, details, parameter.explanation)


def _shorthand_blocks() -> Iterator[str]:
    yield heading(2, _SHORTHANDS_TITLE)
    yield paragraph(
        "Each of these is [`extract_field`](#extract_field) with its `FIELD` filled in, and takes the other arguments "
        "and flags of that command."
    )
    documented = {name: help_of(command) for name, command in SHORTHANDS.items()}
    yield bullets(
        f"{entry(name, [], each.paragraphs[0])} For example: {codes(each.examples)}"
        for name, each in documented.items()
    )


def _shared_flag_blocks() -> Iterator[str]:
    flags_by_group: dict[_SharedFlags, list[ParameterHelp]] = defaultdict(list)
    for command in COMMANDS.values():
        _, shared = _own_and_shared(command, help_of(command))
        for group, flags in shared.items():
            flags_by_group[group] += flags

    yield heading(2, "Flags that commands share")
    yield "Each command above lists which of these it takes."
    for group in (*_SHARED_BY_ORIGIN.values(), _STORAGE_FLAG):
        yield heading(3, group.title)
        yield paragraph(group.introduction)
        yield bullets(_entries(dict.fromkeys(flags_by_group[group])))
