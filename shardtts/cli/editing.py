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
    """Correct transcripts, speakers, languages and labels, and remove utterances or bring them back.

    It is all or nothing, and needs no corpus. What is made from a changed value is made again, and no shard is written.

    Args:
        dataset: A folder or URL.
        changes: A CSV, JSONL or Parquet file with id, and any of text, speaker, language and remove. Other columns are
            labels. An empty cell changes nothing.
        clear: Labels to take from the utterances that CHANGES lists without a value for them.
        rename_speakers: Such as ana=Ana, or a=Ana,b=Ana to make one speaker of two.
        encoding: The file's, if it is not UTF-8 and has no byte order mark.
        recipe: The one that names your code or models, for the fields that are made with them.
        overrides: Any key of that recipe.
        dry_run: Show what would change, and change nothing.
    """
    from shardtts.building.commands.edit import edit

    if changes is None and (clear or not rename_speakers):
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

    No tar is written. They stay out through update, pack and --append, and edit or restore brings them back.

    Args:
        dataset: A folder or URL.
        keep: Keep those that meet the conditions, and take out all the others.
        purge: Erase them from every file and every version, for consent and takedowns. It cannot be undone, so on a
            terminal it asks first. If it is killed, run it again.
        dry_run: Say what would go, and change nothing.
    """
    from shardtts.maintenance.remove import choose, purge_chosen, remove_chosen
    from shardtts.storage import open_store

    choice, store, options = choose(conditions, None, keep), open_store(dataset), RunOptions(progress=True)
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
    """Take in what was added, changed or lost in the sources that a dataset was packed from.

    It uses the remembered recipe and flags, keeps the edits, and writes only what is new. It is safe to kill.

    Args:
        dataset: A folder or URL.
        corpus: Where each source is now, if any has moved. Flags that describe a corpus go over the remembered ones.
        recipe: The one that names your code, if some fields are made with it.
        overrides: Any key of that recipe.
        dry_run: Do the work in a temporary folder, say what would change, and change nothing.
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
            raise UsageError(f"--rename_speakers gives {old!r} two new names")
    return new_names
