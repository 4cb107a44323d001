"""`remove`, and `--purge`, after which no file may hold anything of an utterance."""

import itertools
import os
import pty
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import shardtts
from shardtts.storage.local import LocalStore
from tests.corpora import add, make_corpus, manifest, pack, read_rows, snapshot, write_rows, write_wav
from tests.in_process import attempt, run, values_of
from tests.release.pinned import FIXTURES

SHARDED = {"fields": ["audio", "tokens", "mel"], "shard_hours": 5 / 3600}
SECRETS = [b"Whisper first", b"Whisper again", b"Whisper last", b"private mood", b"private note"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    rows = read_rows(make_corpus(folder / "corpus", 12) / "metadata.jsonl")
    rows = [row | {"snr": number} for number, row in enumerate(rows)]
    rows[1] |= {"text": "Whisper first.", "mood": "private mood"}
    write_rows(folder / "corpus/metadata.jsonl", rows)
    pack(folder / "corpus", folder / "out", **SHARDED)
    return folder


@pytest.fixture
def out(built, tmp_path):
    return shutil.copytree(built / "out", tmp_path / "out")


@pytest.fixture(scope="module")
def _lived_once(built):
    """With u001 in superseded tars, layers, corrections, labels, work ahead of `pack`, and a tagged version."""
    out = shutil.copytree(built / "out", built / "lived")
    shardtts.tag(out, "paper")
    shardtts.precompute_field("quantized", built / "corpus", out, "coqui_vits", workers=0)
    pack(built / "corpus", out, **(SHARDED | {"shard_hours": 8 / 3600}))
    add("mulaw", out)
    shardtts.edit(out, [{"id": "u001", "text": "Whisper again."}, {"id": "u002", "text": "Stays."}], workers=0)
    changes = [{"id": "u001", "text": "Whisper last.", "note": "private note"}, {"id": "u011", "note": "public"}]
    shardtts.edit(out, [*changes, {"id": "u005", "remove": True}], rename_speakers={"cy": "Cy"}, workers=0)
    return out


@pytest.fixture
def lived(_lived_once, tmp_path):
    return shutil.copytree(_lived_once, tmp_path / "lived")


def traces_of(dataset, name):
    """Stretches of the bytes of its audio and of what is computed from that."""
    (item,) = (item for item in shardtts.Dataset(dataset, fields=["mel"]) if item["id"] == name)
    corpus = manifest(dataset)["provenance"]["sources"][0]["corpora"][0]["path"]
    samples, _ = soundfile.read(f"{corpus}/wavs/{name}.wav", dtype="int16")
    return [samples[1000:1032].tobytes(), np.asarray(item["mel"])[3, :16].tobytes()]


def files_holding(folder, traces):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {(str(path.relative_to(folder)), trace) for path in files for trace in traces if trace in path.read_bytes()}


def by_version(dataset, without=()):
    found = {version.number: values_of(dataset, version.number) for version in shardtts.versions(dataset)}
    return {
        number: {name: item for name, item in items.items() if name not in without} for number, items in found.items()
    }


def test_what_meets_all_conditions_goes_and_no_tar_is_written(out):
    before, tars = values_of(out), set(out.rglob("*.tar"))
    output = run(f"remove {out} --where snr<7 --speakers ana")
    assert "3 of 12 utterances will go" in output
    assert values_of(out) == {name: item for name, item in before.items() if name not in ("u000", "u003", "u006")}
    assert set(out.rglob("*.tar")) == tars
    assert "nothing has changed" in run(f"remove {out} --where snr<7 --speakers ana")


def test_keep_takes_out_all_the_others(out):
    shardtts.remove(out, shardtts.Filter(labels={"snr": (10, None)}), keep=True)
    assert sorted(values_of(out)) == ["u010", "u011"]


@pytest.mark.parametrize("purge", ["", "--purge"])
def test_a_dry_run_changes_nothing(out, purge):
    before = snapshot(out)
    assert "4 of 12 utterances will go" in run(f"remove {out} --speakers bo --dry_run {purge}")
    assert snapshot(out) == before


@pytest.mark.parametrize("flags", ["", "--min_seconds 0", "--where snr>99 --keep", "--min_seconds 0 --purge"])
def test_it_never_takes_everything(out, flags):
    before = snapshot(out)
    assert attempt(f"remove {out} {flags}").status == 2
    assert snapshot(out) == before


def test_an_id_that_is_not_there_yet_stays_out(out, tmp_path):
    with pytest.warns(UserWarning, match="not in the dataset"):
        shardtts.remove(out, ids=["late"])
    late = [shardtts.Utterance(id="late", audio=write_wav(tmp_path / "late.wav"), text="Late.")]
    assert pack(late, out, append=True).utterances == 12


def test_after_a_purge_no_file_holds_anything_of_it_and_every_version_has_the_rest(lived):
    traces, expected = [*SECRETS, *traces_of(lived, "u001")], by_version(lived, without=["u001"])
    assert {trace for _, trace in files_holding(lived, traces)} == set(traces)
    untouched = {path: identity for path, identity in snapshot(lived).items() if b"u001" not in identity[0]}

    notices = "\n".join(shardtts.remove(lived, ids=["u001"], purge=True).notices)
    assert files_holding(lived, traces) == set()
    assert not any(b"u001" in path.read_bytes() for path in lived.rglob("*") if path.suffix in (".tar", ".idx"))
    assert by_version(lived) == expected | {6: expected[5]}
    after = snapshot(lived)
    assert all(after[path] == identity for path, identity in untouched.items() if path.suffix == ".tar")
    assert "versions 1 to 5 too (tagged paper)" in notices
    assert "cannot reach" in notices
    run(f"verify {lived} --version paper", f"verify {lived}")


def test_a_purged_utterance_is_not_in_the_statistics(built, out, tmp_path):
    (tmp_path / "ids.txt").write_text("u001\n")
    pack(shardtts.Corpus(built / "corpus", exclude=tmp_path / "ids.txt"), tmp_path / "expected", **SHARDED)
    shardtts.remove(out, ids=["u001"], purge=True)
    ours, theirs = (manifest(each)["statistics"]["mel"] for each in (out, tmp_path / "expected"))
    for name in theirs:
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-6)


