import shutil

import numpy as np
import pytest
import torch
import webdataset

import shardtts
from tests.corpora import ALL_FIELDS, all_ids, flip_byte, pack, read_rows, tar_paths


def test_an_utterance_has_its_names_and_arrays(corpus, packed):
    item, row = shardtts.Dataset(packed)["u004"], read_rows(corpus / "metadata.jsonl")[4]
    frames, samples, tokens = len(item["audio"]) // 256, len(item["audio"]), 2 * len(row["text"]) + 1
    assert {name: (value.dtype.name, value.shape) if name in ALL_FIELDS else value for name, value in item.items()} == {
        "id": "u004",
        "text": row["text"],
        "speaker": "bo",
        "speaker_id": 1,
        "language": "und",
        "language_id": 0,
        "num_samples": samples,
        "labels": {},
        "audio": ("float32", (samples,)),
        "tokens": ("int32", (tokens,)),
        "mel": ("float32", (80, frames)),
        "linear": ("float32", (513, frames)),
        "mulaw": ("int16", (samples,)),
        "quantized": ("int16", (samples,)),
        "prior": ("float32", (frames, tokens)),
    }
    assert all(item[name].flags.writeable for name in ALL_FIELDS)


def test_ids_positions_and_iteration_agree(packed):
    data = shardtts.Dataset(packed, "train", fields=["mel"])
    assert [item["id"] for item in data] == data.ids == [data[position]["id"] for position in range(len(data))]
    np.testing.assert_equal(data[-1], data[data.ids[-1]])
    assert "audio" not in data[0]


@pytest.mark.parametrize(
    "part", [np.s_[:2], np.s_[-3:], np.s_[::-7], np.s_[5:5], np.s_[50:999], np.s_[np.int64(1) : 3]]
)
def test_a_slice_is_a_list_of_utterances(packed, part):
    data = shardtts.Dataset(packed, "train", fields=["mel"])
    assert isinstance(data[part], list)
    np.testing.assert_equal(data[part], list(data)[part])


@pytest.mark.parametrize("key", [1.5, None, [0, 1], np.arange(2), slice("u000", "u002"), slice(0, 2, 0)])
def test_a_key_of_another_kind_is_told_what_to_be(packed, key):
    with pytest.raises(shardtts.UsageError, match=r"must be .*position"):
        shardtts.Dataset(packed)[key]


def test_an_id_of_another_split_is_not_there(packed):
    train, held_out = shardtts.Dataset(packed, "train"), shardtts.Dataset(packed, "val").ids[0]
    assert (train.ids[0] in train, held_out in train, "nobody" in train) == (True, False, False)
    with pytest.raises(KeyError, match=held_out) as caught:
        train[held_out]
    assert isinstance(caught.value, shardtts.Error)


def test_fields_that_were_not_packed_are_derived_or_explained(corpus, packed, tmp_path):
    pack(corpus, tmp_path, fields=["audio"])
    derived = shardtts.Dataset(tmp_path, fields=["linear"])["u000"]["linear"]
    assert np.array_equal(derived, shardtts.Dataset(packed)["u000"]["linear"])
    for field, message in {"mel": "has no mel", "prior": "no tokens to derive it from", "mell": "did you mean"}.items():
        with pytest.raises(shardtts.UsageError, match=message):
            shardtts.Dataset(tmp_path, fields=[field])


def test_damage_is_an_error_that_names_shard_and_id(packed, tmp_path):
    out = shutil.copytree(packed, tmp_path / "out")
    flip_byte(tar_paths(out)[0], 4000)
    with pytest.raises(shardtts.DamageError, match=f"{tar_paths(out)[0]}.*mel of '{shardtts.Dataset(out).ids[0]}'"):
        list(shardtts.Dataset(out))


def test_every_public_name_exists():
    assert all(getattr(shardtts, name).__name__ == name for name in shardtts.__all__)


def test_it_is_a_map_style_dataset_for_a_stock_dataloader(packed):
    data = shardtts.Dataset(packed, "train", ["mel"])
    batches = list(torch.utils.data.DataLoader(data, 8, shuffle=True, num_workers=2, collate_fn=data.collate()))
    assert all_ids(batches) == sorted(data.ids)
    assert np.array_equal(batches[0]["mel"][0, :, : batches[0]["mel_lengths"][0]], data[batches[0]["id"][0]]["mel"])


def test_it_hands_back_a_stock_pipeline_with_layers_joined(packed, tmp_path):
    out = shutil.copytree(packed, tmp_path / "out")
    shardtts.add_field("prior", out, workers=0)
    data = shardtts.Dataset(out, "train", ["prior", "mel"])
    pipeline = data.to_webdataset(shardshuffle=True).shuffle(10).decode().to_tuple("meta.mp", "prior.npy")
    assert isinstance(pipeline, webdataset.DataPipeline)
    seen = list(webdataset.WebLoader(pipeline, batch_size=None, num_workers=2))
    assert sorted(meta["id"] for meta, _ in seen) == sorted(data.ids)
    assert all(np.array_equal(prior, data[meta["id"]]["prior"]) for meta, prior in seen)
