"""Each layout of a corpus, as it is published."""

import gzip
import json
import shutil

import numpy as np
import pytest

import shardtts
from shardtts.corpus.combine import read_rows
from shardtts.corpus.utterance import Utterance
from tests.corpora import RATE, manifest, pack, rejects, voice, write_rows, write_wav
from tests.listings import listed, notices, texts, write_files


@pytest.mark.parametrize(
    ("folder", "layout", "utterances", "speakers", "seconds", "has_tokens"),
    [
        ("ljspeech", "ljspeech", 32, 1, 221.746, True),
        ("libritts", "libritts", 4, 4, 12.740, True),
        ("librispeech", "librispeech", 4, 3, 35.805, True),
        ("vctk_092", "vctk", 3, 2, 8.789, True),
        ("vctk_080", "vctk", 2, 1, 5.680, True),
        ("common_voice/en", "common_voice", 3, 1, 8.321 - 3 * 270 / 48000, True),
        ("common_voice/ja", "common_voice", 1, 1, 6.524 - 240 / 32000, False),
        ("aishell3", "aishell3", 5, 5, 13.266, False),
        ("bert_vits2", "filelist", 4, 4, 11.364, False),
        ("thorsten_de", "ljspeech", 3, 1, 15.010, True),
        ("mls_es_lab", "sidecar", 1, 1, 14.850, True),
        ("nemo", "jsonl", 3, 3, 9.730, True),
        ("hf_audiofolder", "audiofolder", 3, 3, 9.730, True),
        ("kaldi_segments", "kaldi", 4, 2, 12.715, True),
        ("kaldi_wenet", "kaldi", 2, 1, 13.011, False),
        ("lhotse_cuts", "lhotse", 2, 1, 3.137, True),
        ("odd_audio/converted", "audio", 7, 1, 7 * 33949 / 22050, False),
    ],
)
def test_a_real_corpus_packs_with_no_flag(
    test_data, tmp_path, folder, layout, utterances, speakers, seconds, has_tokens
):
    result = pack(test_data / "corpora" / folder, tmp_path, "vits")
    assert f"({layout} layout)" in result.notices[0]
    written = manifest(tmp_path)
    assert (result.utterances, result.rejected, len(written["speakers"])) == (utterances, {}, speakers)
    assert written["splits"]["train"]["samples"] / RATE == pytest.approx(seconds, abs=0.002)
    assert ("tokens" in written["fields"]) == has_tokens
    assert any(notice.startswith("tokens are left out") for notice in result.notices) != has_tokens


@pytest.mark.parametrize(
    ("path", "rows", "speakers"),
    [
        ("ljspeech_quotes", 123, 1),
        ("vits_filelists/ljs_audio_text_val_filelist.txt", 100, 1),
        ("vits_filelists/ljs_LJ001-0001_to_0032.txt.cleaned", 32, 1),
        ("vits_filelists/vctk_audio_sid_text_val_filelist.txt", 100, 66),
        ("vits_filelists/vctk_audio_sid_text_val_filelist.txt.cleaned", 100, 66),
        ("other_filelists/mellotron_libritts_path_text_speaker.txt", 180, 86),
        ("other_filelists/fastspeech2_aishell3_val.txt", 200, 131),
        ("other_filelists/radmmm_ljs_path_text_speaker_emotion_duration.txt", 100, 1),
        ("aishell3_text_only", 3, 1),
        ("common_voice_text_only/en", 5, 2),
        ("common_voice_text_only/ab", 2, 1),
        ("nemo_text_only/librispeech_manifest_test.json", 200, 1),
        ("nemo_text_only/common_voice_ru_dev.json", 50, 1),
        ("kaldi_piped_text_only", 38, 38),
        ("lhotse_text_only", 38, 38),
    ],
)
def test_a_real_listing_has_its_rows(test_data, path, rows, speakers):
    found = listed(test_data / "corpora" / path)
    assert all(isinstance(row, Utterance) and row.text for row in found)
    assert (len(found), len({row.id for row in found}), len({row.speaker for row in found})) == (rows, rows, speakers)


