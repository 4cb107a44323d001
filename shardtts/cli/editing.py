"""The commands that change a packed dataset's utterances without packing it again."""

import sys
import time
from collections.abc import Sequence
from typing import Any

from shardtts.building.options import BuildResult, RunOptions
from shardtts.cli.arguments import flags_for, with_flags_of
from shardtts.cli.results import report_work
from shardtts.cli.warning_lines import warnings_as_lines
from shardtts.corpus.source import Corpus
from shardtts.errors import Error, UsageError, require
from shardtts.reading.conditions import Conditions


@with_flags_of(RunOptions, only=["workers", "device"])
def edit(
    dataset: str,
    changes: str | None = None,
    *,
    clear: list[str] | None = None,
    rename_speakers: list[str] | None = None,
    encoding: str | None = None,
    recipe: str | None = None,
    overrides: dict[str, Any] | None = None,
    dry_run: bool = False,
    **run_options: Any,
) -> None:
    """Correct transcripts, speakers, languages and labels.

    It can also remove utterances, and bring them back. Either all the changes are made or none is. It needs no corpus
    and writes no shard. Fields that are made from a changed value, such as tokens, are made again.

    Args:
        dataset: The folder or URL of a packed dataset.
        changes: A CSV, JSONL or Parquet file with the column id, and any of text, speaker, language and remove. Other
            columns are labels. An empty cell changes nothing. The command table writes such a file.
        clear: The labels for which an empty cell in CHANGES deletes the utterance's value, such as mood,snr.
        rename_speakers: Old and new names, such as ana=Ana. Use a=Ana,b=Ana to make one speaker of two.
        encoding: The encoding of CHANGES, such as cp1252, if it is not UTF-8 and has no byte order mark.
        recipe: The recipe that names your own code or models, if some fields are made with them.
        overrides: Sets any key of that recipe, such as --heard.model FOLDER for a model that has moved.
        dry_run: Only show what would change.

    Example:
        shardtts edit shards changes.csv
        shardtts edit shards --rename_speakers p225=Mia,p226=Mia
    """
    from shardtts.building.commands.edit import edit

    only_renames = rename_speakers and not clear
    if changes is None and not only_renames:
        raise UsageError("missing argument: changes; see --help")
    edit(
        dataset,
        () if changes is None else changes,
        clear=clear or (),
        rename_speakers=_new_names(rename_speakers or []),
        encoding=encoding,
        recipe=recipe,
        overrides=overrides,
        dry_run=dry_run,
        **run_options,
        progress=True,
    )


def remove(
    dataset: str, *, keep: bool = False, purge: bool = False, dry_run: bool = False, conditions: Conditions
) -> None:
    """Take out the utterances that meet all of the conditions.

    No tar is written. They stay out when you update, pack again or append, and edit or restore brings them back.

    Args:
        dataset: The folder or URL of a packed dataset.
        keep: Keep those that meet the conditions instead, and take out all the others.
        purge: Erase them from every file and every version, as when a speaker withdraws consent. It cannot be undone,
            so on a terminal it asks first. If it is killed, run it again.
        dry_run: Only say what would be taken out.

    Example:
        shardtts remove shards --ids report.suspects.txt
        shardtts remove shards --where "snr_db<15" --speakers ana --dry_run
    """
    from shardtts.maintenance.remove import choose, purge_chosen, remove_chosen
    from shardtts.storage import open_store

    choice = choose(conditions, None, keep)
    store = open_store(dataset)
    options = RunOptions(progress=True)
    with warnings_as_lines():
        if purge:
            purge_chosen(store, choice, options, dry_run=dry_run, confirm=_confirm_purge)
        else:
            remove_chosen(store, choice, options, dry_run=dry_run)


def _confirm_purge() -> None:
    if sys.stdin.isatty():
        print("Erase them from every version, tagged ones too? It cannot be undone. [y/N]", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise Error("nothing was purged")


@with_flags_of(Corpus)
@with_flags_of(RunOptions, without=["progress"])
def update(
    dataset: str,
    corpus: Sequence[str] = (),
    *,
    recipe: str | None = None,
    overrides: dict[str, Any] | None = None,
    dry_run: bool = False,
    **flags: Any,
) -> None:
    """Bring a dataset up to date with the corpus that it was packed from.

    It takes in what was added, changed or deleted there, with the recipe and flags that the dataset remembers. It keeps
    your edits, and writes only what is new. It is safe to kill.

    Args:
        dataset: The folder or URL of a packed dataset.
        corpus: Where each of the dataset's corpora is now, if one has moved. Give it too if you give corpus flags, such
            as --speaker. Those replace the flags that the dataset remembers.
        recipe: The recipe that names your own code, if some fields are made with it.
        overrides: Sets any key of that recipe, such as --heard.model FOLDER for a model that has moved.
        dry_run: Only say what would change. The work is done in a temporary folder.

    Example:
        shardtts update shards
        shardtts update shards moved/speech --dry_run
    """
    from shardtts.building.commands.update import update

    started, described = time.monotonic(), flags_for(Corpus, flags)
    allow_commands = described.pop("allow_commands", False)
    if described and not corpus:
        raise UsageError(f"--{min(described)} describes a corpus; give CORPUS too")
    result = update(
        dataset,
        [Corpus(path, **described) for path in corpus],
        recipe=recipe,
        overrides=overrides,
        allow_commands=allow_commands,
        dry_run=dry_run,
        **flags_for(RunOptions, flags),
        progress=True,
    )
    report_work(result, started)
    if result.version is not None:
        _report_rejects(result, dataset)


def _report_rejects(result: BuildResult, dataset: str) -> None:
    from shardtts.format import names
    from shardtts.storage import open_store

    for kind, count in result.rejected.items():
        print(f"rejected {count:,} x {kind} (see {open_store(dataset).url(names.REJECTED)})")


def _new_names(pairs: list[str]) -> dict[str, str]:
    new_names: dict[str, str] = {}
    for pair in pairs:
        require(pair.count("=") == 1, "a part of --rename_speakers", pair, "OLD=NEW")
        old, new = (name.strip() for name in pair.split("="))
        if new_names.setdefault(old, new) != new:
            raise UsageError(f"--rename_speakers gives {old!r} two new names, {new_names[old]!r} and {new!r}; keep one")
    return new_names
