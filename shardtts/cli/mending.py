"""The commands that find damage and mend it."""

from typing import Any

from shardtts.building.options import RunOptions
from shardtts.cli.arguments import flags_for, with_flags_of
from shardtts.corpus.source import Corpus, CorpusSource
from shardtts.errors import DamageError, require
from shardtts.terminal import counted


def verify(dataset: str, *, version: str | None = None) -> None:
    """Check every checksum and count, and say how to mend what is damaged.

    Args:
        dataset: The folder or URL of a packed dataset.
        version: The version to check, as its number or a tag. By default the current one.

    Example:
        shardtts verify shards
    """
    from shardtts.format.versions import UNFINISHED_PURGE, has_unfinished_purge
    from shardtts.maintenance.advice import how_to_mend
    from shardtts.maintenance.verify import find_damage
    from shardtts.progress import format_bytes
    from shardtts.reading.packed import Packed
    from shardtts.terminal import printable

    packed = Packed(dataset, version=version)
    if has_unfinished_purge(packed.store):
        print(f"warning: {UNFINISHED_PURGE}", flush=True)
    damaged, count = set(), 0
    for fault in find_damage(packed, progress=True):
        print(printable(fault.text), flush=True)
        damaged.add(fault.name)
        count += 1
    if damaged:
        places = counted(count, "place")
        raise DamageError(f"{packed.store.url()} is damaged in {places}. {how_to_mend(packed, damaged, version)}")
    sizes = packed.manifest.file_sizes()
    utterances = counted(packed.manifest.utterances, "utterance")
    print(f"whole: {utterances} in {len(sizes):,} files, {format_bytes(sum(sizes.values()))}")


@with_flags_of(Corpus)
@with_flags_of(RunOptions, only=["workers", "device"])
def mend(
    dataset: str,
    *,
    corpus: list[str] | None = None,
    recipe: str | None = None,
    overrides: dict[str, Any] | None = None,
    version: str | None = None,
    code_columns: bool = False,
    **flags: Any,
) -> None:
    """Make a dataset's damaged or lost files again.

    It checks every file first, as verify does. A lost shard is made from the audio files that it was packed from.

    Args:
        dataset: The folder or URL of a packed dataset.
        corpus: The corpus, or several with commas between them. It is needed only if verify asks for it, or if the
            audio has moved.
        recipe: The recipe that names your own code. It is needed only if a lost tar holds a field that is made with it.
        overrides: Sets any key of the recipe, such as --codes.model FOLDER for a model that has moved.
        version: The version to mend, as its number or a tag. By default the current one.
        code_columns: Instead of mending, add the lengths that a loader's token budget needs, for codes that an earlier
            release stored without them. No tar changes.

    Example:
        shardtts mend shards
        shardtts mend shards --corpus moved/speech
    """
    from shardtts.building.plan.recipes.matching import Given
    from shardtts.maintenance.code_columns import add_code_columns
    from shardtts.maintenance.mend import mend_dataset

    options = RunOptions(**flags_for(RunOptions, flags), progress=True)
    if code_columns:
        require(version is None, "version", version, "left out with --code_columns, which makes a new version")
        add_code_columns(dataset, options)
        return
    corpora = [Corpus(path, **flags_for(Corpus, flags)) for path in corpus or ()]
    # Corpora that were packed together have their names before their ids, and those that were appended have not.
    sources: list[CorpusSource] = [*corpora, corpora] if len(corpora) > 1 else [*corpora]
    mend_dataset(dataset, sources, Given(recipe, overrides), version, options)
