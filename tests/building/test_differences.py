import json

import numpy as np
import pyarrow.parquet
import pytest

import shardtts
from shardtts.building.plan.edits.differences import Difference
from shardtts.corpus.edits.source import open_edit_rows
from shardtts.reading.packed import Packed
from tests.corpora import pack_lengths, tar_paths
from tests.patched import differences, edited_copy


def make_dataset(folder):
    return pack_lengths(
        folder,
        [1, 2.345, 3, 4],
        shards=2,
        text=["One.", "Two, too.", "=Three", "Four."],
        speaker=["ana", "007", "19", "ana"],
        language=["en", "en", "de", "de"],
        labels=[{"snr": 10, "code": "12", "split": "a"}, {"snr": 0.1234567890123, "good": True}, {"code": "x"}, {}],
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return make_dataset(tmp_path_factory.mktemp("differences"))


@pytest.fixture
def dataset(folder):
    return Packed(folder)


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "changes.csv").write_bytes(text.encode(encoding))
        return tmp_path / "changes.csv"

    return save


def changes(dataset, source, **options):
    return {difference.id: difference.values for difference in differences(dataset, source, **options)[0]}


def test_only_what_differs_is_found_with_what_it_was(dataset):
    rows = [
        {"id": "u3", "text": " Mended. ", "speaker": "ana", "language": "English", "snr": np.float32(1.5)},
        {"id": "u1", "text": "Two, too.", "speaker": None, "good": True, "snr": float("nan"), "remove": False},
        {"id": "u0", "text": "", "snr": 11, "label.split": "b", "remove": True},
    ]
    (row3,), (row0,) = dataset.rows_of(["u3"]), dataset.rows_of(["u0"])
    assert differences(dataset, iter(rows)) == (
        [
            Difference(
                "row 1",
                "u3",
                row3,
                {"text": "Mended.", "language": "en", "label.snr": 1.5},
                {"text": "Four.", "language": "de", "label.snr": None},
            ),
            Difference(
                "row 3",
                "u0",
                row0,
                {"label.snr": 11, "label.split": "b", "removed": True},
                {"label.snr": 10, "label.split": "a", "removed": False},
            ),
        ],
        [],
    )


def test_rows_from_a_generator_can_be_read_twice():
    with open_edit_rows({"id": f"u{number}"} for number in range(5000)) as rows:
        first, second = ([(row.source, *row.cells) for row in rows] for _ in range(2))
    assert first == second == [(f"row {number + 1}", f"u{number}") for number in range(5000)]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('id,text,snr\nu0,"Süß, ""so"".",\nu2,,2.5\n', "utf-8"),
        ('Changes;;;\r\n\r\nID;Text;SNR;\r\nu0;"Süß, ""so"".";;\r\n;;;\r\nu2;;2,5;\r\n', "utf-8-sig"),
        ('id\ttext\tsnr\nu0\tSüß, "so".\nu2\t\t2.5\n', "utf-16"),
        (',id, text, snr\n0, u0, "Süß, ""so"".",\n1, u2 ,, 2.5', "utf-8"),
        ('{"id": "u0", "text": "Süß, \\"so\\"."}\n{"id": "u2", "snr": 2.5}\n', "utf-8"),
        ('[{"id": "u0", "text": "Süß, \\"so\\"."}, {"id": "u2", "snr": 2.5, "text": null}]', "utf-8"),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(dataset, saved, text, encoding):
    assert changes(dataset, saved(text, encoding)) == {"u0": {"text": 'Süß, "so".'}, "u2": {"label.snr": 2.5}}


def test_parquet_and_other_encodings_are_read(dataset, saved, tmp_path):
    pyarrow.parquet.write_table(pyarrow.table({"id": ["u0", "u2"], "speaker": [19, None]}), tmp_path / "a.parquet")
    assert changes(dataset, tmp_path / "a.parquet") == {"u0": {"speaker": "19"}}
    assert changes(dataset, saved("id,text\nu0,Süß", "cp1252"), encoding="cp1252") == {"u0": {"text": "Süß"}}


def test_a_quoted_cell_has_lines_and_a_stray_mark_swallows_no_row(dataset, saved):
    path = saved('id,text\nu0,"One\n\nmore"\nu1,"Two\nu2,Three"\n')
    assert changes(dataset, path) == {"u0": {"text": "One\n\nmore"}, "u1": {"text": '"Two'}, "u2": {"text": 'Three"'}}


def test_a_cell_that_holds_an_open_quotation_mark_is_not_open_itself(dataset, saved):
    path = saved('id,text,note\nu0,"""One,","a\n,""b"\nu1,"Two\n","c\n"""\n')
    assert changes(dataset, path) == {
        "u0": {"text": '"One,', "label.note": 'a\n,"b'},
        "u1": {"text": "Two", "label.note": 'c\n"'},
    }


def test_cells_are_typed_by_the_datasets_column_or_else_as_in_a_listing(dataset, saved):
    found = changes(dataset, saved("id,snr,code,take,tag,ok\nu3,1E1,13,3,007,TRUE\n"))["u3"]
    assert json.dumps(list(found.values())) == '[10.0, "13", 3, "007", true]'
    assert changes(dataset, [{"id": "u3", "snr": "2.5", "take": "3"}]) == {"u3": {"label.snr": 2.5, "label.take": "3"}}