def test_a_purged_utterance_stays_out_even_after_a_restore(built, lived):
    shardtts.remove(lived, ids=["u001"], purge=True)
    shardtts.restore(lived, "paper")
    shardtts.update(lived, workers=0)
    pack(built / "corpus", lived, **SHARDED)
    assert sorted(values_of(lived)) == [f"u{number:03d}" for number in range(12) if number != 1]


def test_a_purge_finds_what_only_earlier_versions_hold(built, out, tmp_path):
    """Under the name that the speaker had then, and under the ids that the recordings had."""
    traces = [*traces_of(out, "u001"), *traces_of(out, "u004")]
    (tmp_path / "ids.txt").write_text("u001\n")
    pack(shardtts.Corpus(built / "corpus", exclude=tmp_path / "ids.txt"), out, **SHARDED)
    shardtts.edit(out, rename_speakers={"bo": "Bo"})
    renamed = shutil.copytree(out, tmp_path / "renamed")
    shardtts.remove(out, speakers=["Bo"], purge=True)
    assert files_holding(out, traces) == set()

    pack(shardtts.Corpus(built / "corpus", name="studio"), renamed, **SHARDED)
    shardtts.remove(renamed, ids=["studio/u001", "studio/u004"], purge=True)
    assert files_holding(renamed, traces) == set()


@pytest.fixture
def second(tmp_path):
    return make_corpus(tmp_path / "second", 2, seed=1)


