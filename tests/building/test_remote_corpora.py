"""Tars and Parquet behind a URL: who reads how much of them, and that no catalog of theirs outlives its truth."""

import contextlib
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import shardtts
from shardtts.audio.io import fetch
from shardtts.building.plan import catalogs
from shardtts.building.plan.shards import earlier
from shardtts.building.plan.shards.assign import val_draw
from shardtts.building.worker import spans
from shardtts.format.hashing import hash_text
from shardtts.format.members import encode_audio
from shardtts.storage import LocalStore, claims
from shardtts.storage.files import StoredFile
from shardtts.storage.process import this_machine
from tests.archives import CLIP_SECONDS, write_archive, write_tar
from tests.corpora import RATE, flip_byte, manifest, pack, snapshot, tar_bytes, voice
from tests.in_process import run
from tests.servers import FaultyServer

FILES, SHARDS = 4, 4
both_kinds = pytest.mark.parametrize("suffix", ["tar", "parquet"])


class Far:
    """A corpus of four files on a server."""

    def __init__(self, server, suffix, clips_in_file, **options):
        self.server, self.folder, self.suffix, self.clips_in_file = server, server.folder, suffix, clips_in_file
        self.url = f"{server.endpoint}/bucket/{{0..{FILES - 1}}}.{suffix}?token=secret"
        for number in range(FILES):
            self.write(number, **options)

    def write(self, number, **options):
        clips = range(number * self.clips_in_file, (number + 1) * self.clips_in_file)
        write_archive(self.folder / f"{number}.{self.suffix}", clips, **options)

    def pack(self, out, corpus=None, **options):
        shard_hours = FILES * self.clips_in_file * CLIP_SECONDS / SHARDS / 3600
        settings = {"fields": ["audio"], "shard_hours": shard_hours, "overrides": {"limits.min_seconds": 0.1}}
        return pack(corpus or self.url, out, **settings | options)

    def served(self):
        """The requests for the corpus's files since the last call, and how many passes over them they make."""
        requests = [request for request in self.server.requests if request.name.endswith(self.suffix)]
        self.server.requests.clear()
        total = sum(path.stat().st_size for path in self.folder.iterdir())
        return requests, sum(request.size for request in requests) / total

    def assert_was_only_asked_for_stamps(self):
        assert [request.size for request in self.served()[0]] == [1] * FILES


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.setattr(catalogs, "_POLL_SECONDS", 0.02)
    with FaultyServer(tmp_path / "corpus") as server:
        yield lambda suffix, clips_in_file=3, **options: Far(server, suffix, clips_in_file, **options)


@pytest.fixture
def most_spooled(monkeypatch):
    """Gives the most bytes that a spool has held."""
    sizes = [0]

    def watched(origins, spool):
        with contextlib.suppress(FileNotFoundError):  # Another thread may be deleting.
            sizes.append(sum(file.stat().st_size for file in Path(spool).glob("*/*-*")))
        fetch.release(origins, spool)

    monkeypatch.setattr(spans, "release", watched)
    return lambda: max(sizes)


def catalogs_in(out):
    return sorted((out / "catalogs").glob("*.catalog"))


def kept_text(out):
    return b"".join(zlib.decompress(path.read_bytes()) for path in catalogs_in(out))


@pytest.mark.parametrize(("suffix", "least_passes"), [("tar", 2), ("parquet", 1)])
def test_parts_that_start_together_list_each_file_once_and_read_their_shares(serve, tmp_path, suffix, least_passes):
    far, out = serve(suffix, 130), tmp_path / "out"
    with ThreadPoolExecutor(SHARDS) as threads:
        list(threads.map(lambda part: far.pack(out, part=f"{part}/{SHARDS}"), range(SHARDS)))
    requests, passes = far.served()
    assert 0.9 * least_passes < passes < least_passes + 0.2
    assert len(requests) < (100 if suffix == "tar" else 200)  # For 520 clips.

    assert far.pack(out).computed == {}
    far.assert_was_only_asked_for_stamps()
    assert len(manifest(out)["shards"]) >= SHARDS
    far.pack(tmp_path / "near", far.folder)
    assert tar_bytes(out) == tar_bytes(tmp_path / "near")


