"""A dataset becomes a page and a list of suspect ids."""

import filecmp
import itertools
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from shardtts.corpus.id_lists import id_line
from shardtts.epoch.plan import pieces
from shardtts.errors import require
from shardtts.format.members import TEXT, Array
from shardtts.progress import format_bytes
from shardtts.reading.packed import Packed
from shardtts.report import figures
from shardtts.report.checks import Finding, run_checks, suspect_rows
from shardtts.report.clips import SECONDS_SHOWN, read_clips
from shardtts.report.columns import Columns
from shardtts.report.losses import find_losses
from shardtts.report.rendering import render
from shardtts.report.sampling import Sample, read_fields, take_sample
from shardtts.storage import Location
from shardtts.storage.files import is_url
from shardtts.storage.local import explain_os_errors
from shardtts.terminal import counted

CLIPS_PER_CHECK = 6


def write_report(
    dataset: Location,
    page_name: str,
    sample_size: int,
    max_seconds: float,
    *,
    progress: bool,
    version: str | None = None,
) -> list[str]:
    """Write the page, and the list of suspects beside it. Returns what to tell the user."""
    require(sample_size >= 0, "sample", sample_size, "0 or more")
    require(0 < max_seconds <= 1e6, "max_seconds", max_seconds, "above 0, and at most 1e6")
    require(page_name.endswith(".html") and not is_url(page_name), "out", page_name, "a local .html file")
    packed, out = Packed(dataset, version=version), Path(page_name)
    list_path = out.with_suffix(".suspects.txt")
    with explain_os_errors("write", out):  # Before the work, which may be long.
        out.parent.mkdir(parents=True, exist_ok=True)

    columns, losses = Columns(packed), find_losses(packed)
    sample = take_sample(columns, sample_size, progress=progress)
    findings = run_checks(columns, sample)
    suspects = suspect_rows(findings)
    page = render(
        losses=losses,
        **_about_the_dataset(columns, sample, max_seconds),
        **_about_the_suspects(columns, findings, suspects, list_path),
    ).encode()
    with explain_os_errors("write", out):
        out.write_bytes(page)
    with explain_os_errors("write", list_path):
        # With the excluded ids, or packing again with the new list would bring back what the last one left out.
        kept = _write_list(list_path, itertools.chain(_ids(packed, suspects), losses.excluded_ids))

    lines = [_outcome(finding) for finding in findings]
    for name in losses.missing_files:
        lines.append(f"{packed.store.url(name)} is missing, so its ids and symbols are not known")
    lines.append(f"wrote {out} ({format_bytes(len(page))})")
    excluded = f", and the {len(losses.excluded_ids):,} that pack excluded" if losses.excluded_ids else ""
    lines.append(f"wrote {list_path}: the ids of {counted(len(suspects), 'suspect')}{excluded}")
    if kept:
        lines.append(f"the list that was there differs, and is now {kept}")
    return lines


def _about_the_dataset(columns: Columns, sample: Sample, max_seconds: float) -> dict[str, Any]:
    """The template's variables for the contents, the scores, the symbols and the padding."""
    packed = columns.packed
    split = next(name for name in columns.split_names if packed.manifest.splits[name].utterances)
    return {
        "url": packed.store.url(),
        "manifest": packed.manifest,
        "sampled": len(sample.rows),
        "breakdowns": figures.breakdowns(columns),
        "histograms": figures.histograms(columns),
        "score_charts": figures.score_charts(columns, sample),
        "is_scored": not sample.scores,
        "example_score": columns.name_in_filters("snr_db"),
        "coverages": [figures.coverage(packed, name, counts) for name, counts in sample.symbol_counts.items()],
        "split": split,
        "max_seconds": max_seconds,
        "paddings": [figures.padding_at(packed, split, max_seconds * factor) for factor in (0.5, 1, 2)],
    }


def _about_the_suspects(columns: Columns, findings: list[Finding], suspects: Array, list_path: Path) -> dict[str, Any]:
    """The template's variables for the checks, and for the worst clips of each."""
    shown = np.unique(np.concatenate([finding.rows[:CLIPS_PER_CHECK] for finding in findings]))
    return {
        "findings": findings,
        "clips": read_clips(columns.packed, shown),
        "twins": _twins(columns, findings),
        "clips_per_check": CLIPS_PER_CHECK,
        "seconds_shown": SECONDS_SHOWN,
        "num_suspects": len(suspects),
        "suspect_seconds": float(columns.seconds[suspects].sum(dtype=np.float64)),
        "list_for_python": repr(str(list_path)),
        "list_for_shell": shlex.quote(str(list_path)),
    }


def _write_list(path: Path, ids: Iterable[str]) -> Path | None:
    """Write the ids. A different list that was there may hold hours of listening, so it moves to the returned path."""
    fresh, kept = path.with_suffix(".new"), None
    with open(fresh, "w", encoding="utf-8") as file:
        file.writelines(map(id_line, ids))
    if path.is_file() and not filecmp.cmp(path, fresh, shallow=False):
        numbered = (path.with_suffix(f".{number}.txt") for number in itertools.count(1))
        kept = path.rename(next(name for name in numbered if not name.exists()))
    fresh.replace(path)
    return kept


def _twins(columns: Columns, findings: list[Finding]) -> dict[int, dict[str, str]]:
    """The id, split and text of each clip that a shown one repeats."""
    repeated = (finding.twins[:CLIPS_PER_CHECK] for finding in findings if finding.twins is not None)
    rows = np.unique(np.concatenate([np.zeros(0, np.int64), *repeated]))
    found = zip(rows.tolist(), read_fields(columns.packed, rows, [TEXT]), columns.splits_of(rows), strict=True)
    return {row: item | {"split": columns.split_names[split]} for row, item, split in found}


def _ids(packed: Packed, rows: Array) -> Iterator[str]:
    for piece in pieces(len(rows)):
        yield from packed.ids(rows[piece])


def _outcome(finding: Finding) -> str:
    if not finding.examined:
        return f"  {finding.title:<24}not checked. {finding.rule}"
    scope = "a sample of " if finding.is_sampled else ""
    remark = "; too common to list" if finding.is_trait else ""
    return f"  {finding.title:<24}{len(finding.rows):,} of {scope}{finding.examined:,}{remark}"
