"""Tars and Parquet files that hold a corpus."""

import io
import json
import tarfile

import pytest
import soundfile

from tests.corpora import RATE, voice

CLIP_SECONDS = 0.4


def write_tar(path, members):
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "w") as tar:
        for name, content in members:
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return path


def write_parquet(path, rows, **options):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    path.parent.mkdir(exist_ok=True)
    parquet.write_table(pyarrow.Table.from_pylist(rows), path, **options)
    return path


def write_archive(path, numbers, *, group_rows=10, seed=0, text="Line {}."):
    """A tar or a Parquet file, by its suffix, with a clip for each number."""
    clips = []
    for number in numbers:
        soundfile.write(wav := io.BytesIO(), voice(CLIP_SECONDS, [seed, number]), RATE, format="WAV")
        clips.append(({"id": f"u{number:03d}", "text": text.format(number), "speaker": path.stem}, wav.getvalue()))
    if path.suffix == ".parquet":
        rows = [row | {"audio": {"bytes": wav, "path": "audio.wav"}} for row, wav in clips]
        return write_parquet(path, rows, row_group_size=group_rows, compression="none")
    members = [{f"key{row['id']}.json": row, f"key{row['id']}.wav": wav} for row, wav in clips]
    return write_tar(path, [member for pair in members for member in pair.items()])
