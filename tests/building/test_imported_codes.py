"""A dataset of codes that came with its corpus, under each command."""

import re
import tracemalloc

import numpy as np
import pytest

import shardtts
from shardtts.building.plan.imported_codes import CodesImport
from shardtts.building.plan.intake import take_in
from shardtts.fields.builtin.imported import ImportedCodes
from tests.corpora import all_ids, read_rows, rejects, snapshot, tar_bytes, tar_paths, write_wav
from tests.corpora_of_codes import (
    FLAGS,
    FRAME_RATE,
    as_lists,
    keys,
    npy,
    pack_codes,
    random_codes,
    rows_with,
    stored_codes,
    write_parquet,
    write_tar,
)
from tests.in_process import advised, attempt, run, values_of
from tests.servers import FaultyServer

CODES = random_codes(12)
CHANGED = CODES | {"u3": CODES["u3"][::-1]}
KEYS = keys(shape="frames,8")  # So that arranging them twice would show.
SHARD_HOURS = 0.001


def write_corpus(path, codes, *, with_audio=False):
    rows = rows_with(codes, np.transpose)
    for row in rows if with_audio else ():
        row["audio"] = f"{row['id']}.wav"
        if not (wav := path.parent / row["audio"]).exists():
            write_wav(wav, len(row["codes"]) / FRAME_RATE, seed=int(row["id"][1:]))
    return write_parquet(path, rows)


class Site:
    """A corpus, and the dataset that was packed from it."""

    def __init__(self, folder, with_audio):
        self.folder, self.out, self.with_audio = folder, folder / "out", with_audio
        self.corpus = self.write(CODES)
        self.pack()

    def write(self, codes, name="a.parquet"):
        return write_corpus(self.folder / name, codes, with_audio=self.with_audio)

    def pack(self, out=None, **options):
        fields = ["tokens", "codes", *(["audio", "mel"] if self.with_audio else [])]
        return pack_codes(self.corpus, out or self.out, KEYS, fields=fields, shard_hours=SHARD_HOURS, **options)

    def append(self, corpus, **options):
        return shardtts.pack_corpus(corpus, self.out, append=True, workers=0, **options)


@pytest.fixture(params=["codes alone", "with audio"])
def site(request, tmp_path):
    return Site(tmp_path, request.param == "with audio")


@pytest.fixture
def alone(tmp_path):
    return Site(tmp_path, with_audio=False)


def test_a_rerun_computes_nothing_and_changed_codes_are_noticed(site):
    assert len(tar_paths(site.out)) > 1
    before = snapshot(site.out)
    site.write(CODES)
    assert site.pack().computed == {}
    assert snapshot(site.out) == before

    site.write(CHANGED)
    assert site.pack().computed == {"codes": 1} | ({"audio": 1} if site.with_audio else {})
    assert stored_codes(site.out) == as_lists(CHANGED)


def test_an_append_adds_new_ids_and_rejects_known_ones_with_other_codes(site):
    more = random_codes(3, first=12)
    site.append(site.write(CHANGED | more, "b.parquet"), max_rejected=0.1)
    assert stored_codes(site.out) == as_lists(CODES | more)
    assert rejects(site.out) == {"u3": "duplicate id: the dataset has it with other codes"}


def test_an_append_refuses_repeated_codes_and_other_settings(alone):
    with pytest.raises(shardtts.Error, match="of an earlier one with another id"):
        alone.append(alone.write({"u20": CODES["u1"]}, "b.parquet"))
    for changed in ({"codes.shape": "8,frames"}, {"codes.column": "other"}, {"codes.frame_rate": 50}):
        with pytest.raises(shardtts.UsageError, match="would make codes with other settings"):
            alone.append(alone.corpus, overrides=changed)


def test_update_follows_the_codes_and_keeps_the_edits(site):
    shardtts.edit(site.out, [{"id": "u1", "text": "wet day"}, {"id": "u2", "remove": True}], workers=0)
    assert shardtts.update(site.out, workers=0).computed == {}
    listed = {name: codes for name, codes in (CHANGED | random_codes(1, first=12)).items() if name != "u4"}
    site.write(listed)
    assert shardtts.update(site.out, workers=0).computed["codes"] == 2
    del listed["u2"]
    assert stored_codes(site.out) == as_lists(listed)
    assert values_of(site.out)["u1"]["text"] == "wet day"
    assert shardtts.update(site.out, workers=0).computed == {}