@pytest.mark.parametrize("folder", ["kaldi_piped_text_only", "lhotse_text_only"])
def test_real_segments_have_their_lengths(test_data, folder):
    assert sum(row.seconds for row in listed(test_data / "corpora" / folder)) == pytest.approx(299.01, abs=0.01)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("wavs/a{n}.wav|ana|ZH|你好{n}", ("你好0", "ana", "zh", {})),
        ("a{n}|p22{n}|{{HH AY1}}|hi {n}", ("hi 0", "p220", "und", {"phones": "{HH AY1}"})),
        ("a{n}.wav|Line {n}.|ljs|calm|1.5", ("Line 0.", "ljs", "und", {"emotion": "calm"})),
        ("a{n}|Dr. {n}|Dr. zero|ana", ("Dr. zero", "ana", "und", {})),
    ],
)
def test_trainers_filelists_are_told_apart(tmp_path, row, expected):
    write_files(tmp_path, {"filelist.txt": "\n".join(row.format(n=n) for n in range(4))})
    first = listed(tmp_path)[0]
    assert (first.text, first.speaker, first.language, first.labels) == expected


def test_a_cleaned_twin_is_read_only_when_it_is_named(tmp_path):
    lists = {"ljs_train_filelist.txt": "a.wav|Hi.", "ljs_val_filelist.txt": "b.wav|No."}
    write_files(tmp_path, {**lists, "ljs_train_filelist.txt.cleaned": "a.wav|hˈaɪ."})
    assert [(row.text, row.split) for row in listed(tmp_path)] == [("Hi.", "train"), ("No.", "val")]
    rows = read_rows([tmp_path / "ljs_train_filelist.txt.cleaned", tmp_path / "ljs_val_filelist.txt"])
    assert [(row.id, row.text, row.split) for row in rows] == [("a", "hˈaɪ.", "train"), ("b", "No.", "val")]


def test_vctk_has_one_microphone_and_reports_a_speaker_without_text(tmp_path):
    clips = ["p225/p225_001_mic1", "p225/p225_001_mic2", "p280/p280_001_mic2", "p315/p315_001_mic1"]
    write_files(tmp_path, {f"wav48_silence_trimmed/{clip}.flac": 0.1 for clip in clips})
    write_files(tmp_path / "txt", {"p225/p225_001.txt": "A. \n", "p225/p225_002.txt": "B.", "p280/p280_001.txt": "C."})
    write_files(tmp_path, {"speaker-info.txt": "ID AGE GENDER ACCENTS REGION\n225 23 F English Southern England\n"})
    rows = listed(tmp_path)
    assert texts(rows) == {"p225_001": "A.", "p225_002": "<missing audio>", "p280_001": "C.", "p315_001": "<no text>"}
    assert (rows[0].audio[-9:], rows[0].labels) == ("mic1.flac", {"age": 23, "gender": "F", "accent": "English"})


def test_librispeech_keeps_its_splits_and_libritts_prefers_normalised_text(tmp_path):
    chapters = {
        "train-clean-100/1/2/1-2.trans.txt": "1-2-0 ONE\n1-2-1 LOST\n",
        "dev-other/3/4/3-4.trans.txt": "3-4-0 B",
    }
    write_files(tmp_path / "a", {**chapters, "train-clean-100/1/2/1-2-0.flac": 0.1, "dev-other/3/4/3-4-0.flac": 0.1})
    rows = listed(tmp_path / "a")
    assert texts(rows) == {"1-2-0": "ONE", "1-2-1": "<missing audio>", "3-4-0": "B"}
    assert [(row.speaker, row.split) for row in rows[::2]] == [("1", "train"), ("3", "val")]
    files = {
        "5_6_0.wav": 0.1,
        "5_6_0.original.txt": "2",
        "5_6_0.normalized.txt": "two",
        "5_6.trans.tsv": "5_6_0\t2\ttwo",
    }
    write_files(tmp_path / "b/5/6", files)
    assert [(row.id, row.speaker, row.text) for row in listed(tmp_path / "b")] == [("5_6_0", "5", "two")]


