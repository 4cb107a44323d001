"""The commands that change a packed dataset's utterances without packing it again."""

from typing import Any

from shardtts.building.options import RunOptions
from shardtts.cli.arguments import with_flags_of
from shardtts.errors import UsageError, require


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


def _new_names(pairs: list[str]) -> dict[str, str]:
    new_names: dict[str, str] = {}
    for pair in pairs:
        require(pair.count("=") == 1, "a part of --rename_speakers", pair, "OLD=NEW")
        old, new = (name.strip() for name in pair.split("="))
        if new_names.setdefault(old, new) != new:
            raise UsageError(f"--rename_speakers gives {old!r} two new names")
    return new_names
