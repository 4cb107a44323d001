"""The whole command, with the real models, on recordings whose truth is known."""

import json
import shutil
import sqlite3
from collections import Counter

import numpy as np
import pytest
import soundfile

import shardtts
from benchmarks import recordings
from benchmarks.segment import cuts_inside_words, rows_of, share_kept, words_in, wrong_clips
from shardtts.segmenting.recognisers import ENGLISH_CTC
from shardtts.segmenting.worker import Worker
from tests.corpora import pack, write_wav
from tests.in_process import run

WHISPER = "openai/whisper-tiny"


@pytest.fixture(scope="module")
def read_aloud(test_data, hub_model, tmp_path_factory):
    """Credits, and six clips with a retake, beside a file that is no audio. It was segmented by two workers."""
    hub_model(ENGLISH_CTC, with_text=True)
    folder = tmp_path_factory.mktemp("segment")
    words = recordings.write_reading(test_data, folder / "in/one.wav", clips=6, preamble_seconds=5)
    (folder / "in/book.txt").write_text(recordings.whole_book(test_data), encoding="utf-8")
    (folder / "in/broken.mp3").write_text("no audio")
    return folder, words, shardtts.segment(folder / "in", folder / "out", max_seconds=10, workers=2)


@pytest.fixture
def folder(read_aloud, tmp_path):
    return shutil.copytree(read_aloud[0], tmp_path / "copy")


def test_a_reading_gives_true_clips_that_pack_at_their_offsets(read_aloud, tmp_path):
    folder, words, result = read_aloud
    clips, dropped = rows_of(folder / "out"), rows_of(folder / "out", "dropped.jsonl")
    assert share_kept(clips, words) > 0.9
    assert cuts_inside_words(clips, words) == wrong_clips(clips, words) == []
    assert {(clip["speaker"], clip["language"], clip["audio"]) for clip in clips} == {
        ("speaker_1", "en", "../in/one.wav")
    }
    assert {"not in the text", "abandoned take", "pause"} <= result.dropped.keys()
    assert list(result.failed) == [str(folder / "in/broken.mp3")]

    audio, end = soundfile.read(folder / "in/one.wav", dtype="float32")[0], 0
    for row in sorted(clips + dropped, key=lambda row: row["offset"]):
        assert row["offset"] == pytest.approx(end, abs=1e-5)
        end += row["duration"]
    assert end == pytest.approx(len(audio) / recordings.RATE, abs=1e-5)

    pack(folder / "out", tmp_path / "data", "vits")
    for clip in clips:
        item = shardtts.Dataset(tmp_path / "data")[clip["id"]]
        assert (item["text"], item["labels"]["position"]) == (clip["text"], clip["position"])
        assert np.array_equal(item["audio"], audio[round(clip["offset"] * recordings.RATE) :][: len(item["audio"])])


def test_a_rerun_hears_only_what_is_new_and_keeps_ids_and_corrections(folder, test_data, monkeypatch):
    listing = folder / "out/metadata.jsonl"
    listing.write_text(corrected := listing.read_text(encoding="utf-8").replace("Printing", "Mended"), encoding="utf-8")
    shutil.copy(test_data / "corpora/ljspeech/wavs/LJ001-0021.wav", folder / "in/two.wav")
    shutil.copy(test_data / "recordings/librispeech_10_speakers/367/367-130732-0001.flac", folder / "in/wrong.flac")
    heard, outputs = Counter(), Worker.outputs
    monkeypatch.setattr(
        Worker, "outputs", lambda self, path, *rest: heard.update([path.name]) or outputs(self, path, *rest)
    )

    output = run(f"segment {folder}/in {folder}/out --max_seconds 10 --workers 0")

    assert heard.keys() == {"two.wav", "wrong.flac"}
    assert listing.read_text(encoding="utf-8").startswith(corrected)
    assert {(row["recording"], row["speaker"]) for row in rows_of(folder / "out")} == {
        ("one", "speaker_1"),
        ("two", "speaker_1"),
    }
    assert f"what is said in {folder}/in/wrong.flac is not in {folder}/in/book.txt" in output
    assert "wrong text" in output