def test_layers_rest_on_the_codes_and_follow_them(site):
    run(f"extract_field code_durations {site.out} --code_durations.store true --workers 0")
    site.write(CODES | {"u3": np.ones_like(CODES["u3"])})
    shardtts.update(site.out, workers=0)
    assert values_of(site.out)["u3"]["code_durations"] == [CODES["u3"].shape[1]]
    site.write(CODES)
    site.pack()
    assert values_of(site.out)["u3"]["code_durations"] == [1] * CODES["u3"].shape[1]


def test_upkeep_keeps_the_codes(site):
    shardtts.edit(site.out, [{"id": "u1", "text": "wet day"}], workers=0)
    (site.folder / "ids.txt").write_text("u2\n")
    copy = site.folder / "copy"
    run(
        f"remove {site.out} --ids {site.folder}/ids.txt --purge",
        f"merge {site.out} --workers 0",
        f"copy {site.out} {copy}",
        f"verify {copy}",
    )
    assert stored_codes(copy) == as_lists({name: codes for name, codes in CODES.items() if name != "u2"})
    assert shardtts.update(copy, workers=0).computed == {}


@pytest.mark.parametrize("lost", [[".tar"], [".idx"], [".tar", ".idx"]])
def test_mend_does_what_verify_advises(site, lost):
    before = tar_bytes(site.out)
    for suffix in lost:
        tar_paths(site.out)[0].with_suffix(suffix).unlink()
    advice = advised(attempt(f"verify {site.out}").output, "mend")
    assert ("--corpus" in advice) == (".tar" in lost)
    run(advice.replace("CORPUS", str(site.corpus)) + " --workers 0", f"verify {site.out}")
    assert tar_bytes(site.out) == before
    assert "codes" not in shardtts.update(site.out, workers=0).computed


def test_mend_takes_no_changed_codes(site):
    tar_paths(site.out)[0].unlink()
    site.write({name: codes[::-1] for name, codes in CODES.items()})
    status, output = attempt(f"mend {site.out} --corpus {site.corpus} --workers 0")
    assert status != 0
    assert "has changed since it was packed" in output


def test_a_dataset_is_packed_again_with_its_codes(site):
    again = site.folder / "again"
    output = run(f"pack {site.out} {again} --audio.sample_rate 24000 --workers 0")
    assert ("a lower rate than" in output) == site.with_audio
    assert stored_codes(again) == as_lists(CODES)
    site.write(CHANGED)
    site.pack()
    shardtts.update(again, workers=0)
    assert stored_codes(again) == as_lists(CHANGED)


def test_a_dataset_of_codes_alone_is_packed_as_edited_and_as_chosen(alone):
    again = alone.folder / "again"
    shardtts.edit(alone.out, [{"id": "u1", "text": "wet day"}, {"id": "u2", "remove": True}], workers=0)
    shardtts.pack_corpus(alone.out, again, filters=shardtts.Filter(max_seconds=1), workers=0)
    assert values_of(again) == {name: values_of(alone.out)[name] for name in ("u0", "u1", "u3", "u4", "u5")}
    for flags in ("--fields codes,mel", "--fields tokens", "--recipe vits"):
        status, output = attempt(f"pack {alone.out} {alone.folder}/refused {flags}")
        assert status != 0
        assert "holds no audio, only codes, tokens" in output


def test_a_layer_that_stays_behind_is_named(alone):
    run(f"extract_field code_durations {alone.out} --code_durations.store true --workers 0")
    output = run(f"pack {alone.out} {alone.folder}/again --workers 0")
    assert re.search("the layer code_durations of .* does not come along: none does from a dataset without", output)


def test_datasets_of_codes_are_joined_if_their_frame_rates_agree(alone):
    more = random_codes(3, first=12)
    corpus = alone.write(more, "b.parquet")
    pack_codes(corpus, alone.folder / "faster", keys(shape="frames,8", frame_rate=2 * FRAME_RATE))
    with pytest.raises(shardtts.Error, match="codes of another length"):
        alone.append(alone.folder / "faster")
    pack_codes(corpus, alone.folder / "more", KEYS)
    alone.append(alone.folder / "more")
    assert stored_codes(alone.out) == as_lists(CODES | more)


def test_the_report_finds_repeated_codes(alone):
    alone.write(CODES | {"u20": CODES["u7"]})
    alone.pack()
    assert re.search(r"Duplicate audio +1 of 13", run(f"report {alone.out} {alone.folder}/report.html"))


