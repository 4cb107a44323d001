"""Chooses the command, runs it, and turns a user's mistake into one line and an exit status."""

import functools
import inspect
import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from shardtts.cli import (
    building,
    editing,
    exporting,
    history,
    inspecting,
    layers,
    mending,
    packing,
    reviewing,
    scoring,
    segmenting,
    table,
    transcripts,
)
from shardtts.cli.arguments import bind, describe
from shardtts.errors import Error, UsageError, unknown_name
from shardtts.storage.remote import interrupted
from shardtts.terminal import printable, printable_output
from shardtts.version import __version__

_TOOL_FIELDS = (
    "audio",
    "tokens",
    "mel",
    "linear",
    "mulaw",
    "quantized",
    "prior",
    "f0",
    "energy",
    "words",
    "ph2word",
    "phones",
    "durations",
    "ssl",
    "codes",
    "dvector",
    "heard",
    "word_times",
)

COMMANDS: dict[str, Callable[..., None]] = {
    "segment": segmenting.segment,
    "pack": packing.pack,
    "info": inspecting.info,
    "show": inspecting.show,
    "score": scoring.score,
    "report": inspecting.report,
    "review": reviewing.review,
    "table": table.table,
    "edit": editing.edit,
    "remove": editing.remove,
    "update": editing.update,
    "verify": mending.verify,
    "mend": mending.mend,
    "log": history.log,
    "restore": history.restore,
    "tag": history.tag,
    "recipe": inspecting.recipe,
    "export": exporting.export,
    "copy": building.copy,
    "merge": layers.merge,
    "drop": layers.drop,
    "clean": history.clean,
    "demo": building.demo,
    "extract_latents": layers.extract_latents,
    "extract_cer": transcripts.extract_cer,
    "extract_field": packing.extract,
    **{f"extract_{field}": functools.partial(packing.extract, field) for field in _TOOL_FIELDS},
}


def main(command: str | None = None) -> NoReturn:
    """Run `command`, or the one that the first argument names."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # Any transcript prints in any locale.
    try:
        with printable_output(), _ending_retries_at_ctrl_c():
            _dispatch([command, *sys.argv[1:]] if command else sys.argv[1:])
        sys.stdout.flush()
    except Error as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except KeyboardInterrupt:
        print("interrupted; finished work is kept", file=sys.stderr)
        sys.exit(130)
    except BrokenPipeError:  # As with `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    sys.exit(0)


@contextmanager
def _ending_retries_at_ctrl_c() -> Iterator[None]:
    def interrupt(*signal_and_frame: object) -> NoReturn:
        interrupted.set()
        raise KeyboardInterrupt

    is_ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler  # A job in the background ignores it.
    if not is_ours or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _dispatch(arguments: Sequence[str]) -> None:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(_overview())
    elif arguments[0] == "--version":
        print(f"shardtts {__version__}")
    elif (name := arguments[0].replace("-", "_")) not in COMMANDS:
        raise unknown_name("command", arguments[0], COMMANDS)
    elif {"-h", "--help"} & set(arguments):
        print(describe(COMMANDS[name], f"shardtts {name}"))
    else:
        bind(COMMANDS[name], arguments[1:])()


def _overview() -> str:
    lines = ["usage: shardtts COMMAND [arguments]", ""]
    for name, command in COMMANDS.items():
        if isinstance(command, functools.partial):
            summary = f"The same as extract_field {command.args[0]}."
        else:
            summary = str(inspect.getdoc(command)).partition("\n")[0]
        lines.append(f"  {name:<20}{summary}")
    return "\n".join([*lines, "", "`shardtts COMMAND --help` explains one."])
