"""The command that writes a dataset as another program's files."""

import dataclasses
from typing import Any

from shardtts.cli.warning_lines import warnings_as_lines
from shardtts.reading.conditions import Conditions


def export(
    kind: str,
    dataset: str,
    out: str,
    *,
    recipe: str | None = None,
    overrides: dict[str, Any] | None = None,
    version: str | None = None,
    workers: int | None = None,
    conditions: Conditions,
) -> None:
    """Write a dataset as the files that a trainer, an aligner or Hugging Face datasets reads.

    Clips that the trainer would drop are left out and counted. Run it again, and only what has changed is written.

    Args:
        kind: ljspeech, piper, f5, xtts, styletts2, matcha, gpt_sovits, huggingface, mfa or natspeech.
        dataset: A folder or URL.
        out: A folder that is new, empty or an earlier export of that kind.
        recipe: Where a kind takes its sample rate or its text settings from, such as a Piper voice's config. For mfa
            and natspeech, by default the dataset's if it knows words, else natspeech.
        overrides: A recipe key that the kind uses, such as --audio.sample_rate 16000 or --tokens.symbols vocab.txt.
        version: A version's number or a tag. By default the current one.
        workers: Processes to use, by default one per core. 0 works in this process.
    """
    from shardtts.exporting.export import export

    options: dict[str, Any] = {"recipe": recipe, "overrides": overrides, "version": version, "workers": workers}
    with warnings_as_lines():
        export(kind, dataset, out, progress=True, **options, **dataclasses.asdict(conditions))