@both_kinds
def test_a_rerun_an_append_and_update_read_no_audio(serve, tmp_path, suffix):
    far, out = serve(suffix), tmp_path / "out"
    far.pack(out, val=2)
    before, _ = snapshot(out), far.served()
    for again in (
        lambda: far.pack(out, val=2),
        lambda: far.pack(out, append=True),
        lambda: shardtts.update(out, workers=0),
    ):
        assert again().computed == {}
        far.assert_was_only_asked_for_stamps()
    assert snapshot(out) == before
    assert not any(b"secret" in content for content, _ in before.values())
    assert b"Line 7." in kept_text(out)
    assert b"secret" not in kept_text(out)


@both_kinds
def test_a_file_that_is_changed_added_or_removed_is_noticed(serve, tmp_path, suffix):
    far, out = serve(suffix), tmp_path / "out"
    far.pack(out)
    far.write(1, seed=1)  # Its size stays the same, and so does a Parquet file's footer.
    far.write(2, text="Lane {}.")
    far.served()
    shardtts.update(out, workers=0)
    assert {request.name for request in far.served()[0] if request.size > 1} == {f"1.{suffix}", f"2.{suffix}"}
    data = shardtts.Dataset(out)
    assert np.array_equal(data["u004"]["audio"] * 32768, voice(CLIP_SECONDS, [1, 4]))
    assert (data["u005"]["text"], data["u006"]["text"]) == ("Line 5.", "Lane 6.")
    assert len(catalogs_in(out)) == FILES

    far.write(FILES)
    far.pack(out, far.url.replace("0..3", "1..4"))
    assert sorted(shardtts.Dataset(out).ids) == [f"u{number:03d}" for number in range(3, 15)]
    (far.folder / f"2.{suffix}").unlink()
    with pytest.raises(shardtts.Error, match=rf"2\.{suffix}: not found"):
        shardtts.update(out, workers=0)


@both_kinds
def test_a_file_that_changes_after_it_is_listed_stops_the_run(serve, tmp_path, suffix):
    far, mean_seconds = serve(suffix), catalogs.KeptCatalogs.mean_seconds

    def changing(*arguments):
        seconds = mean_seconds(*arguments)
        far.write(1, seed=1, text="Another line {}.")
        fetch._metadata_of.cache_clear()
        return seconds

    with (
        mock.patch.object(catalogs.KeptCatalogs, "mean_seconds", changing),
        pytest.raises(shardtts.Error, match="is not what it was when it was listed"),
    ):
        far.pack(tmp_path / "out")
    far.pack(tmp_path / "out")
    assert shardtts.Dataset(tmp_path / "out")["u004"]["text"] == "Another line 4."


def test_nothing_is_kept_of_a_server_that_would_hide_a_change(serve, tmp_path):
    far = serve("tar")
    far.server.has_tags = False
    assert any("gives no ETag or Last-Modified" in notice for notice in far.pack(tmp_path / "out").notices)
    far.write(0, text="Lane {}.")
    far.pack(tmp_path / "out")
    assert shardtts.Dataset(tmp_path / "out")["u000"]["text"] == "Lane 0."


@pytest.mark.parametrize("holder", [f"{this_machine()}-999999999", "0123abcd-1"])
def test_the_file_that_a_killed_part_was_listing_is_taken_over(serve, tmp_path, monkeypatch, holder):
    far, out = serve("tar"), tmp_path / "out"
    far.pack(out, part="0/2")
    catalog = catalogs_in(out)[0]
    catalog.rename(claim := catalog.with_suffix(".catalog.claim")).write_text(f"{holder} token")
    monkeypatch.setattr(claims, "_ABANDONED_SECONDS", 1000 if holder.startswith(this_machine()) else 0.1)
    far.pack(out, part="1/2")
    assert (catalog.exists(), claim.exists()) == (True, False)


