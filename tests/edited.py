"""A small dataset that has been edited in every way, and what a stock reader finds in tars."""

import json
import shutil

import numpy as np
import webdataset

import shardtts
from shardtts.building.options import RunOptions
from shardtts.building.steps.patches import hide_rows
from shardtts.building.transaction import transact
from shardtts.reading.packed import Packed
from shardtts.storage import open_store
from tests.corpora import make_corpus, pack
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
    path.write_text("".join(json.dumps(change) + "\n" for change in changes))
    run(f"edit {dataset} {path} --recipe {built}/own.toml --workers 0")


def supersede(built, dataset, utterance_id):
    """As for a recording that was replaced: its row is gone, and a later shard has the id again."""

    def hide(build):
        hide_rows(build, build.packed.rows_of([utterance_id]), is_gone=True)

    transact(open_store(dataset), hide, "hide", RunOptions(workers=0))
    if built is not None:
        run(f"pack {built}/corpus {dataset} --append --val 0 --recipe {built}/own.toml --workers 0")


def copy_of(dataset, name):
    return shutil.copytree(dataset, dataset.with_name(name))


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