def test_aishell3_keeps_its_pinyin(tmp_path):
    write_files(tmp_path, {"content.txt": "SSB00050001.wav\t广 guang3 州 zhou1\nSSB00050002.wav\t广\n"})
    good, bad = listed(tmp_path)
    assert (good.text, good.speaker, good.language, good.labels) == (
        "广州",
        "SSB0005",
        "zh",
        {"pinyin": "guang3 zhou1"},
    )
    assert bad.source.endswith("content.txt:2")


def test_transcripts_beside_the_audio(tmp_path):
    files = {"ana/a.wav": 0.1, "ana/a.txt": "One\r\ntwo.", "bo/a.wav": 0.1, "bo/a.lab": "Three.", "bo/b.wav": 0.1}
    write_files(tmp_path, {**files, "bo/c.txt": "Lost.", "README.txt": "Hello.", "bo/._a.wav": "litter"})
    rows = listed(tmp_path)
    assert texts(rows) == {"ana/a": "One two.", "bo/a": "Three.", "bo/b": "<no text>", "bo/c": "<missing audio>"}
    assert [row.speaker for row in rows[:2]] == ["ana", "bo"]
    assert texts(listed(tmp_path, layout="audio")) == {"ana/a": "", "bo/a": "", "bo/b": ""}


def test_audio_with_no_text_packs_without_tokens_unless_they_are_asked_for(tmp_path):
    corpus, out = write_files(tmp_path, {"a.wav": 0.5, "b.flac": 0.5}), tmp_path / "out"
    with pytest.raises(shardtts.Error, match=r"no transcripts.*--fields audio,mel"):
        pack(corpus, out, "vits", fields=["audio", "tokens", "mel"])
    assert "tokens are left out, as the corpus has no transcripts" in pack(corpus, out, "vits").notices[1]
    assert (sorted(manifest(out)["fields"]), sorted(shardtts.Dataset(out).ids)) == (["audio", "mel"], ["a", "b"])
    assert pack(corpus, out, "vits").computed == {}  # OUT, inside the corpus, is no part of it.


def test_another_script_is_never_read_as_english(tmp_path):
    corpus, out = write_files(tmp_path / "c", {"a.wav": 2, "a.txt": "Привет, мир."}), tmp_path / "out"
    with pytest.raises(shardtts.Error, match=r"a\.txt, name no language.*--language"):
        pack(corpus, out, "vits", fields=["tokens"])
    pack(shardtts.Corpus(corpus, language="ru"), out, "vits", overrides={"tokens.symbols": "corpus"})
    assert "mʲˈir" in shardtts.Tokenizer.from_dataset(out).decode(shardtts.Dataset(out)["a"]["tokens"])


def test_accented_text_with_no_language_gets_a_notice(tmp_path):
    corpus = write_files(tmp_path / "c", {"a.wav": 2, "a.txt": "Schöne Grüße."})
    for language, count in ((None, 1), ("de", 0)):
        result = pack(shardtts.Corpus(corpus, language=language), tmp_path / str(language), "vits")
        assert sum("read as English" in notice for notice in result.notices) == count


def cut_as_nemo(folder):
    cuts = [{"duration": 3}, {"offset": 3, "duration": 3}, {"offset": 6, "duration": 4}]
    write_rows(folder / "manifest.json", [{"audio_filepath": "long.wav", "text": "Hi.", **cut} for cut in cuts])


def cut_as_kaldi(folder):
    write_files(folder, {"wav.scp": "r long.wav\n", "segments": "a r 0 3\nb r 3.00 6.00\nc r 6 -1\n"})


def cut_by_lhotse(folder, as_cuts=False):
    lhotse = pytest.importorskip("lhotse")
    recordings = lhotse.RecordingSet.from_recordings([lhotse.Recording.from_file(folder / "long.wav")])
    spans = {"a": (0, 3), "b": (3, 3), "c": (6, 4)}
    parts = lhotse.SupervisionSet([lhotse.SupervisionSegment(name, "long", *span) for name, span in spans.items()])
    if as_cuts:
        lhotse.CutSet.from_manifests(recordings, parts).trim_to_supervisions().to_file(folder / "cuts.jsonl.gz")
    else:
        recordings.to_file(folder / "recordings.jsonl.gz")
        parts.to_file(folder / "supervisions.jsonl.gz")


