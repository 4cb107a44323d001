"""The big corpora, each in small, with the folders and listings that its makers describe."""

import gzip
import json
import shutil
import tracemalloc

import numpy as np
import pytest
import soundfile

import shardtts
from shardtts.corpus.combine import read_rows
from tests.corpora import RATE, manifest, rejects, tar_bytes, voice, write_rows, write_wav
from tests.in_process import run
from tests.listings import listed, notices, texts, write_files


def packed(corpus, out):
    """By id: the split, speaker, language and transcript, after the command that a user would type."""
    run(f"pack {corpus} {out} --fields audio --workers 0")
    return {
        item["id"]: (split, item["speaker"], item["language"], item["text"])
        for split in manifest(out)["splits"]
        for item in shardtts.Dataset(out, split)
    }


def labels(corpus):
    return {row.id: row.labels for row in listed(corpus) if isinstance(row, shardtts.Utterance)}


def write_opus(path, seconds, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, voice(seconds, seed, rate=16000), 16000, format="OGG", subtype="OPUS")


def write_mls(root, suffix="flac"):
    clips = {"train": ["10087_10388_000000", "2_30_000001"], "dev": ["4_50_000000"], "test": ["6_70_000000"]}
    for split, names in clips.items():
        segments = "".join(f"{name}\thttp://www.archive.org/download/a/b_64kb.mp3\t1.5\t2.5\n" for name in names)
        transcripts = "".join(f"{name}\tschön {split}\n" for name in names)
        write_files(root / split, {"transcripts.txt": transcripts, "segments.txt": segments})
        for name in names:
            speaker, book, _ = name.split("_")
            path = root / split / "audio" / speaker / book / f"{name}.{suffix}"
            write_opus(path, 0.5, int(speaker)) if suffix == "opus" else write_wav(path, 0.5, int(speaker))
    files = {
        "metainfo.txt": " SPEAKER | GENDER | PARTITION | MINUTES | BOOK ID | TITLE | CHAPTER \n"
        "  10087  |   F    |   train   | 17.148  |  10388  | Ein Buch | Kapitel 1\n"
        "    2    |   M    |   train   |  9.347  |   30    | A | B | C\n",
        "train/limited_supervision/1hr/0/handles.txt": "10087_10388_000000\n",
        "train/limited_supervision/9hr/handles.txt": "2_30_000001\n",
    }
    return write_files(root, files)


@pytest.mark.parametrize(("name", "suffix"), [("mls_german", "flac"), ("mls_german_opus", "opus")])
def test_mls_has_speakers_a_language_and_splits(tmp_path, name, suffix):
    corpus = write_mls(tmp_path / name, suffix)
    assert packed(corpus, tmp_path / "out") == {  # The ids are those that it had as a plain filelist.
        "train/10087/10388/10087_10388_000000": ("train", "10087", "de", "schön train"),
        "train/2/30/2_30_000001": ("train", "2", "de", "schön train"),
        "dev/4/50/4_50_000000": ("val", "4", "de", "schön dev"),
        "test/6/70/6_70_000000": ("test", "6", "de", "schön test"),
    }
    assert list(labels(corpus).values())[:3] == [
        {"book": "10388", "gender": "F", "limited_supervision": "1hr"},
        {"book": "30", "gender": "M", "limited_supervision": "9hr"},
        {"book": "50"},
    ]


def test_every_language_of_mls_has_its_code(tmp_path):
    names = ["dutch", "english", "french", "german", "italian", "polish", "portuguese", "spanish"]
    for name in names:
        write_files(tmp_path / f"mls_{name}_opus/train", {"transcripts.txt": "1_2_000000\ta\n"})
    rows = listed(tmp_path)
    assert [row.language for row in rows] == ["nl", "en", "fr", "de", "it", "pl", "pt", "es"]
    assert len({row.speaker for row in rows}) == len(names)


def test_mls_in_a_renamed_folder_asks_for_its_language_and_a_flag_gives_it(tmp_path):
    corpus = write_mls(tmp_path / "books")
    assert any("give --language" in notice for notice in notices(corpus))
    corpus = corpus.rename(tmp_path / "mls_portuguese")
    assert (listed(corpus, language="pt-br")[0].language, len(notices(corpus, language="pt-br"))) == ("pt-br", 1)
    assert "is in the language pt, and is read as en" in notices(corpus, language="en")[1]