def test_a_claim_holds_for_as_long_as_its_holder_works(tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "_RENEW_SECONDS", 0.01)
    monkeypatch.setattr(claims, "_ABANDONED_SECONDS", 0.001)
    may_renew, has_renewed = threading.Semaphore(0), threading.Semaphore(0)

    def replace(name, token):
        may_renew.acquire()
        (tmp_path / name).write_bytes(token)
        has_renewed.release()

    holder, other = (claims.Claims(LocalStore(tmp_path), replace) for _ in range(2))
    with holder.attempt("a") as is_held:
        for _ in range(3):
            with other.attempt("a") as is_taken:
                assert (is_held, is_taken) == (True, False)
            may_renew.release()
            has_renewed.acquire()
        may_renew.release(1000)


def test_a_damaged_catalog_is_made_again_and_is_no_part_of_the_dataset(serve, tmp_path):
    far, out = serve("tar"), tmp_path / "out"
    far.pack(out)
    before = {path: path.read_bytes() for path in (out / "catalogs").iterdir()}
    for path in before:
        flip_byte(path, 2)
    run(f"verify {out}", f"copy {out} {tmp_path / 'copy'}")
    assert not (tmp_path / "copy/catalogs").exists()
    assert far.pack(out).computed == {}
    assert {path: path.read_bytes() for path in (out / "catalogs").iterdir()} == before


def test_clean_deletes_the_catalogs_of_corpora_that_no_version_remembers(serve, tmp_path):
    far, out = serve("tar"), tmp_path / "out"
    far.pack(out)
    run(f"clean {out} --delete")
    assert len(catalogs_in(out)) == FILES
    far.pack(out, far.folder)
    run(f"clean {out} --delete")
    assert catalogs_in(out) == []


def test_no_catalog_is_written_among_other_files(serve, tmp_path):
    far = serve("tar")
    with pytest.raises(shardtts.Error, match="holds other files"):
        far.pack(far.folder)
    assert len(list(far.folder.iterdir())) == FILES


@both_kinds
def test_a_purged_transcript_leaves_the_catalogs_and_does_not_come_back(serve, tmp_path, suffix):
    far, out = serve(suffix), tmp_path / "out"
    far.pack(out, shardtts.Corpus(far.url, name="far"))
    (tmp_path / "ids").write_text("far/u004\n")
    run(f"remove {out} --ids {tmp_path / 'ids'} --purge")
    assert list((out / "catalogs").iterdir()) == []
    shardtts.update(out, workers=0)
    assert b"Line 7." in kept_text(out)
    assert b"Line 4." not in kept_text(out)
    far.served()
    assert shardtts.update(out, workers=0).computed == {}
    assert far.served()[1] < 0.05
    assert len(shardtts.Dataset(out)) == 11


@both_kinds
def test_one_machine_reads_audio_once_and_spools_a_few_shards(serve, tmp_path, most_spooled, suffix):
    far, shards = serve(suffix, 130), 16
    far.pack(tmp_path / "out", val=0.03, shard_hours=520 * CLIP_SECONDS / shards / 3600)
    assert far.served()[1] < (2.3 if suffix == "tar" else 1.2)
    assert 0 < most_spooled() < 0.4 * sum(path.stat().st_size for path in far.folder.iterdir())


def test_a_row_group_that_is_larger_than_a_shard_is_cut_and_read_once(serve, tmp_path):
    far, out = serve("parquet", 30, group_rows=30), tmp_path / "out"
    options = {"shard_hours": 10 * CLIP_SECONDS / 3600}
    far.pack(out, **options, part="0/1")
    far.served()
    for shard in out.glob("train-*"):
        shard.unlink()
    for part in range(3):
        far.pack(out, **options, part=f"{part}/3")
    assert far.served()[1] < 1.05
    assert far.pack(out, **options).computed == {}
    assert [shard["utterances"] for shard in manifest(out)["shards"]] == [10] * 12


