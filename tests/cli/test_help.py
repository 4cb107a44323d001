import re
import shlex
from dataclasses import dataclass

import pytest

from shardtts.cli import storage_flag
from shardtts.cli.arguments import bind, with_flags_of
from shardtts.cli.help_text import describe_command, help_of
from shardtts.cli.main import COMMANDS, COMMANDS_BY_TASK
from shardtts.corpus.layouts.detection import LAYOUTS
from shardtts.fields.builtin import voice
from shardtts.recipes.recipe import recipe_keys
from shardtts.segmenting.recognisers import ENGLISH_CTC
from tests.corpora import ROOT
from tests.in_process import run


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_examples_that_bind_to_its_flags(name):
    examples, printed = help_of(COMMANDS[name]).examples, run(f"{name} --help")
    assert examples
    for example in examples:
        program, command, *arguments = shlex.split(example, comments=True)
        assert (program, command) == ("shardtts", name)
        overrides = bind(COMMANDS[name], arguments).keywords.get("overrides", {})
        assert not overrides or set(overrides) <= set(recipe_keys())
        assert f"\n  {example}\n" in printed


@pytest.mark.parametrize("name", COMMANDS)
def test_every_argument_and_flag_is_explained_in_sentences(name):
    printed = " ".join(run(f"{name} --help").split())
    for parameter in help_of(COMMANDS[name]).parameters:
        assert parameter.explanation.endswith((".", '."')), parameter
        assert parameter.explanation in printed


def test_the_overview_lists_commands_by_task_and_only_names_the_shorthands():
    blocks = run("--help").split("\n\n")
    for task, commands in COMMANDS_BY_TASK.items():
        (block,) = [block for block in blocks if block.startswith(f"{task}:")]
        assert [COMMANDS[line.split()[0]] for line in block.splitlines()[1:] if line[2] != " "] == list(commands)
    shorthands = blocks[-2].partition("\n")[2].split()
    assert [each.__name__ for commands in COMMANDS_BY_TASK.values() for each in commands] + shorthands == list(COMMANDS)


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to run.

    Args:
        device: Where to run,
            such as cuda:0,cuda:1.
        tries: How often to try.
        retry: Try again, which is a different thing from the flag --tries.
    """

    device: str = "auto"
    tries: int = 0
    retry: bool = False


@with_flags_of(Options)
def do(dataset: str, out: str = "page.html", **flags):
    """Do something.

    At
    length.

    Args:
        dataset: A folder.
        out: A file.

    Example:
        shardtts do shards --retry
    """


def test_help_keeps_every_word_and_default_and_starts_no_wrapped_line_with_a_flag(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setattr(storage_flag, "EXPLANATION", "For URLs.")
    assert describe_command(do, "do").splitlines() == [
        "usage: shardtts do DATASET [OUT] [flags]",
        "",
        "Do something.",
        "",
        "At length.",
        "",
        "Examples:",
        "  shardtts do shards --retry",
        "",
        "Arguments:",
        "  DATASET",
        "      A folder.",
        "  OUT (default: page.html)",
        "      A file.",
        "",
        "Flags:",
        "  --device VALUE (default: auto)",
        "      Where to run, such as cuda:0,cuda:1.",
        "  --tries VALUE (default: 0)",
        "      How often to try.",
        "  --retry",
        "      Try again, which is a different thing from the",
        "      flag --tries.",
        "  --storage VALUE",
        "      For URLs.",
    ]


@pytest.mark.parametrize(
    ("command", "flag", "names"),
    [
        ("pack", "--layout", LAYOUTS),
        ("pack", "--recipe", {path.stem for path in ROOT.glob("shardtts/recipes/builtin/*.toml")}),
        ("segment", "--ctc_model", {ENGLISH_CTC}),
        ("segment", "--speaker_model", {voice.DEFAULT_MODEL}),
    ],
)
def test_a_flags_help_names_its_choices_or_its_default_model(command, flag, names):
    (parameter,) = [each for each in help_of(COMMANDS[command]).parameters if each.spelling == f"{flag} VALUE"]
    assert names <= set(re.findall(r"[\w/-]+", parameter.explanation))
