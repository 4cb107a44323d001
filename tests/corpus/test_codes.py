"""Codes that were computed elsewhere are read from each form of corpus, or refused with their place and the cause."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import shardtts
from shardtts.errors import CorpusError
from tests.corpora import RATE, read_rows, rejects, write_rows, write_wav
from tests.corpora_of_codes import (
    CLASSES,
    FLAGS,
    FRAME_RATE,
    as_lists,
    keys,
    npy,
    pack_codes,
    random_codes,
    rows_with,
    stored_codes,
    text_of,
    write_parquet,
    write_tar,
)
from tests.in_process import attempt, run, values_of

CODES = random_codes(6)


def parquet_codebooks_first(folder):
    return write_parquet(folder / "a.parquet", rows_with(CODES)), keys()


def parquet_frames_first(folder):
    write_parquet(folder / "a.parquet", rows_with(CODES, np.transpose))
    return folder, keys(shape="frames,8")


def parquet_of_fixed_lists(folder):
    kind = pa.large_list(pa.list_(pa.uint16(), 8))
    table = pa.Table.from_pylist(rows_with(CODES, np.transpose))
    pq.write_table(table.set_column(2, "codes", table["codes"].cast(kind)), folder / "a.parquet")
    return folder, keys(shape="frames,8")


def parquet_of_batches_of_one(folder):
    return write_parquet(folder / "a.parquet", rows_with(CODES, lambda array: array[None])), keys()


def jsonl_whose_audio_is_elsewhere(folder):
    rows = [
        {"audio": f"./wavs/{row['id']}.wav", "text": row["text"], "audio_codes": row["codes"]}
        for row in rows_with(CODES, np.transpose)
    ]
    write_rows(folder / "train_with_codes.jsonl", rows)
    return folder, keys("audio_codes", "frames,8")


def jsonl_without_audio(folder):
    write_rows(folder / "encoded.jsonl", rows_with(CODES))
    return folder, keys()


def csv_with_lists_as_text(folder):
    lines = [f'{row["id"]},{row["text"]},"{json.dumps(row["codes"])}"\n' for row in rows_with(CODES)]
    (folder / "metadata.csv").write_text("id,text,codes\n" + "".join(lines))
    return folder, keys()


def tar_with_json(folder):
    members = {f"{name}.npy": npy(array.astype(np.int16)) for name, array in CODES.items()}
    write_tar(folder / "a.tar", members | {f"{name}.json": {"text": text_of(name)} for name in CODES})
    return folder, keys("npy")


def tar_with_txt_and_other_arrays(folder):
    members = {f"{name}.codes.npy": npy(np.asfortranarray(array, ">u2")) for name, array in CODES.items()}
    members |= {f"{name}.voice.npy": npy(np.ones(3)) for name in CODES}
    members |= {f"{name}.txt": text_of(name).encode() for name in CODES}
    return write_tar(folder / "a.tar", members), keys("codes.npy")


def tar_with_a_listing_beside_it(folder):
    write_tar(folder / "audios/shard-000000.tar", {f"{name}.npy": npy(array) for name, array in CODES.items()})
    (folder / "txts").mkdir()
    rows = [{"id": name, "audio_path": f"/gone/{name}.wav", "text": text_of(name)} for name in reversed(CODES)]
    write_rows(folder / "txts/shard-000000.jsonl", rows)
    return folder, keys("npy")


def tar_with_codes_in_json(folder):
    return write_tar(folder / "a.tar", {f"{row['id']}.json": row for row in rows_with(CODES)}), keys()


def utterances(folder):
    return [shardtts.Utterance(id=name, text=text_of(name), codes=array) for name, array in CODES.items()], keys()


FORMS = [
    parquet_codebooks_first,
    parquet_frames_first,
    parquet_of_fixed_lists,
    parquet_of_batches_of_one,
    jsonl_whose_audio_is_elsewhere,
    jsonl_without_audio,
    csv_with_lists_as_text,
    tar_with_json,
    tar_with_txt_and_other_arrays,
    tar_with_a_listing_beside_it,
    tar_with_codes_in_json,
    utterances,
]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "corpus").mkdir()
    return tmp_path / "corpus"


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_codes_texts_and_lengths(form, folder, tmp_path):
    corpus, overrides = form(folder)
    pack_codes(corpus, tmp_path / "out", overrides, max_rejected=0)
    items = values_of(tmp_path / "out")
    assert {name: item["codes"] for name, item in items.items()} == as_lists(CODES)
    for name, item in items.items():
        assert (item["text"], item["labels"]) == (text_of(name), {})
        assert item["num_samples"] == CODES[name].shape[1] * RATE // FRAME_RATE
    data = shardtts.Dataset(tmp_path / "out")
    assert (data.num_classes["codes"], data[0]["codes"].dtype) == (CLASSES, np.int16)


@pytest.mark.parametrize("form", [form for form in FORMS if form not in (csv_with_lists_as_text, utterances)])
def test_without_the_flags_the_error_names_them(form, folder, tmp_path):
    corpus, overrides = form(folder)
    if form is tar_with_a_listing_beside_it:
        corpus /= "audios"
    status, output = attempt(f"pack {corpus} {tmp_path}/out --workers 0")
    assert status != 0
    assert f"--codes.column {overrides['codes.column']}, with the codec's --codes.classes and --codes.frame_r" in output
    assert not list(tmp_path.glob("out/**/*.idx"))


@pytest.mark.parametrize("form", FORMS)
def test_a_field_that_needs_audio_is_refused_before_any_work(form, folder, tmp_path):
    corpus, overrides = form(folder)
    with pytest.raises(CorpusError, match=r"(?i)without audio.*tokens,codes"):
        pack_codes(corpus, tmp_path / "out", overrides, fields=["codes", "mel"])
    assert not (tmp_path / "out").exists()


def test_a_flat_column_is_one_codebook_and_rows_without_ids_are_numbered(folder, tmp_path):
    rows = [{"text": "red", "speech_token": [0, 65535, *range(48)], "spk": "ana", "duration": 1.04}] * 2
    corpus = write_parquet(folder / "part.parquet", rows)
    flags = "--fields tokens,codes --codes.column speech_token --codes.classes 65536 --codes.frame_rate 50"
    run(f"pack {corpus} {tmp_path}/out {flags} --workers 0 --val 0")
    items = values_of(tmp_path / "out")
    assert items.keys() == {"part/1", "part/2"}
    item = items["part/1"]
    assert (item["codes"], item["num_samples"], item["speaker"]) == ([rows[0]["speech_token"]], RATE, "ana")


@pytest.mark.parametrize(
    ("lines", "utterance_id", "text"),
    [
        (["text,speaker,codes", 'red,ana,"{}"'], "encoded/2", "red"),
        (["id,codes", 'a,"{}"'], "a", ""),
        (["codes\tmood", "{}\tsad"], "encoded/2", ""),
    ],
)
def test_the_column_of_codes_is_enough_for_a_header(lines, utterance_id, text, folder, tmp_path):
    codes = list(range(30))
    (folder / "encoded.csv").write_text("\n".join(lines).format(codes))
    pack_codes(folder, tmp_path / "out", keys(shape="frames"), fields=["codes"])
    [item] = values_of(tmp_path / "out").values()
    assert (item["id"], item["text"], item["codes"]) == (utterance_id, text, [codes])


def test_a_table_without_the_column_is_told_its_columns(folder, tmp_path):
    corpus, overrides = csv_with_lists_as_text(folder)
    with pytest.raises(CorpusError, match=r"metadata.csv:1: there is no column Codes, only id, text, codes"):
        pack_codes(corpus, tmp_path / "out", overrides | {"codes.column": "Codes"})


@pytest.mark.parametrize("flag", ["", "--dry_run"])
def test_a_column_that_no_field_takes_is_pointed_out(flag, folder, tmp_path):
    write_wav(folder / "u0.wav", 1)
    write_rows(folder / "a.jsonl", [{"audio": "u0.wav", "codes": list(range(FRAME_RATE))}])
    command = f"pack {folder} {tmp_path}/out {FLAGS} --codes.column codes {flag} --fields audio"
    assert "codes.column has no effect, as --fields does not name codes" in run(command)
    assert "no effect" not in run(f"{command},code_durations")


def test_nested_codes_need_their_shape(folder, tmp_path):
    corpus = write_parquet(folder / "a.parquet", rows_with(random_codes(2, first=1)))
    status, output = attempt(f"pack {corpus} {tmp_path}/out {FLAGS} --codes.column codes")
    assert status != 0
    assert "a.parquet:1: codes of another shape: it is (8, 11)" in output
    assert "--codes.shape 8,frames with the codebooks first, or else frames,11" in output


def test_wrong_settings_stop_a_long_corpus_at_its_start(tmp_path):
    corpus = (shardtts.Utterance(id=str(number), text="red", codes=[CLASSES] * 9) for number in range(1000))
    with pytest.raises(CorpusError, match="first 100 rows were all refused; 99: code out of range"):
        pack_codes(corpus, tmp_path / "out", keys(shape="frames"))
    assert next(corpus).id == "100"


@pytest.mark.parametrize("form", [parquet_codebooks_first, jsonl_whose_audio_is_elsewhere, tar_with_json])
def test_a_mistyped_column_is_told_the_right_one(form, folder, tmp_path):
    corpus, overrides = form(folder)
    with pytest.raises(CorpusError, match=f"could be one of: {overrides['codes.column']}$"):
        pack_codes(corpus, tmp_path / "out", overrides | {"codes.column": "tokens"})


GOOD = [[1, 2, 3], [4, 5, 6]]
BAD_LISTS = [
    ([[1, 2, 1024], [4, 5, 6]], "code out of range: one is 1024, and codes.classes allows 0 to 1023"),
    ([[1, 2, 3], [4, -1, 6]], "code out of range: one is -1"),
    ([[1, 2, 3], [4, 5]], "bad codes: their lists differ in length"),
    ([[1, 2, 3], None], "bad codes: their lists differ in length"),
    ([[1, 2, 3], [4, None, 6]], "bad codes: they hold None"),
    ([], "bad codes: they are empty"),
    ([[], []], "bad codes: they are empty"),
    ([[1, 2], [3, 4], [5, 6]], "codes of another shape: it is (3, 2), and codes.shape is 2,frames"),
    (None, "no codes: it has nothing in codes"),
]
BAD_JSON = [
    ([[1, 2, 3], [4, 5, 6.0]], "bad codes: they hold 6.0"),
    ([[1, 2, 3], [4, 5, True]], "bad codes: they hold True"),
    ([[1, 2, 3], [4, 5, "6"]], "bad codes: they hold '6'"),
    ([[1, 2, 3], [4, 5, 2**70]], "bad codes: they hold a number of more than 64 bits"),
    ([1, 2, 3], "codes of another shape: it is (3,)"),
    (7, "codes of another shape: it is ()"),
    ({"a": 1}, "bad codes: they hold {'a': 1}"),
    ("a.npy", "bad codes: 'a.npy' is text"),
    (" ", "no codes: it has nothing in codes"),
]


def assert_rejected(out, places, cases):
    listed = read_rows(out / "rejected.jsonl")
    for entry, place, (_, cause) in zip(listed, places, cases, strict=True):
        assert entry["source"].endswith(place)
        assert entry["reason"].startswith(cause)
    assert stored_codes(out) == {"good": GOOD}


@pytest.mark.parametrize(("name", "cases"), [("a.parquet", BAD_LISTS), ("a.jsonl", BAD_LISTS + BAD_JSON)])
def test_bad_lists_are_rejected_with_their_file_row_and_cause(name, cases, folder, tmp_path):
    rows = [{"id": f"u{number}", "text": "a", "codes": codes} for number, (codes, _) in enumerate(cases)]
    write = write_parquet if name == "a.parquet" else write_rows
    write(folder / name, [*rows, {"id": "good", "text": "a", "codes": GOOD}])
    pack_codes(folder / name, tmp_path / "out", keys(shape="2,frames"), max_rejected=1)
    assert_rejected(tmp_path / "out", [f"{name}:{number + 1}" for number in range(len(cases))], cases)


class LeavesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_bad_arrays_are_rejected_and_none_is_unpickled(folder, tmp_path):
    unreadable = "bad codes: they are no .npy file of plain numbers"
    cases = [
        (npy(np.array([LeavesAFile(tmp_path / "ran")])), f"{unreadable}: Object arrays"),
        (npy(np.array(GOOD))[:-1], unreadable),
        (b"", unreadable),
        (npy(np.array(GOOD, np.float32)), "bad codes: they are float32"),
        (npy(np.ones((2, 3), bool)), "bad codes: they are bool"),
        (npy(np.ones((2, 0), int)), "bad codes: they are empty"),
        (npy(np.ones((2, 2, 3), int)), "codes of another shape: it is (2, 2, 3)"),
    ]
    members = {f"u{number}.npy": data for number, (data, _) in enumerate(cases)}
    corpus = write_tar(folder / "a.tar", members | {"good.npy": npy(np.array(GOOD))})
    pack_codes(corpus, tmp_path / "out", keys("npy", "2,frames"), fields=["codes"], max_rejected=1)
    assert_rejected(tmp_path / "out", [f"a.tar:{name}" for name in members], cases)
    assert not (tmp_path / "ran").exists()


def test_a_listing_beside_a_tar_must_agree_with_it(folder, tmp_path):
    corpus, overrides = tar_with_a_listing_beside_it(folder)
    listing = folder / "txts/shard-000000.jsonl"
    write_rows(listing, [{"id": name, "text": "red"} for name in ("u0", "u1", "u2", "u3", "u3", "u4", "u9")])
    pack_codes(corpus, tmp_path / "out", overrides, max_rejected=1)
    kinds = {name: reason.partition(":")[0] for name, reason in rejects(tmp_path / "out").items()}
    assert kinds == {"u3": "ambiguous text", "u5": "no text", "u9": "no codes"}


def test_a_listed_duration_is_held_against_the_frames(folder, tmp_path):
    rows = [{"id": str(seconds), "text": "red", "codes": [1] * 125, "duration": seconds} for seconds in (9.9, 10.42)]
    corpus = write_parquet(folder / "a.parquet", rows)
    pack_codes(corpus, tmp_path / "out", keys(shape="frames", frame_rate=12.5), max_rejected=1)
    assert values_of(tmp_path / "out")["9.9"]["num_samples"] == 10 * RATE
    assert rejects(tmp_path / "out") == {
        "10.42": "codes of another length: 125 frames last 10.00 s at a codes.frame_rate of 12.5, "
        "and the listed duration is 10.42 s"
    }


def test_a_row_group_of_huge_cells_is_refused_unread(folder, tmp_path):
    corpus = write_parquet(folder / "a.parquet", [{"text": "red", "codes": [0] * 1000}])
    with pytest.raises(CorpusError, match="1,000 codes a row, more than --max_member_bytes"):
        pack_codes(shardtts.Corpus(corpus, max_member_bytes=4000), tmp_path / "out", keys(shape="frames"))


@pytest.mark.parametrize("name", ["a.parquet", "a.tar", "a.jsonl"])
def test_audio_and_codes_are_kept_together_if_their_lengths_agree(name, folder, tmp_path):
    rows = rows_with(CODES)
    seconds = {key: array.shape[1] / FRAME_RATE for key, array in CODES.items()} | {"u5": 2}
    wavs = {key: write_wav(folder / f"{key}.wav", length + 0.02).read_bytes() for key, length in seconds.items()}
    if name == "a.parquet":
        write_parquet(folder / name, [row | {"audio": {"bytes": wavs[row["id"]], "path": None}} for row in rows])
    elif name == "a.tar":
        members = {f"{key}.npy": npy(array) for key, array in CODES.items()}
        write_tar(folder / name, members | {f"{key}.wav": data for key, data in wavs.items()})
    else:
        write_rows(folder / name, [row | {"audio": f"{row['id']}.wav"} for row in rows])
    overrides = keys("npy" if name == "a.tar" else "codes")
    pack_codes(folder / name, tmp_path / "both", overrides, fields=["audio", "mel", "codes"], max_rejected=0.5)
    for key, item in values_of(tmp_path / "both").items():
        assert (item["codes"], len(item["audio"])) == (CODES[key].tolist(), round((seconds[key] + 0.02) * RATE))
    assert rejects(tmp_path / "both").keys() == {"u5"}
    assert rejects(tmp_path / "both")["u5"].endswith("and the audio is 2.02 s")

    result = pack_codes(folder / name, tmp_path / "alone", overrides, fields=["codes"])
    assert (stored_codes(tmp_path / "alone"), result.computed) == (as_lists(CODES), {"codes": 6})


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"codes.shape": "8"}, "codes.shape is '8'; it must be frames, or such as 8,frames"),
        ({"codes.shape": "0,frames"}, "codes.shape is '0,frames'"),
        ({"codes.frame_rate": 0}, "codes.frame_rate is 0"),
        ({"codes.classes": 1}, "codes.classes is 1"),
        ({"codes.model": "kyutai/mimi"}, "sets both codes.model and codes.column"),
        ({"audio.steps": ["trim"]}, "would cut the audio and not the corpus's codes"),
    ],
)
def test_bad_settings_are_refused(changed, message, folder, tmp_path):
    with pytest.raises(shardtts.UsageError, match=message):
        pack_codes(folder, tmp_path / "out", keys() | changed, fields=["audio", "codes"])


def test_a_relative_path_is_read_where_the_program_now_is(tmp_path, monkeypatch):
    for count in (3, 5):
        (folder := tmp_path / str(count)).mkdir()
        monkeypatch.chdir(folder)
        write_parquet(folder / f"{count}.parquet", rows_with(random_codes(count)))
        pack_codes(f"{count}.parquet", "out")
        assert len(shardtts.Dataset("out")) == count