def test_what_a_spreadsheet_does_to_a_value_is_no_change(dataset, saved):
    path = saved("id,text,speaker,snr,good,seconds,split\nu1,,7,0.123456789,TRUE,2.35,train\nu2,'=Three,19.0,,,3,\n")
    found, (notice,) = differences(dataset, path)
    assert found == []
    assert notice.startswith("2 texts were left as they are")
    assert f"'7' for '007' at {path}:2" in notice
    assert changes(dataset, saved("id,speaker\nu2,019\n")) == {"u2": {"speaker": "019"}}
    assert changes(dataset, [{"id": "u1", "speaker": "7"}]) == {"u1": {"speaker": "7"}}


def test_a_label_is_cleared_only_on_request_and_only_in_listed_rows(dataset, saved):
    path = saved("id,snr\nu0,\nu2,5\nu3,\n")
    assert changes(dataset, path) == {"u2": {"label.snr": 5}}
    assert changes(dataset, path, clear=["snr", "label.split"]) == {
        "u0": {"label.snr": None, "label.split": None},
        "u2": {"label.snr": 5},
    }
    with pytest.raises(shardtts.UsageError, match="unknown label to clear 'srn'; did you mean 'snr'"):
        changes(dataset, path, clear=["srn"])


def test_rows_are_compared_with_the_dataset_as_edited(folder, saved, tmp_path):
    dataset = edited_copy(
        folder, tmp_path, removed=["u0", "u1"], speakers={"u2": "ana"}, labels={"snr": {"u0": None, "u2": 7}}
    )
    path = saved("id,speaker,snr,remove\nu0,,10,yes\nu1,,,no\nu2,ana,7,\n")
    assert [(found.id, found.values, found.was) for found in differences(dataset, path)[0]] == [
        ("u0", {"label.snr": 10}, {"label.snr": None}),
        ("u1", {"removed": False}, {"removed": True}),
    ]


def test_an_utterance_that_has_left_the_shards_can_only_be_asked_back(dataset, saved):
    path = saved("id,text,remove\na,,false\nb,,true\nc,New.,\nd,Newer.,\n")
    found, (notice,) = differences(dataset, path, gone=set("abcd"))
    assert found == [Difference(f"{path}:2", "a", None, {"removed": False}, {"removed": True})]
    assert notice.startswith("2 removed utterances")
    with pytest.raises(shardtts.Error, match="row 2: the id 'a' is repeated from row 1"):
        differences(dataset, [{"id": "a"}, {"id": "a"}], gone={"a"})


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        ("id,transcript\nu0,Hi.", "the column 'transcript' is a new label; if `text` was meant"),
        ("id,removed\nu0,true", "if `remove` was meant"),
        ("id,speaker\nu1,Ana.", "only in case or punctuation, such as 'Ana.' beside 'ana' at"),
        ("id,mos\nu0,3.5\nu1,n/a", "the label mos has numbers, and text such as 'n/a'"),
    ],
)
def test_a_likely_mistake_is_pointed_out(dataset, saved, text, notice):
    (given,) = differences(dataset, saved(text))[1]
    assert notice in given


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,text\nu0,A.\nu9,B.", r"changes.csv:3: .* has no utterance 'u9'"),
        ("id,text\nu0,A.\n\nu0,B.", r"changes.csv:4: the id 'u0' is repeated from .*changes.csv:2"),
        ("id,text\n,A.", "changes.csv:2: the row has no id"),
        ("id,split\nu0,val", "changes.csv:2: split is 'val', and 'u0' has 'train'; it is read-only"),
        ("id,seconds\nu1,2.5", "changes.csv:2: seconds is '2.5', and 'u1' has 2.345; it is read-only"),
        ("id,snr\nu0,loud", "changes.csv:2: snr is 'loud'; this label is a number"),
        ("id,remove\nu0,maybe", "changes.csv:2: remove is 'maybe'; it must be true, false or empty"),
        ("id,text\nu0,Well, no.", "changes.csv:2: the row has 3 cells, and the header has 2"),
        ("id,text,\nu0,Well, no.", "changes.csv:2: the row has 3 cells, and the header has 2"),
        ("id,text,speaker\nu0,bo", "changes.csv:2: the row has 2 cells, and the header has 3"),
        ("id,snr,label.snr\nu0,1,2", "changes.csv:1: two columns are called 'label.snr'"),
        ("u0,Mended.", "changes.csv:1: 'u0,Mended.' is not a header with an id column"),
        ('{"id": "u0"}\n{"id": "u1",}', "changes.csv:2: .*not JSON"),
        ('{"id": "u0", "text": true}', "changes.csv:1: text is True; it must be text"),
        ('{"id": "u0", "snr": Infinity}', "changes.csv:1: snr is inf; use valid text, finite numbers"),
        ('{"text": "A."}', "changes.csv:1: a row needs an id"),
        ("PK\x03\x04", "changes.csv is a workbook"),
    ],
)
def test_a_mistake_names_its_line(dataset, saved, text, message):
    with pytest.raises(shardtts.Error, match=message):
        differences(dataset, saved(text))


def test_only_the_transcripts_of_listed_rows_are_read_from_tars(tmp_path):
    folder = make_dataset(tmp_path)
    dataset = Packed(folder)
    (holder,) = dataset.tars_of("text", dataset.rows_of(["u0"]))
    assert len(tar_paths(folder)) > 1
    for path in {*tar_paths(folder), *folder.rglob("*.idx")} - {folder / holder}:
        path.unlink()
    rows = [{"id": "u0", "text": "Mended."}, *({"id": f"u{number}", "text": "", "snr": 1} for number in (1, 2, 3))]
    assert len(changes(dataset, rows)) == 4
