"""A small dataset that has been edited in every way, and what a stock reader finds in tars."""

import json
import shutil
from pathlib import Path

import numpy as np
import webdataset

import shardtts
from shardtts.reading.packed import Packed
from tests.corpora import make_corpus, pack, read_rows, write_rows, write_wav
from tests.in_process import run, values_of

SHARDED = {"fields": ["audio", "tokens", "mel", "prior"], "shard_hours": 4 / 3600, "val": 2}
CHANGES = [
    {"id": "u001", "text": "Mended.", "snr": 31.5},
    {"id": "u002", "speaker": "dee", "mood": "calm"},
    {"id": "u003", "remove": True},
    {"id": "u004", "language": "zu"},
    {"id": "u005", "text": "Wet § day."},
]
OWN_FIELD = """
import numpy as np
import shardtts

@shardtts.register_field("letters")
class Letters(shardtts.Field):
    def compute(self, text):
        return np.array([len(text)], np.int32)
"""


def edit(dataset, changes=(), **options):
    return shardtts.edit(dataset, changes, workers=0, **options)


def make_unedited(folder):
    """corpus/, own.toml for the field `letters`, and out/ with 12 utterances in a few shards."""
    pack(make_corpus(folder / "corpus", 12), folder / "out", **SHARDED)
    (folder / "own_fields.py").write_text(OWN_FIELD)
    (folder / "own.toml").write_text('base = "coqui_vits"\nimports = ["own_fields"]\n')
    return folder


def add_letters(built, dataset):
    run(f"extract_field letters {dataset} --recipe {built}/own.toml --workers 0")


def edit_with_letters(built, dataset, changes):
    """With the code of `letters` at hand."""
    path = dataset.with_name("changes.jsonl")
    write_rows(path, changes)
    run(f"edit {dataset} {path} --recipe {built}/own.toml --workers 0")


def pack_own_copy(built, folder, **options):
    """A dataset whose corpus, in `folder` too, can be changed."""
    pack(shutil.copytree(built / "corpus", folder / "corpus"), folder / "own", **(SHARDED | options))
    return folder / "own"


def update(built, dataset, *, new_audio=(), texts=None, unlisted=()):
    """For a dataset of `pack_own_copy`. A row whose audio changes is gone, and a later shard has its id again."""
    corpus = dataset.with_name("corpus")
    for utterance_id in new_audio:
        write_wav(corpus / f"wavs/{utterance_id}.wav", 1.234, seed=[99, *utterance_id.encode()])
    rows = {Path(row["audio"]).stem: row for row in read_rows(corpus / "metadata.jsonl")}
    for utterance_id, text in (texts or {}).items():
        rows[utterance_id]["text"] = text
    write_rows(corpus / "metadata.jsonl", [row for name, row in rows.items() if name not in unlisted])
    run(f"update {dataset} --recipe {built}/own.toml --workers 0")


def shard_of(dataset, utterance_id):
    packed = Packed(dataset)
    return int(packed.shards_of(packed.rows_of([utterance_id]))[0])


def as_stock_reader_sees(tars):
    found = {}
    for sample in webdataset.WebDataset([str(tar) for tar in tars], shardshuffle=False).decode():
        meta = sample["meta.mp"]
        assert meta["id"] not in found
        described = [sample["txt"], meta["speaker"], meta["language"], json.loads(meta["labels"])]
        found[meta["id"]] = [*described, np.asarray(sample["tokens.npy"]).tolist()]
    return found


def as_readers_see(dataset):
    """In the form of `as_stock_reader_sees`."""
    keys = ("text", "speaker", "language", "labels", "tokens")
    return {name: [item[key] for key in keys] for name, item in values_of(dataset).items()}
