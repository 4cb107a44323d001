"""Small corpora that hold codes, in the forms in which such corpora are published."""

import io
import json
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import shardtts
from tests.corpora import WORDS, pack

CLASSES, FRAME_RATE, CODEBOOKS = 1024, 25, 8
FLAGS = f"--fields tokens,codes --codes.classes {CLASSES} --codes.frame_rate {FRAME_RATE} --workers 0 --val 0"


def random_codes(count, codebooks=CODEBOOKS, first=0):
    """By id, as (codebooks, frames). The first utterance has as many frames as there are codebooks in most tests."""
    return {
        f"u{number}": np.random.default_rng(number).integers(0, CLASSES, (codebooks, CODEBOOKS + 3 * number))
        for number in range(first, first + count)
    }


def text_of(name):
    return WORDS[int(name[1:]) % len(WORDS)]


def rows_with(codes, arrange=lambda array: array):
    return [{"id": name, "text": text_of(name), "codes": arrange(array).tolist()} for name, array in codes.items()]


def write_parquet(path, rows, **options):
    pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=4, **options)
    return path


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def write_tar(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w") as tar:
        for name, content in members.items():
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            info = tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return path


def keys(column="codes", shape=f"{CODEBOOKS},frames", **others):
    settings = {"column": column, "shape": shape, "classes": CLASSES, "frame_rate": FRAME_RATE, **others}
    return {f"codes.{key}": value for key, value in settings.items()}


def pack_codes(corpus, out, overrides=None, *, fields=("tokens", "codes"), **options):
    return pack(corpus, out, fields=fields, overrides=overrides or keys(), **options)


def as_lists(codes):
    return {name: array.tolist() for name, array in codes.items()}


def stored_codes(dataset):
    data = shardtts.Dataset(dataset, fields=["codes"])
    return {item["id"]: item["codes"].tolist() for item in (data[row] for row in range(len(data)))}