def test_keeping_recordings_under_their_new_ids_keeps_them_under_the_old(built, out, second):
    before = values_of(out)
    pack([built / "corpus", second], out, **SHARDED)
    shardtts.remove(out, ids=sorted(values_of(out).keys() - {"second/u001"}), keep=True, purge=True)
    assert (values_of(out, 1), len(values_of(out))) == (before, 13)


@pytest.mark.filterwarnings("ignore:.*not in the dataset")
@pytest.mark.parametrize("is_removed", [True, False])
@pytest.mark.parametrize("conditions", [{"ids": ["corpus/u001"]}, {"ids": ["u001"]}, {"where": "speaker=corpus/bo"}])
def test_a_purge_finds_a_recording_by_its_old_or_its_new_names(built, out, second, conditions, is_removed):
    traces = [*SECRETS, *traces_of(out, "u001")]
    if is_removed:
        shardtts.remove(out, ids=["u001"])
    pack([built / "corpus", second], out, **SHARDED)
    shardtts.remove(out, purge=True, **conditions)
    assert files_holding(out, traces) == set()
    shardtts.update(out, workers=0)
    assert values_of(out).keys() & {"corpus/u001", "second/u001"} == {"second/u001"}


@pytest.mark.parametrize("how", ["pack", "update"])
def test_a_purge_goes_by_the_recording_where_ids_have_shifted(built, tmp_path, how):
    corpus, out = shutil.copytree(built / "corpus", tmp_path / "corpus"), tmp_path / "out"
    pack(corpus, out, **SHARDED)
    traces, expected = [*SECRETS, *traces_of(out, "u001")], by_version(out, without=["u001"])[1]
    rows = read_rows(corpus / "metadata.jsonl")
    write_rows(corpus / "metadata.jsonl", [row | {"id": f"u{number:03d}"} for number, row in enumerate(rows, 1)])
    pack(corpus, out, **SHARDED) if how == "pack" else shardtts.update(out, workers=0)
    now = by_version(out, without=["u002"])[2]

    shardtts.remove(out, ids=["u002"], purge=True)
    assert files_holding(out, traces) == set()
    assert by_version(out) == {1: expected, 2: now, 3: now}
    assert shardtts.update(out, workers=0).utterances == 11


def test_a_purge_by_a_value_that_only_an_earlier_version_has_leaves_no_trace_of_the_value(out):
    traces = [*SECRETS, *traces_of(out, "u001")]
    shardtts.remove(out, where='mood="private mood"')
    run(f"merge {out} --workers 0")
    shardtts.remove(out, where='mood="private mood"', purge=True)
    assert files_holding(out, traces) == set()


def test_a_purge_by_conditions_erases_what_it_cannot_judge(out, tmp_path):
    """The edits of an utterance that no version has, and the tars of a build that failed."""
    shardtts.edit(out, [{"id": "u001", "text": "Whisper again."}], workers=0)
    run(f"remove {out} --speakers bo", f"merge {out} --workers 0", f"clean {out} --delete")
    audio = {"new": write_wav(tmp_path / "new.wav"), "lost": tmp_path / "lost.wav"}
    more = [shardtts.Utterance(id=name, audio=audio[name], text="Whisper last.", speaker="bo") for name in audio]
    with pytest.raises(shardtts.Error, match="max_rejected"):
        pack(more, out, append=True)
    assert "logged edits of 1 utterance" in run(f"remove {out} --speakers bo --purge")
    assert files_holding(out, SECRETS) == set()
    assert shardtts.update(out, workers=0).utterances == 8


def test_a_purge_names_the_utterances_with_the_same_audio_that_stay(built, out, tmp_path):
    copy = shutil.copy(built / "corpus/wavs/u001.wav", tmp_path / "copy.wav")
    pack([shardtts.Utterance(id="twin", audio=copy, text="Twin.")], out, append=True, max_rejected=1)
    assert "same audio, such as 'twin'" in "".join(shardtts.remove(out, ids=["u001"], purge=True).notices)
    assert values_of(out).keys() & {"twin", "u001"} == {"twin"}