@both_kinds
def test_a_clip_that_is_left_out_changes_few_shards_and_no_split(serve, tmp_path, suffix):
    far, out = serve(suffix, 130), tmp_path / "out"
    options = {"val": 0.1, "shard_hours": 32 * CLIP_SECONDS / 3600}
    far.pack(out, far.folder, **options)
    before, held_out = set(tar_bytes(out)), set(shardtts.Dataset(out, split="val").ids)
    (tmp_path / "ids").write_text("u200\n")
    assert far.pack(out, shardtts.Corpus(far.folder, exclude=tmp_path / "ids"), **options).computed == {}
    assert (
        1 <= len(before - set(tar_bytes(out))) <= 4 < len(before) / 3
    )  # Its block joins another, in a crowded bucket.
    share = {f"u{number:03d}" for number in range(520) if val_draw(f"u{number:03d}") < 0.1 * 2**64}
    assert held_out == share


def test_tars_give_the_same_shards_from_a_disk_as_from_a_server(serve, tmp_path):
    """The clips that are sampled first, to estimate the hours, are shorter than the others."""
    far = serve("tar")
    keys = sorted(map(str, range(64)), key=hash_text)
    wavs = {key: encode_audio("wav", voice(0.2 if key in keys[:32] else 1), RATE) for key in sorted(keys)}
    write_tar(far.folder / "uneven.tar", [(f"{key}.wav", wav) for key, wav in wavs.items()])
    for name, folder in {"far": f"{far.server.endpoint}/bucket", "near": far.folder}.items():
        far.pack(tmp_path / name, f"{folder}/uneven.tar", shard_hours=10 / 3600)
    assert tar_bytes(tmp_path / "far") == tar_bytes(tmp_path / "near")


def test_a_dry_run_reads_a_row_group_a_few_times_and_not_for_each_clip(serve):
    far = serve("parquet", 30, group_rows=30)
    assert "--audio.format source" in run(f"pack {far.url} x --fields audio --limits.min_seconds 0.1 --dry_run")
    assert far.served()[1] < 2


def test_the_size_of_a_file_takes_one_request(serve):
    far = serve("parquet")
    (far.folder / "empty.parquet").touch()
    for name in ("0.parquet", "empty.parquet"):
        assert StoredFile.at(f"{far.server.endpoint}/bucket/{name}").stamp().size == (far.folder / name).stat().st_size
        assert len(far.served()[0]) == 1


def test_parts_share_the_catalogs_of_tars_on_a_disk(serve, tmp_path):
    far, out = serve("tar"), tmp_path / "out"
    far.pack(tmp_path / "alone", far.folder)
    assert not (tmp_path / "alone/catalogs").exists()
    far.pack(out, far.folder, part="0/2")
    assert len(catalogs_in(out)) == FILES
    far.write(0, text="Lane {}.")
    far.pack(out, far.folder)
    assert shardtts.Dataset(out)["u000"]["text"] == "Lane 0."


def test_a_part_passes_over_the_other_parts_indexes_and_still_reuses_another_cut(serve, tmp_path):
    far, out = serve("tar", 130), tmp_path / "out"
    for part in range(7):
        far.pack(out, far.folder, shard_hours=32 * CLIP_SECONDS / 3600, part=f"{part}/8")
    finished = len(list(out.glob("*.idx")))
    with mock.patch.object(earlier, "read_index", wraps=earlier.read_index) as read:
        far.pack(out, far.folder, shard_hours=32 * CLIP_SECONDS / 3600, part="7/8")
    assert read.call_count < finished / 2
    for part in range(4):
        assert far.pack(out, far.folder, shard_hours=35 * CLIP_SECONDS / 3600, part=f"{part}/4").computed == {}