@pytest.mark.parametrize("given", ["train", "train/transcripts.txt"])
def test_a_part_of_mls_has_the_ids_of_a_filelist(tmp_path, monkeypatch, given):
    monkeypatch.chdir(corpus := write_mls(tmp_path / "mls_german"))
    (corpus / "train/audio/2/30/2_30_000001.flac").rename(corpus / "train/audio/2_30_000001.flac")
    (corpus / "train/audio/10087/10388/10087_10388_000000.flac").rename(corpus / "train/audio/10087_10388_000000.flac")
    as_filelist = [(row.id, row.audio) for row in listed(given, layout="filelist")]
    assert [(row.id, row.audio) for row in listed(given)] == as_filelist
    assert [(row.speaker, row.language) for row in listed(given)] == [("10087", "de"), ("2", "de")]


def test_mls_keeps_its_speakers_after_a_spreadsheet_has_saved_it(tmp_path):
    write_files(tmp_path / "mls_english/train", {"transcripts.txt": '"1_2_000000"\t"a ""b"""\n1_2_000001\tc\td\n'})
    good, bad = listed(tmp_path)
    assert (good.speaker, good.text, bad.kind) == ("1", 'a "b"', "malformed row")


@pytest.mark.parametrize("listing", ["GigaSpeech.json", "ProsodyLabeling/000001-010000.txt"])
def test_an_empty_download_is_not_taken_for_audio_without_a_listing(tmp_path, listing):
    corpus = write_files(tmp_path / "c", {listing: "", "Wave/000001.wav": 0.5})
    with pytest.raises(shardtts.Error, match=r"cut short|lists no utterances"):
        shardtts.pack_corpus(corpus, tmp_path / "out", workers=0)


def test_three_numbers_are_no_speaker_outside_mls(tmp_path):
    write_files(tmp_path, {"transcripts.txt": "2024_01_000001\tHello.", "2024_01_000001.wav": 0.1})
    assert [(row.speaker, row.text) for row in listed(tmp_path)] == [("default", "Hello.")]


def write_hifitts(root):
    parts = [(92, "clean", "train"), (6097, "clean", "train"), (6097, "other", "dev"), (9017, "clean", "test")]
    for seed, (reader, quality, split) in enumerate(parts):
        audio = f"audio/{reader}_{quality}/10425/book_{seed}.flac"
        write_wav(root / audio, 0.5, seed)
        spellings = {"text": "mister one", "text_no_preprocessing": "Mr. 1,", "text_normalized": "Mister One,"}
        write_rows(
            root / f"{reader}_manifest_{quality}_{split}.json",
            [{"audio_filepath": audio, "duration": 0.5, **spellings}],
        )
    return write_files(root, {"readers_books_clean.txt": "92 10425\n", "books_bandwidth.tsv": "READER\tBOOK\n92\t1\n"})


def test_hifitts_has_its_readers_and_splits_from_the_names_of_its_listings(tmp_path):
    corpus = write_hifitts(tmp_path / "hi_fi_tts_v0")
    assert packed(corpus, tmp_path / "out") == {
        "92_clean/10425/book_0": ("train", "92", "en", "Mister One,"),
        "6097_clean/10425/book_1": ("train", "6097", "en", "Mister One,"),
        "6097_other/10425/book_2": ("val", "6097", "en", "Mister One,"),
        "9017_clean/10425/book_3": ("test", "9017", "en", "Mister One,"),
    }
    expected = {"quality": "other", "gender": "M", "text_no_preprocessing": "Mr. 1,"}
    assert labels(corpus)["6097_other/10425/book_2"] == expected
    packed(" ".join(map(str, corpus.glob("*.json"))), tmp_path / "one_by_one")
    assert tar_bytes(tmp_path / "one_by_one") == tar_bytes(tmp_path / "out")


def test_a_flag_names_a_reader_of_hifitts(tmp_path):
    listing = write_hifitts(tmp_path) / "92_manifest_clean_train.json"
    assert [(row.id, row.speaker) for row in listed(listing, speaker="cori")] == [("92_clean/10425/book_0", "cori")]
    assert "cori replaces them" in notices(listing, speaker="cori")[1]


