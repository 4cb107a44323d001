"""The command line without the cost of a new process, and what a dataset holds as plain values."""

import contextlib
import io
import shlex
import sys
from typing import NamedTuple
from unittest import mock

import shardtts
from shardtts.cli.main import main
from shardtts.fields.base import FIELDS


class Ran(NamedTuple):
    status: int
    output: str  # Both streams.


def attempt(command):
    """As in a process of its own, the fields that a recipe imports are forgotten afterwards."""
    output = io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["shardtts", *shlex.split(command)]),
        mock.patch.object(sys, "path", [*sys.path]),
        mock.patch.dict(FIELDS),
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(output),
    ):
        try:
            main()
        except SystemExit as end:
            return Ran(end.code, output.getvalue())
        finally:
            for module in ("pinned_fields", "own_fields"):
                sys.modules.pop(module, None)


def run(*commands):
    """What the last one printed. All must succeed."""
    for command in commands:
        status, output = attempt(command)
        assert status == 0, f"{command}\n{output}"
    return output


def advised(output, name):
    """The command of this name that ends a line of `output`, less the program."""
    (line,) = [line for line in output.splitlines() if f": shardtts {name} " in line]
    return line.partition(": shardtts ")[2]


def values_of(dataset, version=None):
    """Every field of every utterance, by id."""
    data = shardtts.Dataset(dataset, version=version)
    return {
        item["id"]: {name: value.tolist() if hasattr(value, "tolist") else value for name, value in item.items()}
        for item in (data[row] for row in range(len(data)))
    }