@pytest.mark.parametrize("cut", [cut_as_nemo, cut_as_kaldi, cut_by_lhotse, lambda folder: cut_by_lhotse(folder, True)])
def test_segments_have_exactly_their_samples(tmp_path, cut):
    write_wav(tmp_path / "long.wav", 10)
    cut(tmp_path)
    pack(tmp_path, tmp_path / "out", fields=["audio"])
    data = shardtts.Dataset(tmp_path / "out")
    for name, expected in zip(sorted(data.ids), np.split(voice(10), [3 * RATE, 6 * RATE]), strict=True):
        assert np.array_equal(data[name]["audio"] * 32768, expected)


def test_kaldi_joins_its_files_and_reports_what_does_not_join(tmp_path):
    files = {
        "wav.scp": "r long.wav\n",
        "segments": "a r 0 1\nb r 1 2\nc gone 0 1\nd r one two\n",
        "text": "a Hello  there.\nc C\nd D\ne E\n",
        "utt2spk": "a ana\nb ana\nc ana\nd ana\n",
        "spk2gender": "ana f\n",
        "utt2snr": "a 31.5\n",
    }
    rows = listed(write_files(tmp_path, files))
    left_out = {"b": "<no text>", "c": "<missing audio>", "d": "<malformed row>", "e": "<missing audio>"}
    assert texts(rows) == {"a": "Hello  there.", **left_out}
    assert (rows[0].speaker, rows[0].labels) == ("ana", {"gender": "f", "snr": 31.5})
    with pytest.raises(shardtts.Error, match="text:2: a is also on line 1"):
        listed(write_files(tmp_path, {"text": "a One\na Two\n"}))


def test_a_command_runs_only_if_allowed_and_once_for_all_its_segments(tmp_path):
    recordings = "r echo ran >> log; cat long.wav |\nbad echo oops >&2; exit 3 |\n"
    segments = "".join(f"u{n} r {n / 2} {n / 2 + 0.5}\n" for n in range(8)) + "x bad 0 1\n"
    corpus = write_files(tmp_path / "c", {"long.wav": 4, "wav.scp": recordings, "segments": segments})
    with pytest.raises(shardtts.Error, match=r"segments:1: command not run.*--allow_commands"):
        pack(corpus, tmp_path / "out", fields=["audio"])
    assert not (corpus / "log").exists()
    allowed = shardtts.Corpus(corpus, allow_commands=True)
    pack(allowed, tmp_path / "out", fields=["audio"], workers=2, max_rejected=0.5, shard_hours=1 / 3600)
    assert np.array_equal(shardtts.Dataset(tmp_path / "out")["u6"]["audio"] * 32768, voice(4)[3 * RATE :][:11025])
    assert rejects(tmp_path / "out")["x"].endswith("ended with status 3: oops")
    assert (corpus / "log").read_text() == "ran\n"


def test_a_command_that_never_ends_is_stopped_at_the_limit(tmp_path):
    corpus = shardtts.Corpus(write_files(tmp_path, {"wav.scp": "r yes |", "segments": "a r 0 1"}), allow_commands=True)
    with pytest.raises(shardtts.Error, match=r"too large: .*audio\.max_decoded_bytes"):
        pack(corpus, tmp_path / "out", fields=["audio"], overrides={"audio.max_decoded_bytes": 10**6})