def test_a_purge_clears_the_rejects(built, tmp_path):
    corpus = shutil.copytree(built / "corpus", tmp_path / "corpus")
    (corpus / "wavs/u001.wav").write_bytes(b"no audio")
    pack(corpus, tmp_path / "out", **SHARDED)
    with pytest.warns(UserWarning, match="not in the dataset"):
        shardtts.remove(tmp_path / "out", ids=["u001"], purge=True)
    holders = {name.partition("-")[0] for name, _ in files_holding(tmp_path / "out", [b"u001"])}
    assert holders == {"edits"}  # Its removal.


def test_a_version_with_nothing_else_is_deleted_with_its_tag(out, tmp_path):
    shardtts.remove(out, speakers=["bo"], keep=True)
    shardtts.tag(out, "only_bo")
    shardtts.restore(out, 1)
    assert "deletes version 2, which has nothing else, and its tag only_bo" in run(
        f"remove {out} --speakers bo --purge --dry_run"
    )
    notices = shardtts.remove(out, speakers=["bo"], purge=True).notices
    assert "the tag only_bo is gone, with version 2" in notices
    assert [(version.number, version.utterances) for version in shardtts.versions(out)] == [(1, 8), (3, 8), (4, 8)]


@pytest.mark.slow
def test_a_purge_that_is_stopped_anywhere_is_finished_by_the_next(lived, tmp_path, monkeypatch):
    traces, expected = [*SECRETS, *traces_of(lived, "u001")], by_version(lived, without=["u001"])
    for stop in itertools.count(1, 9):
        copy, writes = shutil.copytree(lived, tmp_path / str(stop)), itertools.count(1)

        def stopping(method, writes=writes, stop=stop):
            def stop_or_go(*arguments):
                if not arguments[-1].startswith(".") and next(writes) == stop:
                    raise KeyboardInterrupt
                return method(*arguments)

            return stop_or_go

        with monkeypatch.context() as patch:
            patch.setattr(LocalStore, "publish", stopping(LocalStore.publish))
            patch.setattr(LocalStore, "delete", stopping(LocalStore.delete))
            if attempt(f"remove {copy} --where snr=1 --purge").status == 0:
                break
        assert {number: items for number, items in by_version(copy, ["u001"]).items() if number < 6} == expected
        run(f"remove {copy} --where snr=1 --purge")
        assert files_holding(copy, traces) == set()
        assert by_version(copy) == expected | {6: expected[5]}
    assert stop > 40


@pytest.mark.parametrize(("answer", "left"), [("n", 12), ("y", 8)])
def test_on_a_terminal_a_purge_shows_the_count_and_asks(out, answer, left):
    ours, theirs = pty.openpty()
    os.write(ours, f"{answer}\n".encode())
    command = [sys.executable, "-m", "shardtts", "remove", out, "--speakers", "bo", "--purge"]
    ran = subprocess.run(
        command, stdin=theirs, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    os.close(ours)
    os.close(theirs)
    assert 0 <= ran.stdout.index("4 of 12 utterances") < ran.stdout.index("[y/N]")
    assert (ran.returncode, len(values_of(out))) == (answer == "n", left)


def test_a_purge_of_the_releases_dataset(tmp_path):
    out = shutil.copytree(FIXTURES / "grown", tmp_path / "out")
    before = values_of(out)
    doomed = min(before)
    shardtts.remove(out, ids=[doomed], purge=True)
    del before[doomed]
    assert by_version(out) == {1: before, 2: before}
    run(f"verify {out}")


def test_a_purge_on_object_storage(built, s3_url, tmp_path):
    pack(built / "corpus", s3_url, **SHARDED)
    expected = by_version(s3_url, without=["u001"])[1]
    shardtts.remove(s3_url, ids=["u001"], purge=True)
    assert by_version(s3_url) == {1: expected, 2: expected}
    assert run(f"clean {s3_url}").count(".tar") == 0
