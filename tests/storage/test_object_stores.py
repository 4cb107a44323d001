"""Packing, tools, copying and loading on real S3 servers."""

import shutil

import fsspec
import numpy as np
import pytest
import webdataset

import shardtts
from shardtts.maintenance.copy import copy_dataset
from shardtts.maintenance.plain import export_plain
from shardtts.storage import open_store
from tests.corpora import (
    ALL_FIELDS,
    ROOT,
    cli,
    content_of,
    digest,
    flip_byte,
    manifest,
    pack,
    pack_lengths,
    python,
    snapshot,
    tar_paths,
)

OPTIONS = {"max_seconds": 10, "fields": ["audio", "mel", "tokens"], "collate": "crop"}
AS_PACKED = {"fields": ALL_FIELDS, "val": 6, "shard_hours": 20 / 3600}

WORKERS_SCRIPT = f"""
import multiprocessing, sys
import shardtts
from tests.corpora import digest

if __name__ == "__main__":
    multiprocessing.set_start_method(sys.argv[2])
    loader = shardtts.Loader(sys.argv[1], num_workers=int(sys.argv[3]), **{OPTIONS})
    print(len(loader), digest(loader))
"""


def contents(folder):
    """Less the history, as a copy has its own."""
    files = {path.relative_to(folder): content for path, (content, _) in snapshot(folder).items()}
    return content_of(folder), {path: content for path, content in files.items() if path.suffix != ".json"}


def test_pack_tools_and_every_reader_work_on_s3(corpus, packed, s3_url, own_node):
    pack(corpus, s3_url, **AS_PACKED, workers=2)
    assert digest(shardtts.Loader(s3_url, **OPTIONS)) == digest(shardtts.Loader(packed, **OPTIONS))
    assert pack(corpus, s3_url, **AS_PACKED).computed == {}
    assert shardtts.add_field("prior", s3_url, workers=0).computed == {"prior": 60}
    assert pack(corpus, s3_url, **AS_PACKED, overrides={"mel.bands": 40}).computed == {"mel": 60}
    assert np.array_equal(shardtts.Dataset(s3_url)["u001"]["prior"], shardtts.Dataset(packed)["u001"]["prior"])
    assert "deleted 13 files" in cli("clean", s3_url, "--delete").stderr
    assert cli("verify", s3_url).returncode == 0
    assert not list(own_node.glob(".shardtts-scratch-*"))
    with pytest.raises(shardtts.StorageError, match="holds other files"):
        pack(corpus, "s3://bucket")


@pytest.mark.parametrize(
    ("method", "workers", "hash_seed"), [("fork", 4, "1"), ("spawn", 1, "2"), ("forkserver", 2, "3")]
)
def test_workers_of_any_kind_finish_and_change_no_batch(
    packed, s3_url, tmp_path, monkeypatch, method, workers, hash_seed
):
    copy_dataset(packed, s3_url)
    (tmp_path / "script.py").write_text(WORKERS_SCRIPT)
    monkeypatch.setenv("PYTHONHASHSEED", hash_seed)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    result = python(tmp_path / "script.py", s3_url, method, workers)
    local = shardtts.Loader(packed, **OPTIONS)
    assert result.stdout == f"{len(local)} {digest(local)}\n", result.stderr


def test_a_copy_there_and_back_is_identical(packed, s3_url, tmp_path):
    original = shutil.copytree(packed, tmp_path / "original")
    shardtts.add_field("prior", original, workers=0)
    assert cli("copy", original, s3_url).returncode == 0
    copy_dataset(s3_url, tmp_path / "back")
    assert contents(tmp_path / "back") == contents(original)


def test_a_large_file_is_written_in_parts(s3_url, tmp_path):
    content = np.random.default_rng(0).bytes(17 << 20)
    (tmp_path / "file").write_bytes(content)
    open_store(s3_url).publish(tmp_path / "file", "file")
    assert open_store(s3_url).read("file") == content


def test_any_fsspec_file_system_serves(corpus, packed, own_node):
    try:
        pack(corpus, "memory://datasets/one", **AS_PACKED)
        assert digest(shardtts.Loader("memory://datasets/one", **OPTIONS)) == digest(shardtts.Loader(packed, **OPTIONS))
    finally:
        fsspec.filesystem("memory").store.clear()


def test_a_missing_back_end_names_its_extra():
    result = python("-c", "import sys; sys.modules['gcsfs'] = None; import shardtts; shardtts.Dataset('gs://bucket/x')")
    assert "StorageError" in result.stderr
    assert "pip install 'shardtts[gcs]'" in result.stderr


def test_a_copy_stops_at_damage_and_goes_on_when_it_is_mended(packed, tmp_path):
    source, target = shutil.copytree(packed, tmp_path / "source"), tmp_path / "target"
    last = tar_paths(source)[-1]
    flip_byte(last, 9000)
    with pytest.raises(shardtts.DamageError, match=f"{last}.*fails its checksum"):
        copy_dataset(source, target)
    assert not (target / "manifest.json").exists()
    assert not (target / last.name).exists()
    flip_byte(last, 9000)
    assert copy_dataset(source, target).notices[0].endswith(f"; {len(tar_paths(source)) - 1} were there already")
    assert contents(target) == contents(packed)


def test_a_copy_does_not_replace_another_dataset(packed, tmp_path):
    other = pack_lengths(tmp_path, [1], prefix="other")
    before = snapshot(other)
    with pytest.raises(shardtts.StorageError, match="holds another dataset"):
        copy_dataset(packed, other)
    assert snapshot(other) == before


def test_a_plain_export_fits_a_brace_pattern(packed, tmp_path):
    count = sum(shard["split"] == "train" for shard in manifest(packed)["shards"])
    pattern = f"{tmp_path}/train-{{000000..{count - 1:06d}}}.tar"
    assert pattern in cli("copy", packed, tmp_path, "--plain").stdout.splitlines()
    ids = [sample["meta.mp"]["id"] for sample in webdataset.WebDataset(pattern, shardshuffle=False).decode()]
    assert sorted(ids) == sorted(shardtts.Dataset(packed, "train").ids)
    assert export_plain(packed, tmp_path)[0].startswith("copied 0 tars")
    flip_byte(tmp_path / "train-000001.tar", 9000)
    with pytest.raises(shardtts.StorageError, match=r"train-000001\.tar is not from an export of this dataset"):
        export_plain(packed, tmp_path)


def test_a_file_that_another_process_writes_after_a_listing_is_found(s3_url):
    store = open_store(s3_url)
    store.create("first", b"1")
    assert list(store.entries()) == ["first"]
    python("-c", f"from shardtts.storage import open_store; open_store({s3_url!r}).create('second', b'2')")
    assert store.read("second") == b"2"
