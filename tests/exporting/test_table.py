import csv
import random
import shutil

import pandas
import pyarrow.parquet
import pytest

from shardtts.corpus.id_lists import read_ids
from shardtts.exporting.table import export_table
from shardtts.reading.conditions import Conditions
from shardtts.reading.packed import Packed
from tests.corpora import add, pack_lengths, read_rows, tar_paths
from tests.in_process import attempt, run
from tests.patched import differences, edited_copy

SUFFIXES = ["csv", "tsv", "jsonl", "parquet"]
FORMULAS = ["=1+1", "+33 1", "-ish", "@ana", " =A1", "\t=A1", "'=quoted", "＝１"]
PIECES = [
    *FORMULAS,
    *'"""\',,;|\t\n\n \\{[',
    "\r\n",
    "\r",
    "\0",
    "\ufeff",
    "\u2028",
    "\x85",
    "süß",
    "你好",
    "NA",
    "007",
    "1.50",
]
NUMBERS = [0, 1, -3, True, False, 2.0, 1 / 3, -1e-7, 1e300, 2**53 + 1, 123456789012]
NAMES = ["snr", "SNR", "text", "Split", "id", "remove", "label.x", "", " a", "=b", 'c,"d', "e\nf", "Unnamed: 0", "key"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return pack_lengths(
        tmp_path_factory.mktemp("table"),
        [1, 2.5, 3],
        text=["Süß, so.", "Two.", "Three."],
        speaker=["ana", "007", "ana"],
        split=["train", "train", "val"],
        labels=[{"snr": -1.5, "good": True, "take": 2**53 + 1, "split": "a"}, {"snr": 20, "good": False}, {"take": 1}],
    )


def read_csv(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_csv_has_the_fixed_columns_and_then_the_labels(folder, tmp_path):
    out = tmp_path / "new" / "rows.csv"
    assert run(f"table {folder} {out}") == f"wrote 3 rows to {out}\n"
    assert out.read_text("utf-8-sig").splitlines() == [
        "id,text,speaker,language,split,seconds,good,snr,label.split,take",
        'u0,"Süß, so.",ana,und,train,1.0,True,-1.5,a,9007199254740993',
        "u1,Two.,007,und,train,2.5,False,20,,",
        "u2,Three.,ana,und,val,3.0,,,,1",
    ]


def test_json_and_parquet_keep_types(folder, tmp_path):
    run(f"table {folder} {tmp_path}/a.jsonl", f"table {folder} {tmp_path}/a.parquet")
    table = pyarrow.parquet.read_table(tmp_path / "a.parquet")
    assert table.to_pylist() == read_rows(tmp_path / "a.jsonl")
    assert list(map(str, table.schema.types)) == ["string"] * 5 + ["double", "bool", "double", "string", "int64"]


def test_conditions_choose_the_rows(folder, tmp_path):
    run(f"table {folder} {tmp_path}/a.csv --speakers ana --where snr<0")
    assert [row["id"] for row in read_csv(tmp_path / "a.csv")] == ["u0"]


def test_a_warning_is_one_plain_line(folder, tmp_path):
    (tmp_path / "ids.txt").write_text("u1\nu9\n")
    assert run(f"table {folder} {tmp_path}/a.csv --ids {tmp_path}/ids.txt").splitlines() == [
        "warning: 1 of the 2 in --ids are not in the dataset, such as 'u9'",
        f"wrote 1 row to {tmp_path}/a.csv",
    ]


def test_a_dataset_behind_a_url_gives_the_same_table(folder, tmp_path, s3_url):
    run(f"copy {folder} {s3_url}", f"table {s3_url} {tmp_path}/far.csv", f"table {folder} {tmp_path}/near.csv")
    assert read_csv(tmp_path / "far.csv") == read_csv(tmp_path / "near.csv")
    assert differences(Packed(s3_url), tmp_path / "far.csv") == ([], [])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_table_without_rows_is_an_edit_too(folder, tmp_path, suffix):
    assert run(f"table {folder} {tmp_path}/a.{suffix} --min_seconds 9").startswith("wrote 0 rows")
    assert differences(Packed(folder), tmp_path / f"a.{suffix}")[0] == []


def test_edits_are_seen_and_the_removed_are_left_out(folder, tmp_path):
    dataset = edited_copy(
        folder, tmp_path, removed=["u2"], speakers={"u1": "ana"}, labels={"snr": {"u0": None, "u1": 7}}
    )
    assert export_table(dataset, tmp_path / "a.jsonl", Conditions()) == 2
    rows = read_rows(tmp_path / "a.jsonl")
    assert [(row["id"], row["speaker"], row["snr"]) for row in rows] == [("u0", "ana", None), ("u1", "ana", 7)]


def test_no_shard_is_read(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    for path in tar_paths(copy):
        path.unlink()
    run(f"table {copy} {tmp_path}/a.csv")
    assert [row["text"] for row in read_csv(tmp_path / "a.csv")] == ["Süß, so.", "Two.", "Three."]


def test_a_scalar_is_a_read_only_column_of_the_versions_that_have_it(clips, tmp_path):
    add("cer", clips, max_rejected=0.5, **{"heard.factory": "tests.factories:mishears", "heard.needs": ["id", "text"]})
    run(f"table {clips} {tmp_path}/old.csv --version 1", f"table {clips} {tmp_path}/a.csv")
    assert "cer" not in read_csv(tmp_path / "old.csv")[0]
    rates = {row["id"]: row["cer"] for row in read_csv(tmp_path / "a.csv")}
    assert (rates["u0"], rates["u2"]) == ("0.0", "")
    assert 0 < float(rates["u4"]) < 1
    for rows in (tmp_path / "a.csv", [{"id": "u0", "cer": 0.5}]):
        assert differences(Packed(clips), rows) == ([], ["not used, as edits make them again: the values of cer"])
    run(f"table {clips} {tmp_path}/a.csv --where cer>0")
    assert [row["id"] for row in read_csv(tmp_path / "a.csv")] == ["u4", "u7"]


def test_a_formula_stays_text_and_comes_back_intact(tmp_path):
    count = len(FORMULAS)
    formulas = Packed(pack_lengths(tmp_path / "formulas", [1] * count, text=FORMULAS))
    plain = Packed(pack_lengths(tmp_path / "plain", [1] * count, text=["Plain."] * count))
    export_table(formulas, tmp_path / "a.csv", Conditions())
    assert [row["text"] for row in read_csv(tmp_path / "a.csv")] == [f"'{text}" for text in FORMULAS]
    found, _ = differences(plain, tmp_path / "a.csv")
    assert [difference.values["text"] for difference in found] == [text.strip() for text in FORMULAS]


def awkward_dataset(folder, seed, pieces=PIECES):
    draw, count = random.Random(seed), 60
    prefix = draw.choice(["-", " ", "{", "00", '"a,'])

    def text():
        return "".join(draw.choices(pieces, k=draw.randint(1, 4)))

    def number():
        return draw.choice(NUMBERS)

    def either():
        return draw.choice([text, number])()

    kinds = {name: draw.choice([text, number, either]) for name in draw.sample(NAMES, 7)}
    out = pack_lengths(
        folder,
        [draw.uniform(0.1, 0.3) for _ in range(count)],
        shards=2,
        prefix=prefix,
        text=[text() for _ in range(count)],
        speaker=[text() for _ in range(count)],
        labels=[{name: kind() for name, kind in kinds.items() if draw.random() < 0.8} for _ in range(count)],
    )
    ids = [f"{prefix}{number}" for number in range(count)]
    edited = {
        name: {utterance: draw.choice([None, either()]) for utterance in draw.sample(ids, 5)}
        for name in draw.sample(NAMES, 4)
    }
    return edited_copy(out, folder, removed=draw.sample(ids, 3), labels=edited)


@pytest.mark.parametrize("seed", [*range(6), 13, 51, 57])
def test_a_table_is_an_edit_that_changes_nothing(tmp_path, seed):
    dataset = awkward_dataset(tmp_path, seed)
    for suffix in SUFFIXES:
        assert export_table(dataset, tmp_path / f"a.{suffix}", Conditions()) == 57
        assert differences(dataset, tmp_path / f"a.{suffix}") == ([], []), suffix


@pytest.mark.parametrize("seed", [0, 1, 2, 104])
def test_a_table_that_went_through_pandas_changes_nothing(tmp_path, seed):
    # pandas writes a lone carriage return without quotation marks, and a CSV file cannot hold a NUL.
    dataset = awkward_dataset(tmp_path, seed, [piece for piece in PIECES if piece not in ("\r", "\0")])
    paths = {suffix: tmp_path / f"a.{suffix}" for suffix in SUFFIXES}
    for path in paths.values():
        export_table(dataset, path, Conditions())
    frames = {
        "csv": pandas.read_csv(paths["csv"], dtype={"id": str}),
        "tsv": pandas.read_csv(paths["tsv"], dtype={"id": str}, sep="\t"),
        "jsonl": pandas.read_json(paths["jsonl"], dtype={"id": str}, lines=True),
        "parquet": pandas.read_parquet(paths["parquet"]),
    }
    frames["csv"].to_csv(paths["csv"])
    frames["tsv"].to_csv(paths["tsv"], sep="\t", index=False)
    frames["jsonl"].to_json(paths["jsonl"], orient="records", lines=True)
    frames["parquet"].to_parquet(paths["parquet"])
    for suffix in SUFFIXES:
        assert differences(dataset, frames[suffix])[0] == [], suffix
        assert differences(dataset, paths[suffix])[0] == [], suffix


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_table_serves_as_a_list_of_ids(tmp_path, suffix):
    folder = pack_lengths(tmp_path, [1, 2, 3], prefix="-a,", text=["One.", 'Two,\n"too".', "Three."])
    run(f"table {folder} {tmp_path}/long.{suffix} --min_seconds 2")
    assert read_ids(tmp_path / f"long.{suffix}") == {"-a,1", "-a,2"}


@pytest.mark.parametrize(
    ("name", "text", "ids"),
    [
        ("ids.csv", "ID\nu1 \n", {"u1"}),
        ("ids.csv", "note;utt_id;\r\nnoisy;u1;\r\n", {"u1"}),
        ("ids.csv", "u1\na,b\n", {"u1", "a,b"}),
        ("ids.txt", "key\nu1\n", {"key", "u1"}),
    ],
)
def test_a_list_of_ids_has_a_header_only_if_it_is_named_as_a_table(tmp_path, name, text, ids):
    (tmp_path / name).write_text(text)
    assert read_ids(tmp_path / name) == ids


def test_a_table_that_cannot_be_written_leaves_the_old_file(tmp_path):
    folder = pack_lengths(tmp_path / "data", [1], prefix="a\rb")
    (out := tmp_path / "a.csv").write_text("old")
    status, output = attempt(f"table {folder} {out}")
    assert (status, out.read_text()) == (2, "old")
    assert "would not come back from a text table" in output
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", "data"}
    assert "ends in one of .csv, .tsv, .jsonl, .parquet" in attempt(f"table {folder} {tmp_path}/a.xlsx").output