def test_show_gives_codes_in_full(tmp_path):
    corpus = [shardtts.Utterance(id="a", codes=list(range(65500, 65536)))]
    pack_codes(corpus, tmp_path / "out", keys(shape="frames", classes=65536), fields=["codes"])
    assert "int32 (1, 36), from 65500 to 65535" in run(f"show {tmp_path}/out")


def test_a_plain_copy_is_a_corpus_of_codes(alone):
    run(f"copy {alone.out} {alone.folder}/plain --plain")
    pack_codes(alone.folder / "plain", alone.folder / "again", keys("codes.npy"))
    assert values_of(alone.folder / "again") == values_of(alone.out)


def test_commands_that_read_work_or_say_that_they_need_audio(alone):
    out, folder = alone.out, alone.folder
    assert "codes" in run(f"info {out}")
    run(f"table {out} {folder}/rows.jsonl", f"report {out} {folder}/report.html", f"show {out} u1")
    seconds = {row["id"]: row["seconds"] for row in read_rows(folder / "rows.jsonl")}
    assert seconds == pytest.approx({name: codes.shape[1] / FRAME_RATE for name, codes in CODES.items()})
    for command in (f"export ljspeech {out} {folder}/export", f"extract_field mel {out}", f"extract_audio {out}"):
        status, output = attempt(command)
        assert status != 0
        assert re.search("audio.*run `pack` again", output)
    with pytest.raises(shardtts.UsageError, match=r"has no audio \(it has codes, tokens\)"):
        shardtts.Loader(out, fields=["audio"])
    assert "run `pack` again" in attempt(f"extract_field codes {out} --codes.classes 2048").output


def test_filters_and_caps_go_by_the_frames(alone):
    longest = shardtts.Filter(max_seconds=1)
    batches = list(shardtts.Loader(alone.out, filters=longest, max_seconds=2))
    assert all_ids(batches) == [f"u{number}" for number in range(6)]
    assert all(len(batch["id"]) * max(batch["codes_lengths"]) <= 2 * FRAME_RATE for batch in batches)


def test_a_dry_run_counts_the_time_by_the_frames(alone):
    flags = f"{FLAGS} --codes.column codes --codes.shape frames,8 --dry_run"
    output = run(f"pack {alone.corpus} {alone.folder}/new {flags}")
    assert "12 utterances" in output
    assert "in a trial" not in output
    assert "pack would write about" in output


def test_processes_parts_and_dask_write_the_same_tars(alone):
    distributed = pytest.importorskip("distributed")
    alone.pack(alone.folder / "pool", workers=2)
    for part in ("0/2", "1/2"):
        alone.pack(alone.folder / "parts", part=part)
    assert alone.pack(alone.folder / "parts").computed == {}
    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(n_workers=1, threads_per_worker=1, set_as_default=False, **place) as client:
        alone.pack(alone.folder / "dask", cluster=client, workers=None)
    for name in ("pool", "parts", "dask"):
        assert tar_bytes(alone.folder / name) == tar_bytes(alone.out)


def test_parquet_and_tars_are_read_from_a_server(tmp_path):
    write_parquet(tmp_path / "a.parquet", [row | {"path": "gone.wav"} for row in rows_with(CODES)])
    write_tar(tmp_path / "a.tar", {f"{name}.npy": npy(codes) for name, codes in CODES.items()})
    with FaultyServer(tmp_path) as server:
        for name, column in (("a.parquet", "codes"), ("a.tar", "npy")):
            pack_codes(f"{server.endpoint}/bucket/{name}", tmp_path / column, keys(column), fields=["codes"])
            assert stored_codes(tmp_path / column) == as_lists(CODES)


def test_the_coordinator_does_not_hold_the_codes(tmp_path):
    member = npy(np.ones((8, 5000), np.int16))
    corpus = write_tar(tmp_path / "a.tar", {f"{number}.npy": member for number in range(200)})
    wanted = CodesImport(ImportedCodes(column="npy", classes=1024, frame_rate=25, shape="8,frames"), [])
    tracemalloc.start()
    try:
        with take_in(corpus, print, codes=wanted) as rows:
            assert sum(len(row.codes) for row in rows.all) == 200 * len(member)
        assert tracemalloc.get_traced_memory()[1] < 20 * len(member)
    finally:
        tracemalloc.stop()