def write_libriheavy(root, folder):
    for seed, subset in enumerate(["small", "medium", "dev", "test_clean", "test_other_large"]):
        name = f"small/10{seed}/a_test_of_time/01_64kb"
        source = {"type": "file", "channels": [0], "source": f"download/librilight/{name}.flac"}
        write_wav(root / source["source"], 2, seed)
        write_files(root, {f"download/librilight/{name}.json": json.dumps({"speaker": f"10{seed}", "snr": 9.5})})
        custom = {"texts": ['"Why?" she asked. ', "WHY SHE ASKED"], "pre_texts": ["Before.", "BEFORE"], "begin_byte": 7}
        part = {"id": f"{name}_0", "start": 0, "duration": 0.5, "channel": 0, "custom": custom}
        cut = {
            "id": f"{name}_0",
            "start": 1,
            "duration": 0.5,
            "channel": 0,
            "type": "MonoCut",
            "supervisions": [{**part, "recording_id": name, "language": "English", "speaker": f"10{seed}"}],
            "recording": {"id": name, "sources": [source], "sampling_rate": RATE},
        }
        (root / folder).mkdir(exist_ok=True)
        (root / folder / f"libriheavy_cuts_{subset}.jsonl.gz").write_bytes(gzip.compress(json.dumps(cut).encode()))
    return root