def test_a_lhotse_cut_that_only_lhotse_can_make_is_reported(tmp_path):
    recording = {"id": "r", "sources": [{"type": "file", "channels": [0, 1], "source": "a.wav"}]}
    cut = {"start": 1, "duration": 2, "recording": recording, "type": "MonoCut"}
    part = {"start": 0.5, "duration": 1, "channel": 1, "text": "Hi.", "language": "English", "custom": {"snr": 3}}
    cuts = [
        {**cut, "id": "1", "supervisions": [{**part, "id": "plain"}]},
        {**cut, "id": "sped", "recording": {**recording, "transforms": [{"name": "Speed"}]}, "supervisions": []},
        {"id": "mixed", "type": "MixedCut", "tracks": []},
    ]
    (tmp_path / "cuts.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, cuts)).encode()))
    rows = listed(tmp_path)
    assert texts(rows) == {"plain": "Hi.", "sped": "<unsupported cut>", "mixed": "<unsupported cut>"}
    assert (rows[0].start_seconds, rows[0].channel, rows[0].language, rows[0].labels) == (1.5, 1, "en", {"snr": 3})


@pytest.mark.parametrize(
    ("kind", "channels", "remedy"),
    [
        ("shar", [0], "`CutSet.from_shar` opens; write the audio to files with Lhotse's `save_audios`"),
        ("memory", [0], "memory; write the audio to files with Lhotse's `save_audios`"),
        ("file", [0, 1], "give its supervision one channel"),
    ],
)
def test_a_lhotse_cut_whose_audio_cannot_be_read_says_the_way_out(tmp_path, kind, channels, remedy):
    recording = {"id": "r", "sources": [{"type": kind, "channels": [0, 1, 2], "source": ""}]}
    cut = {"id": "1", "recording": recording, "supervisions": [{"id": "a", "channel": channels}]}
    (row,) = listed(write_files(tmp_path, {"cuts.jsonl": json.dumps(cut)}))
    assert remedy in str(row.reason)


def test_several_corpora_share_no_id_or_speaker(tmp_path):
    first = write_files(tmp_path / "one", {"metadata.csv": "file,speaker,snr\na.wav,0,9\nb.wav,0,30", "a.wav": 1})
    write_wav(first / "b.wav")
    second = shutil.copytree(first, tmp_path / "two")
    pack([first, shardtts.Corpus(second, language="de")], tmp_path / "out", fields=["audio"])
    data = shardtts.Dataset(tmp_path / "out")
    assert sorted((item["id"], item["speaker"], item["language"]) for item in data) == [
        ("one/a", "one/0", "und"),
        ("one/b", "one/0", "und"),
        ("two/a", "two/0", "de"),
        ("two/b", "two/0", "de"),
    ]
    assert data["two/b"]["labels"] == {"corpus": "two", "snr": 30}
    assert list(texts(listed(tmp_path))) == ["one/a", "one/b", "two/a", "two/b"]
    assert list(texts(listed(first, name="one"))) == ["one/a", "one/b"]


def test_the_folders_of_splits_are_one_corpus(tmp_path):
    for split in ("train", "validation"):
        write_files(tmp_path / split, {"metadata.csv": "file_name,speaker_id\n0.wav,7", "0.wav": 0.1})
    assert [(row.id, row.speaker, row.split) for row in listed(tmp_path)] == [
        ("train/0", "7", "train"),
        ("validation/0", "7", "val"),
    ]


def test_audio_that_no_listing_covers_is_named(tmp_path):
    write_files(tmp_path, {"one/metadata.csv": "a|Hi.", "one/a.wav": 0.1, "two/b.wav": 0.1, "two/b.txt": "Ho."})
    assert f"of the audio in {tmp_path}/two, only what the listings name is read" in notices(tmp_path)


def test_times_beside_the_audio_are_not_transcripts(tmp_path):
    timed = "0 1300000 sil\n1300000 2000000 h\n"
    files = {"a.lab": timed, "a.txt": "Hello.", "b.lab": timed, "c.txt": "0 46797 She had it.", "d.txt": "1 2 3 go"}
    found = texts(listed(write_files(tmp_path, files | {f"{name}.wav": 0.1 for name in "abcd"})))
    assert found == {"a": "Hello.", "b": "<no text>", "c": "She had it.", "d": "1 2 3 go"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (dict.fromkeys(["Anna/a.wav", "Dev/a.wav", "Val/a.wav"], 0.1), [("Anna", None), ("Dev", None), ("Val", None)]),
        (
            dict.fromkeys(["train_si284/a.wav", "eval1/a.wav", "test_eval92/a.wav"], 0.1),
            [("default", "train"), ("default", "val"), ("default", "test")],
        ),
        (
            {"metadata.csv": "file_name,text\ndata/train/a.wav,One.\ndata/test/a.wav,Two.\n"},
            [("default", "train"), ("default", "test")],
        ),
    ],
)
def test_folders_are_splits_only_where_that_is_meant(tmp_path, files, expected):
    assert [(row.speaker, row.split) for row in listed(write_files(tmp_path, files))] == expected
