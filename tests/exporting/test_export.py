"""What every kind of export promises."""

import fcntl
import shutil
import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr

import shardtts
from shardtts.exporting.writers.base import Writer
from tests.corpora import cli, pack, read_rows, snapshot
from tests.exported import KINDS, LISTED, contents, export, listed, pack_clips, split_at_pipes
from tests.servers import FaultyServer

RATES = {"f5": 24000, "styletts2": 24000, "gpt_sovits": 32000}
AWKWARD = {
    "plain": {"speaker": "ana", "labels": {"snr": 31.5, "path": "elsewhere"}},
    "Plain": {"speaker": "bo|b", "text": "Left | right."},
    "../../outside": {"speaker": "ana", "text": '"Open and never closed'},
    "/etc/x": {"speaker": "two\nlines", "text": 'One\r\ntwo\u2028three\tand "four".'},
    "a|b\n.wav": {"speaker": "ana", "text": '"Yes"', "split": "val"},
    "é" * 300: {"speaker": "ana", "text": "Tested.", "split": "test-clean"},
    "NUL": {"speaker": "ana"},
}


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Do not change it."""
    return pack_clips(tmp_path_factory.mktemp("awkward"), AWKWARD)


@pytest.fixture
def dataset(tmp_path):
    return pack_clips(tmp_path, {f"u{number}": {"speaker": ["ana", "bo"][number % 2]} for number in range(5)})


def described(dataset):
    return {item["id"]: (item["text"], item["speaker"], item["language"]) for item in shardtts.Dataset(dataset)}


@pytest.mark.parametrize("kind", LISTED)
def test_no_transcript_breaks_a_list_and_no_id_leaves_the_folder_or_meets_another(kind, awkward, tmp_path):
    out = tmp_path / "a/b/out"
    assert export(kind, awkward, out).utterances == len(AWKWARD)
    rows = listed(kind, out)
    assert sorted(path for path, _ in rows) == sorted(tmp_path.rglob("*.wav")) == sorted(out.glob("wavs/*"))
    assert len({path.name.lower() for path, _ in rows}) == len(AWKWARD)
    assert "nul.wav" not in {path.name.lower() for path, _ in rows}
    assert {(info.samplerate, info.channels, info.subtype) for info in (soundfile.info(path) for path, _ in rows)} == {
        (RATES.get(kind, 22050), 1, "PCM_16")
    }
    if kind != "styletts2":
        piped = "Left | right." if kind in ("piper", "f5") else "Left right."
        assert {piped, '"Open and never closed', 'One two three and "four".', '"Yes"'} < {text for _, text in rows}


@pytest.mark.parametrize("kind", KINDS)
def test_an_export_packs_back_with_no_flag_even_after_a_move(kind, awkward, tmp_path):
    export(kind, awkward, tmp_path / "out")
    phonemes = {text for _, text in listed(kind, tmp_path / "out")} if kind == "styletts2" else None
    result = pack((tmp_path / "out").rename(tmp_path / "moved"), tmp_path / "back", fields=["audio"])
    before, after = described(awkward), described(tmp_path / "back")
    if phonemes:
        assert {text for text, *_ in after.values()} == phonemes
        before = {name: (after[name][0], *rest) for name, (_, *rest) in before.items()}
    assert (after, result.rejected) == (before, {})
    assert shardtts.Dataset(tmp_path / "back", "test-clean").ids == ["é" * 300]
    original, back = shardtts.Dataset(awkward)["plain"], shardtts.Dataset(tmp_path / "back")["plain"]
    assert back["labels"]["snr"] == 31.5
    if kind in RATES:
        assert np.corrcoef(original["audio"][:15000], back["audio"][:15000])[0, 1] > 0.99
    else:
        assert np.array_equal(original["audio"], back["audio"])


@pytest.mark.parametrize("kind", LISTED)
def test_the_trainers_lists_alone_pack_back_too(kind, dataset, tmp_path):
    export(kind, dataset, out := tmp_path / "out")
    shutil.rmtree(out / ".shardtts-export")
    pack(out, tmp_path / "back", fields=["audio"])
    assert {name: text for name, (text, *_) in described(tmp_path / "back").items()} == {
        path.stem: text for path, text in listed(kind, out)
    }


def test_a_list_that_was_corrected_is_packed_as_it_is_and_a_rerun_says_that_it_replaced_it(dataset, tmp_path):
    export("ljspeech", dataset, out := tmp_path / "out")
    (out / "metadata.csv").write_text("u1|Mended.|Mended.\n")
    assert "has changed since it was exported" in pack(out, tmp_path / "back", fields=["audio"]).notices[0]
    assert [item["text"] for item in shardtts.Dataset(tmp_path / "back")] == ["Mended."]
    assert f"{out}/metadata.csv had been changed, and was written again" in export("ljspeech", dataset, out).notices


@pytest.mark.parametrize("kind", [*KINDS, "mfa"])
def test_a_rerun_writes_nothing_and_after_changes_equals_a_first_run(kind, dataset, tmp_path):
    export(kind, dataset, out := tmp_path / "out")
    before = snapshot(out)
    assert (export(kind, dataset, out).written, snapshot(out)) == (0, before)

    shardtts.edit(dataset, [{"id": "u1", "text": "An old map.", "speaker": "cy"}, {"id": "u2", "remove": True}])
    shardtts.remove(dataset, ids=["u3"], purge=True)
    assert export(kind, dataset, out).utterances == 3
    assert all(before[path] == state for path, state in snapshot(out).items() if path.suffix == ".wav")
    updated = contents(out)
    assert not any(b"u3.wav" in content or b'"u3"' in content for content in updated.values())
    shutil.rmtree(out)
    export(kind, dataset, out)
    assert updated == contents(out)
    assert kind not in LISTED or {"An old map.", "ɐn ˈoʊld mˈæp ."} & {text for _, text in listed(kind, out)}


def test_only_audio_that_changed_or_was_damaged_is_written_again(dataset, tmp_path):
    export("piper", dataset, out := tmp_path / "out")
    whole, before = contents(out), snapshot(out)
    (out / "wavs/u0.wav").unlink()
    (out / "wavs/u1.wav").write_bytes(b"RIFF")
    assert (export("piper", dataset, out).written, contents(out)) == (2, whole)

    pack_clips(tmp_path, {f"u{number}": {"seconds": 2} if number == 3 else {} for number in range(5)})
    before = snapshot(out)
    export("piper", dataset, out)
    assert [path.name for path in out.glob("wavs/*") if snapshot(out)[path] != before[path]] == ["u3.wav"]
    export("piper", dataset, out, overrides={"audio.sample_rate": 16000})
    assert {soundfile.info(path).samplerate for path in out.glob("wavs/*")} == {16000}


def test_an_interrupted_export_is_finished_by_the_next(packed, tmp_path, monkeypatch):
    write, written = Writer.write_audio, []

    def write_some(*arguments):
        written.append(write(*arguments))
        if len(written) == 40:
            raise KeyboardInterrupt
        return written[-1]

    with monkeypatch.context() as patched:
        patched.setattr(Writer, "write_audio", write_some)
        with pytest.raises(KeyboardInterrupt):
            export("ljspeech", packed, tmp_path / "out")
    with open(tmp_path / "out/.shardtts-export/files.jsonl", "a") as ledger:
        ledger.write('["wavs/u0')
    assert export("ljspeech", packed, tmp_path / "out").written == 60 - 32 + 2
    export("ljspeech", packed, tmp_path / "whole")
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


def test_a_folder_with_anything_else_is_refused_and_left_alone(dataset, tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "metadata.csv").write_text("mine")
    with pytest.raises(shardtts.StorageError, match=r"not empty: no export wrote 'metadata\.csv'"):
        export("piper", dataset, out)
    assert contents(out) == {"metadata.csv": b"mine"}

    (out / "metadata.csv").rename(out / ".DS_Store")
    export("piper", dataset, out)
    with pytest.raises(shardtts.StorageError, match="holds an export for piper"):
        export("xtts", dataset, out)
    with open(out / ".shardtts-export/lock") as lock, pytest.raises(shardtts.StorageError, match="another export"):  # noqa: PT012
        fcntl.flock(lock, fcntl.LOCK_EX)
        export("piper", dataset, out)
    (out / "wavs/mine.wav").write_text("mine")
    before = contents(out)
    with pytest.raises(shardtts.StorageError, match=r"no export wrote 'wavs/mine\.wav'"):
        export("piper", dataset, out, speakers=["ana"])
    assert contents(out) == before
    assert before[".DS_Store"] == b"mine"


def test_neither_a_link_nor_a_ledger_leads_out_of_the_folder(dataset, tmp_path):
    export("piper", dataset, out := tmp_path / "out")
    (tmp_path / "mine.wav").write_text("mine")
    with open(out / ".shardtts-export/files.jsonl", "a") as ledger:
        ledger.write('["../mine.wav"]\n')
    assert export("piper", dataset, out).deleted == 0
    assert (tmp_path / "mine.wav").exists()
    (out / "wavs").rename(tmp_path / "elsewhere")
    (out / "wavs").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(shardtts.StorageError, match="no export wrote 'wavs'"):
        export("piper", dataset, out, speakers=["ana"])


def test_conditions_a_filter_and_a_version_choose_the_clips(dataset, tmp_path):
    def exported(*filters, kind="ljspeech", **options):
        export(kind, dataset, tmp_path / kind, *filters, **options)
        return sorted(path.stem for path in (tmp_path / kind).rglob("*.wav"))

    shardtts.remove(dataset, ids=["u0"])
    assert exported(speakers=["ana"]) == exported(speakers=["ana"], kind="mfa") == ["u2", "u4"]
    assert exported(shardtts.Filter(max_seconds=0.725), where="speaker=ana", version=1) == ["u0", "u2"]


@pytest.mark.parametrize(
    ("kind", "folder", "options", "message"),
    [
        ("pipr", "out", {}, "unknown export 'pipr'; did you mean 'piper'"),
        ("piper", "s3://bucket/out", {}, "must be on a disk"),
        ("piper", "out", {"min_seconds": 99}, "no utterance .* meets the conditions"),
        ("piper", "out", {"workers": -1}, "workers is -1"),
        ("piper", "out", {"overrides": {"mel.bands": 9}}, "does not use mel.bands; it takes audio.sample_rate"),
        ("xtts", "out", {"recipe": "vits"}, "takes no recipe"),
        ("f5", "out", {"overrides": {"tokens.symbols": ["a", " "]}}, "must be a space"),
        *((kind, "a|b", {}, "lists cannot name") for kind in ("f5", "matcha", "gpt_sovits")),
    ],
)
def test_bad_input_is_explained_and_writes_nothing(kind, folder, options, message, awkward, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(shardtts.UsageError, match=message):
        export(kind, awkward, folder, **options)
    assert list(tmp_path.iterdir()) == []


def test_a_dataset_without_audio_or_transcripts_is_explained(tmp_path):
    with pytest.raises(shardtts.UsageError, match="has no audio to export"):
        export("piper", pack_clips(tmp_path / "a", {"a": {}}, fields=["mel"]), tmp_path / "out")
    with pytest.raises(shardtts.UsageError, match="every utterance would be left out: 1 x empty transcript"):
        export("piper", untranscribed := pack_clips(tmp_path / "b", {"a": {"text": ""}}), tmp_path / "out")
    assert export("huggingface", untranscribed, tmp_path / "out").utterances == 1


def test_audio_is_resampled_as_soxr_does(dataset, tmp_path):
    export("gpt_sovits", dataset, tmp_path / "out")
    for item in shardtts.Dataset(dataset):
        written = soundfile.read(tmp_path / f"out/wavs/{item['id']}.wav", dtype="float32")[0]
        assert written == pytest.approx(soxr.resample(item["audio"], 22050, 32000), abs=2**-15)


def test_the_held_out_clips_are_the_datasets_or_else_those_that_pack_would_choose(packed, tmp_path):
    def held_out(dataset, **conditions):
        export("matcha", dataset, tmp_path / "out", **conditions)
        train, val = ({row[0] for row in split_at_pipes(tmp_path / f"out/{name}.txt")} for name in ("train", "val"))
        assert train.isdisjoint(val) or len(train | val) == 1
        return {path.rpartition("/")[2].removesuffix(".wav") for path in val}

    assert held_out(packed) == set(shardtts.Dataset(packed, "val").ids)
    assert len(held_out(packed, where="split=val")) == 1
    assert held_out(packed, ids=["u001"]) == {"u001"}
    audio = next((tmp_path / "out/wavs").iterdir())
    corpus = [shardtts.Utterance(id=f"u{n}", audio=audio, seconds=0.1, text="A.") for n in range(300)]
    pack(corpus, tmp_path / "all", fields=["audio"])
    pack(corpus, tmp_path / "split", fields=["audio"], val=None)
    assert held_out(tmp_path / "all") == set(shardtts.Dataset(tmp_path / "split", "val").ids)


def test_the_command_reads_a_url_with_workers_and_writes_what_one_process_does(packed, tmp_path):
    with FaultyServer(packed) as server:
        run = cli("export", "styletts2", server.endpoint, tmp_path / "out", "--workers", 2, "--speakers", "ana,bo")
    assert run.returncode == 0, run.stderr
    assert "export: " in run.stderr
    assert f'  root_path: "{tmp_path}/out"' in run.stdout
    result = export("styletts2", packed, tmp_path / "here", speakers=["ana", "bo"])
    assert contents(tmp_path / "out") == contents(tmp_path / "here")
    assert result.utterances + len(read_rows(tmp_path / "out/rejected.jsonl")) == 40


@pytest.mark.parametrize("kind", ["ljspeech", "huggingface"])
def test_memory_does_not_grow_with_the_audio(kind, tmp_path):
    dataset = pack_clips(tmp_path, {f"u{number}": {"seconds": 1} for number in range(32)})
    audio = tmp_path / "corpus/0.wav"
    pack(
        [shardtts.Utterance(id=f"u{n}", audio=audio, text="A.") for n in range(320)],
        tmp_path / "more",
        fields=["audio"],
    )
    export(kind, dataset, tmp_path / "imports")
    tracemalloc.start()
    export(kind, tmp_path / "more", tmp_path / "out", overrides={"audio.sample_rate": 22050})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 320 * audio.stat().st_size / 2
