"""Changing a large dataset, beside packing it again and beside Lhotse: python -m benchmarks.editing [--rows 1000000]"""

import csv
import json
import tempfile
from pathlib import Path

import fire

from benchmarks.measure import Measurement, run_function, run_module
from benchmarks.scale import APPENDED_ROWS, TINY_RATE, TINY_SECONDS, TINY_SHARDS, write_listing, write_noise

_CORRECTIONS = 100
_MENDED = "A transcript that was corrected."


def write_changes(path: Path, column: str, values: dict[str, object]) -> Path:
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([("id", column), *values.items()])
    return path


def write_supervisions(listing: Path, path: Path) -> None:
    with open(listing) as lines, open(path, "w") as file:
        for row in map(json.loads, lines):
            segment = {"recording_id": "noise", "start": row["offset"], "duration": TINY_SECONDS, "channel": 0}
            print(json.dumps({name: row[name] for name in ("id", "text", "speaker")} | segment), file=file)


def edit_with_lhotse(supervisions: str, changes: str) -> None:
    """Its manifest is streamed into a new one. That makes no tokens, keeps no version and checks no id."""
    import lhotse

    with open(changes, newline="") as file:
        (_, column), *rows = csv.reader(file)
    values = dict(rows)
    with lhotse.SupervisionSet.open_writer(Path(supervisions).with_name("edited.jsonl")) as writer:
        for segment in lhotse.load_manifest_lazy(supervisions):
            if segment.id in values:
                setattr(segment, column, values[segment.id] if column == "text" else float(values[segment.id]))
            writer.write(segment)


def measure_all(folder: Path, rows: int) -> None:
    write_noise(folder, rows)
    listing, out, supervisions = (
        write_listing(folder / "listing.jsonl", range(rows)),
        folder / "out",
        folder / "s.jsonl",
    )
    write_supervisions(listing, supervisions)
    with open(listing) as lines:
        ids = [json.loads(line)["id"] for line in lines]
    spread = ids[:: rows // _CORRECTIONS]
    texts = write_changes(folder / "texts.csv", "text", dict.fromkeys(spread, _MENDED))
    labels = write_changes(folder / "labels.csv", "snr", {name: n % 4001 / 100 for n, name in enumerate(ids)})
    (folder / "one.txt").write_text(ids[1])

    def show(label: str, *arguments: object) -> None:
        before = _bytes_in(out)
        run = run_module("shardtts", *arguments)
        print(f"{_line(label, run)} {(_bytes_in(out) - before) / 1e6:9.2f} MB more on disk", flush=True)

    pack = [
        "pack",
        listing,
        out,
        TINY_SHARDS,
        "--recipe=f5",
        "--fields=audio,tokens",
        f"--audio.sample_rate={TINY_RATE}",
    ]
    pack += ["--stft.n_fft=256", "--stft.window_samples=256"]
    show("pack", *pack)
    show(f"edit: {len(spread)} transcripts", "edit", out, texts)
    print(_line("  Lhotse", run_function(edit_with_lhotse, supervisions, texts)))
    show("edit: a label for every row", "edit", out, labels)
    print(_line("  Lhotse", run_function(edit_with_lhotse, supervisions, labels)))
    show("remove --where", "remove", out, "--where=snr<0.01")
    show("table, as CSV", "table", out, folder / "rows.csv")
    write_listing(listing, range(rows + APPENDED_ROWS))
    show(f"update: {APPENDED_ROWS:,} new rows", "update", out)
    show("remove --purge: one utterance", "remove", out, f"--ids={folder / 'one.txt'}", "--purge")
    show("pack again", *pack)


def _line(label: str, run: Measurement) -> str:
    return f"  {label:<32} {run.seconds:7.1f} s {run.main_megabytes:5.0f} MB"


def _bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def main(rows: int = 1_000_000) -> None:
    print(f"{rows:,} utterances with audio and tokens: time, the command's peak memory, and what it stores")
    with tempfile.TemporaryDirectory() as name:
        measure_all(Path(name), rows)


if __name__ == "__main__":
    fire.Fire(main)