def test_work_that_was_cut_off_is_finished_with_the_same_result(folder):
    expected = (folder / "out/metadata.jsonl").read_bytes()
    (folder / "out/metadata.jsonl").unlink()
    with sqlite3.connect(folder / "out/.segment/work.sqlite") as connection:
        connection.execute("DELETE FROM work WHERE rowid > (SELECT max(rowid) - 3 FROM work)")
    connection.close()
    shardtts.segment(folder / "in", folder / "out", max_seconds=10, workers=0)
    assert (folder / "out/metadata.jsonl").read_bytes() == expected


def test_a_recording_that_can_no_longer_be_read_loses_its_rows(folder):
    (folder / "in/one.wav").write_text("no audio")
    with pytest.raises(shardtts.Error, match="no recording could be used"):
        shardtts.segment(folder / "in", folder / "out", workers=0)
    assert rows_of(folder / "out") == rows_of(folder / "out", "dropped.jsonl") == []


def test_a_sample_keeps_only_its_own_voice(folder, test_data):
    options = {"max_seconds": 10, "workers": 0}
    own = shardtts.segment(
        folder / "in", folder / "out", voice=test_data / "corpora/ljspeech/wavs/LJ001-0021.wav", **options
    )
    assert "other voice" not in own.dropped
    stranger = test_data / "recordings/librispeech_10_speakers/2033/2033-164914-0000.flac"
    other = shardtts.segment(folder / "in", folder / "out", voice=stranger, **options)
    assert (other.clips, other.dropped["other voice"]) == (0, pytest.approx(own.seconds))


def test_without_a_text_whisper_writes_it_and_silence_and_noise_get_none(test_data, hub_model, tmp_path):
    words = recordings.write_reading(test_data, tmp_path / "in/talk.wav", clips=2, preamble_seconds=0.01)
    shutil.copy(test_data / "recordings/noise_and_rirs/noise2.wav", tmp_path / "in")
    soundfile.write(tmp_path / "in/silence.wav", np.zeros(80000), 16000)
    (tmp_path / "in/notes.txt").write_text("Buy a better microphone.")
    options = {"whisper_model": hub_model(WHISPER, with_text=True), "transcribe": True, "language": "English"}
    shardtts.segment(tmp_path / "in", tmp_path / "out", **options, workers=0)
    clips = rows_of(tmp_path / "out")
    assert {(clip["recording"], clip["language"]) for clip in clips} == {("talk", "en")}
    assert clips[0]["text"].startswith("Printing")
    assert clips[-1]["text"].endswith(".")
    assert cuts_inside_words(clips, words) == wrong_clips(clips, words) == []
    assert sum(len(words_in(clip, words)) for clip in clips) > 0.8 * len(words)


def test_german_is_found_in_its_text_by_whisper(test_data, hub_model, tmp_path):
    audio, rate = soundfile.read(test_data / "recordings/prose_de/de.mp3")
    soundfile.write(tmp_path / "de.wav", audio[int(28.3 * rate) : int(40.7 * rate)], rate)
    options = {"text": test_data / "recordings/prose_de/de.txt", "whisper_model": hub_model(WHISPER, with_text=True)}
    result = shardtts.segment(tmp_path / "de.wav", tmp_path / "out", **options, workers=0)
    first = rows_of(tmp_path / "out")[0]
    assert first["language"] == "de"
    assert "auch welcher Gestalt er nämlich in diese Welt gekommen, wie er sich darinnen verhalten," in first["text"]
    assert any("--ctc_model" in notice for notice in result.notices)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_seconds": 5, "max_seconds": 4}, "max_seconds is 4"),
        ({"voice": "absent.wav"}, "voice is 'absent.wav'"),
        ({"num_speakers": 0}, "num_speakers is 0"),
        ({"language": "xx"}, "language is 'xx'"),
        ({"text": "a.txt", "transcribe": True}, "text is 'a.txt'"),
        ({"device": "tpu"}, "device is 'tpu'"),
    ],
)
def test_a_wrong_option_is_refused_before_any_work(tmp_path, options, message):
    with pytest.raises(shardtts.UsageError, match=message):
        shardtts.segment(write_wav(tmp_path / "a.wav"), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_listing_that_is_not_ours_is_refused_before_any_work(tmp_path):
    (tmp_path / "metadata.jsonl").write_text(json.dumps({"audio": str(write_wav(tmp_path / "a.wav"))}))
    with pytest.raises(shardtts.Error, match="was not written by shardtts segment"):
        shardtts.segment(tmp_path, tmp_path)