@pytest.mark.parametrize("folder", [".", "raw"])
def test_libriheavy_has_the_book_s_text_and_keeps_dev_and_test_apart(tmp_path, folder):
    corpus = write_libriheavy(tmp_path / "libriheavy", folder)
    assert packed(corpus, tmp_path / "out") == {
        f"small/10{n}/a_test_of_time/01_64kb_0": (split, f"10{n}", "en", '"Why?" she asked.')
        for n, split in enumerate(["train", "train", "val", "test", "test"])
    }
    item = shardtts.Dataset(tmp_path / "out", "test")["small/103/a_test_of_time/01_64kb_0"]
    assert item["labels"] == {"subset": "test_clean", "asr_text": "WHY SHE ASKED", "begin_byte": 7}
    assert np.array_equal(item["audio"] * 32768, voice(2, 3)[RATE:][: RATE // 2])
    assert not any("training data" in notice for notice in notices(corpus))


def test_libriheavy_finds_its_audio_under_an_audio_root(tmp_path):
    corpus = write_libriheavy(tmp_path / "libriheavy", ".")
    audio = (corpus / "download/librilight").rename(tmp_path / "light")
    assert listed(corpus, audio_root=audio)[0].audio == str(audio / "small/101/a_test_of_time/01_64kb.flac")


def gigaspeech_recording(name, segments):
    """`segments` has a text and subsets for each."""
    return {
        "title": "A title",
        "aid": name,
        "path": f"audio/podcast/P0001/{name}.opus",
        "source": "podcast",
        "category": "N/A",
        "duration": 4.0,
        "segments": [
            {
                "sid": f"{name}_S{number}",
                "speaker": "N/A",
                "begin_time": number,
                "end_time": number + 0.7,
                "text_raw": "",
                "text_tn": text,
                "subsets": [f"{{{subset}}}" for subset in subsets.split()],
            }
            for number, (text, subsets) in enumerate(segments)
        ],
    }


def write_gigaspeech(root, recordings, absent=(), indent=2):
    for seed, name in enumerate(name for name in recordings if name not in absent):
        write_opus(root / f"audio/podcast/P0001/{name}.opus", 4, seed)
    audios = [gigaspeech_recording(name, segments) for name, segments in recordings.items()]
    listing = {"dataset": "GigaSpeech", "language": "EN", "version": "v1.0.0", "audios": audios}
    return write_files(root, {"GigaSpeech.json": json.dumps(listing, indent=indent)})


GIGASPEECH = {
    "POD1": [("WELL <COMMA> IS IT <QUESTIONMARK>", "XL L M S XS"), ("NO <PERIOD> GO <EXCLAMATIONPOINT>", "XL L")],
    "POD2": [("<MUSIC>", "DEV"), ("IT'S DEV", "DEV"), ("<SIL>", "DEV")],
    "POD3": [("<NOISE>", "TEST"), ("<OTHER>", "TEST"), ("A TEST", "TEST")],
    "POD4": [("LARGE", "XL"), ("UNCHECKED", "")],
    "POD5": [],
}


@pytest.mark.parametrize("indent", [2, None])
def test_gigaspeech_has_segments_with_punctuation_and_no_garbage(tmp_path, indent):
    corpus, out = write_gigaspeech(tmp_path / "giga", GIGASPEECH, indent=indent), tmp_path / "out"
    assert packed(corpus, out) == {
        "POD1_S0": ("train", "POD1", "en", "WELL, IS IT?"),
        "POD1_S1": ("train", "POD1", "en", "NO. GO!"),
        "POD2_S1": ("val", "POD2", "en", "IT'S DEV"),
        "POD3_S2": ("test", "POD3", "en", "A TEST"),
        "POD4_S0": ("train", "POD4", "en", "LARGE"),
    }
    assert sorted(rejects(out)) == ["POD2_S0", "POD2_S2", "POD3_S0", "POD3_S1", "POD4_S1"]
    assert rejects(out)["POD2_S0"] == "excluded: its makers mark it as <MUSIC>"
    item = shardtts.Dataset(out)["POD1_S1"]
    assert (len(item["audio"]), item["labels"]) == (15435, {"subset": "L", "recording": "POD1", "source": "podcast"})
    assert "each recording counts as one" in notices(corpus / "GigaSpeech.json")[1]


def test_a_subset_of_gigaspeech_misses_only_its_own_recordings(tmp_path):
    recordings = {
        name: [("A", "XL XS" if name < "POD4" else "XL")] for name in ("POD1", "POD2", "POD3", "POD4", "POD5")
    }
    corpus = write_gigaspeech(tmp_path, recordings, absent=("POD3", "POD4", "POD5"))
    assert list(texts(listed(corpus))) == ["POD1_S0", "POD2_S0", "POD3_S0"]
    assert notices(corpus)[-1].endswith("these recordings are passed over: 2 of XL")
    shutil.rmtree(corpus / "audio")
    assert len(listed(corpus)) == len(recordings)


def test_a_fault_in_gigaspeech_is_named(tmp_path):
    listing = write_gigaspeech(tmp_path, GIGASPEECH) / "GigaSpeech.json"
    content = listing.read_text()
    listing.write_text(content.replace('"begin_time": 0', '"begin_time": "soon"', 1), encoding="utf-8-sig")
    assert list(texts(listed(tmp_path)).values())[:2] == ["<malformed row>", "NO. GO!"]
    listing.write_text(content[: content.index("POD3_S1")])
    with pytest.raises(shardtts.Error, match=r"GigaSpeech\.json is damaged or cut short after the recording POD2"):
        listed(tmp_path)


@pytest.mark.parametrize(
    ("value", "flag"),
    [("[" * 65 + "]" * 65, "max_json_depth"), (json.dumps('\\" [{' * 2**18), "max_line_chars")],
    ids=["deep", "long"],
)
def test_gigaspeech_keeps_to_the_limits(tmp_path, value, flag):
    listing = write_gigaspeech(tmp_path, GIGASPEECH, indent=None) / "GigaSpeech.json"
    expected = texts(listed(tmp_path))
    listing.write_text(listing.read_text().replace('"aid"', f'"title": {value}, "aid"', 1))
    with pytest.raises(shardtts.Error, match=rf"GigaSpeech\.json .*--{flag}"):
        listed(tmp_path)
    assert texts(listed(tmp_path, **{flag: 2**22})) == expected


def test_gigaspeech_is_not_held_in_memory(tmp_path):
    recordings = {f"POD{number}": [("A LONG LINE " * 400, "XL")] * 10 for number in range(200)}
    listing = write_gigaspeech(tmp_path, recordings, absent=recordings, indent=None) / "GigaSpeech.json"
    tracemalloc.start()
    try:
        count, (_, peak) = sum(1 for _ in read_rows(tmp_path)), tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert count == 2000
    assert peak < listing.stat().st_size / 4


def emilia_row(language, batch, name):
    return {
        "wav": f"{language}_B{batch:05}/{language}_B{batch:05}_S00000/mp3/{name}.mp3",
        "text": " Hallo.",
        "duration": 0.5,
        "speaker": f"{language}_B{batch:05}_S00000",
        "language": language.lower(),
        "dnsmos": 3.25,
    }


def test_emilia_s_first_release_is_read_from_all_its_listings(tmp_path):
    expected = {}
    for language, batches in {"DE": 2, "EN": 33}.items():  # More than are opened to see what a folder holds.
        for batch in range(batches):
            name, folder = f"{language}_B{batch:05}_S00000_W000000", tmp_path / "raw" / language
            row = {"id": name, **emilia_row(language, batch, name)}
            write_wav(folder / row["wav"], 0.3, len(expected))
            write_rows(folder / f"{language}_B{batch:05}.jsonl", [row])
            expected[f"{language}/{name}"] = (f"{language}/{row['speaker']}", language.lower(), "Hallo.")
    assert {name: values[1:] for name, values in packed(tmp_path / "raw", tmp_path / "out").items()} == expected


@pytest.mark.parametrize(("top", "id_key"), [("Emilia", "id"), ("Emilia-YODAS", "_id")])
def test_emilia_s_tars_have_speakers_and_languages(tmp_path, top, id_key):
    for seed, language in enumerate(["DE", "KO"]):
        name = f"{language}_tKvm-Uv_W000000"
        members = {
            f"{name}.mp3": 0.5 + seed,
            f"{name}.json": json.dumps({id_key: name, **emilia_row(language, 0, name)}),
        }
        shutil.make_archive(
            tmp_path / top / language / f"{language}-B000000", "tar", write_files(tmp_path / language, members)
        )
    assert packed(tmp_path / top, tmp_path / "out") == {
        f"{code}/{code}_tKvm-Uv_W000000": ("train", f"{code}/{code}_B00000_S00000", code.lower(), "Hallo.")
        for code in ("DE", "KO")
    }


def write_jsut(root):
    files = {
        "README_en.txt": "JSUT: a corpus\n",
        "basic5000/transcript_utf8.txt": "BASIC5000_0001:水を買う。\nBASIC5000_0002:時刻は10:30です。\n",
        "basic5000/recording_info.txt": "BASIC5000_0001-0002: 2017/01/01\n",
        "basic5000/wav/BASIC5000_0001.wav": 0.5,
        "basic5000/wav/BASIC5000_0002.wav": 0.5,
        "travel1000/transcript_utf8.txt": "TRAVEL1000_0001:駅はどこですか。\n",
        "travel1000/wav/TRAVEL1000_0001.wav": 0.5,
    }
    return write_files(root, files)


def test_the_subsets_of_jsut_are_one_corpus_of_one_voice(tmp_path):
    corpus = write_jsut(tmp_path / "jsut_ver1.1")
    assert packed(corpus, tmp_path / "out") == {
        "basic5000/BASIC5000_0001": ("train", "jsut", "ja", "水を買う。"),
        "basic5000/BASIC5000_0002": ("train", "jsut", "ja", "時刻は10:30です。"),
        "travel1000/TRAVEL1000_0001": ("train", "jsut", "ja", "駅はどこですか。"),
    }
    for given in ("travel1000", "travel1000/transcript_utf8.txt"):
        assert labels(corpus / given) == {"TRAVEL1000_0001": {"subset": "travel1000"}}


def test_jvs_has_a_speaker_for_each_folder(tmp_path):
    for speaker in ("jvs001", "jvs002"):
        files = {"transcripts_utf8.txt": "VOICEACTRESS100_001:また。\n", "wav24kHz16bit/VOICEACTRESS100_001.wav": 0.1}
        write_files(tmp_path / speaker / "parallel100", files)
    assert [(row.speaker, row.text, row.audio) for row in listed(tmp_path)] == [
        (f"{name}/{name}", "また。", f"{tmp_path}/{name}/parallel100/wav24kHz16bit/VOICEACTRESS100_001.wav")
        for name in ("jvs001", "jvs002")
    ]


def write_arctic(root):
    for seconds, name in [(0.8, "aew"), (0.9, "slt")]:
        files = {
            "etc/txt.done.data": '( arctic_a0001 "Author (of it), etc." )\n(arctic_b0002 "He said \\"no\\".")\n',
            "wav/arctic_a0001.wav": seconds,
            "wav/arctic_b0002.wav": seconds,
            "lab/arctic_a0001.lab": "#\n0.18 125 pau\n0.32 125 ao\n",
        }
        write_files(root / f"cmu_us_{name}_arctic", files)
    return root


def test_the_voices_of_arctic_are_one_corpus(tmp_path):
    corpus = write_arctic(tmp_path / "arctic")
    assert packed(corpus, tmp_path / "out") == {
        f"cmu_us_{speaker}_arctic/{name}": ("train", speaker, "en", text)
        for speaker in ("aew", "slt")
        for name, text in {"arctic_a0001": "Author (of it), etc.", "arctic_b0002": 'He said "no".'}.items()
    }
    for given in ("cmu_us_slt_arctic", "cmu_us_slt_arctic/etc/txt.done.data"):
        assert labels(corpus / given)["arctic_a0001"] == {"gender": "F", "accent": "American"}


def test_another_festvox_voice_is_not_taken_for_english(tmp_path):
    write_files(tmp_path, {"txt.done.data": '( hin_0001 " नमस्ते " )\n( hin_0002 "cut\n', "wav/hin_0001.wav": 0.1})
    rows = listed(tmp_path)
    assert (texts(rows), rows[0].language) == ({"hin_0001": "नमस्ते", "hin_0002": "<malformed row>"}, "und")


def write_baker(root):
    lines = [
        "000001\t他说#2你好#4。",
        "\tta1 shuo1 ni2 hao3",
        "000002\t走吧#4！",
        "000003\t好#1，好#4。",
        "\thao3 hao3",
    ]
    files = {"ProsodyLabeling/000001-010000.txt": "\r\n".join(lines), "PhoneLabeling/000001.interval": "File type"}
    return write_files(root, files | {f"Wave/00000{number}.wav": 0.5 for number in (1, 2, 3)})


def test_baker_has_plain_text_and_a_lost_line_of_pinyin_shifts_nothing(tmp_path):
    corpus = write_baker(tmp_path / "BZNSYP")
    assert packed(corpus, tmp_path / "out") == {
        f"Wave/00000{number}": ("train", "baker", "zh", text)
        for number, text in enumerate(["他说你好。", "走吧！", "好，好。"], 1)
    }
    assert list(labels(corpus / "ProsodyLabeling/000001-010000.txt").values()) == [
        {"prosody": "他说#2你好#4。", "pinyin": "ta1 shuo1 ni2 hao3"},
        {"prosody": "走吧#4！"},
        {"prosody": "好#1，好#4。", "pinyin": "hao3 hao3"},
    ]


@pytest.mark.parametrize("write", [write_jsut, write_arctic, write_baker])
def test_the_ids_are_those_of_the_audio_alone(tmp_path, write):
    assert list(texts(listed(write(tmp_path)))) == list(texts(listed(tmp_path, layout="audio")))


def test_a_listing_that_a_user_made_goes_before_the_makers(tmp_path):
    write_files(write_baker(tmp_path), {"metadata.csv": "Wave/000001.wav|Mine."})
    assert texts(listed(tmp_path)) == {"Wave/000001": "Mine."}


def test_emilia_s_tars_may_be_unpacked(tmp_path):
    files = {f"B0/{name}.json": json.dumps({"id": name, **emilia_row("DE", 0, name)}) for name in "abcd"}
    files |= {f"B0/{name}.mp3": 0.1 for name in "abce"} | {"B0/c.json": "{", "B0/info.json": '{"size": 4}'}
    rows = listed(write_files(tmp_path, files))
    assert texts(rows) == {
        "B0/a": "Hallo.",
        "B0/b": "Hallo.",
        "B0/c": "<malformed row>",
        "B0/d": "<missing audio>",
        "B0/e": "<no text>",
    }
    assert (rows[0].speaker, rows[0].language, rows[0].labels) == ("DE_B00000_S00000", "de", {"dnsmos": 3.25})


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.json": '{"gain": 3}', "b.json": '{"gain": 4}'}, {"a": "", "b": ""}),
        ({"a.json": '{"text": "Heard."}'}, {"a": "", "b": ""}),
        ({"a.json": '{"text": "Heard."}', "a.txt": "Said.", "b.txt": "Too."}, {"a": "Said.", "b": "Too."}),
    ],
)
def test_other_json_beside_audio_is_only_mentioned(tmp_path, files, expected):
    assert texts(listed(write_files(tmp_path, {"a.wav": 0.1, "b.wav": 0.1, **files}))) == expected
    assert f"and not {tmp_path}/a.json" in notices(tmp_path)[0]


def test_a_listing_of_one_row_may_lie_beside_other_json(tmp_path):
    files = {"ljs.json": '{"audio_filepath": "a.wav", "text": "Hi."}', "a.json": '{"gain": 3}', "a.wav": 0.1}
    assert texts(listed(write_files(tmp_path, files))) == {"a": "Hi."}
