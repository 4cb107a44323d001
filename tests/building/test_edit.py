"""`edit`: what it changes, what it makes again, and what it leaves alone."""

import shutil

import pytest

import shardtts
from tests.corpora import add, make_corpus, manifest, pack, read_rows, snapshot, write_rows
from tests.in_process import advised, attempt, run, values_of

FIELDS = ["audio", "tokens", "mel", "prior"]
SHARDED = {"fields": FIELDS, "shard_hours": 6 / 3600, "val": 2}

OWN_FIELD = """
import numpy as np
import shardtts

@shardtts.register_field("letters")
class Letters(shardtts.Field):
    def compute(self, text):
        return np.array([len(text)], np.int32)
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    pack(make_corpus(folder / "corpus", 12), folder / "out", **SHARDED)
    return folder


@pytest.fixture
def out(built, tmp_path):
    return shutil.copytree(built / "out", tmp_path / "out")


def edit(dataset, changes=(), **options):
    return shardtts.edit(dataset, changes, workers=0, **options)


def packed_with(built, folder, changes, **options):
    """The values of a dataset whose corpus has the changes itself."""
    corpus = shutil.copytree(built / "corpus", folder / "changed")
    by_id = {change["id"]: change for change in changes}
    rows = [row | by_id.get(row["audio"][5:-4], {}) for row in read_rows(corpus / "metadata.jsonl")]
    write_rows(corpus / "metadata.jsonl", [row for row in rows if not row.pop("remove", False)])
    pack(corpus, folder / "expected", **(SHARDED | options))
    return values_of(folder / "expected")


def new_tars(out, before):
    return sorted(str(path.relative_to(out).parent) for path in out.rglob("*.tar") if path not in before)


def test_an_edited_dataset_equals_one_packed_from_the_corrected_corpus(built, out, tmp_path):
    changes = [
        {"id": "u001", "text": "Mended.", "snr": 31.5},
        {"id": "u002", "speaker": "ana", "mood": "calm"},
        {"id": "u003", "remove": True},
        {"id": "u004", "language": "zu"},
    ]
    result = edit(out, changes)
    assert (result.version, result.utterances) == (2, 11)
    assert values_of(out) == packed_with(built, tmp_path, changes)
    assert len(values_of(out, version=1)) == 12


def test_a_corrected_transcript_writes_no_audio_and_no_mel(out):
    before = snapshot(out)
    assert edit(out, [{"id": "u001", "text": "Mended."}]).computed == {"tokens": 1}
    assert new_tars(out, before) == ["layers/text", "layers/tokens"]
    assert sum(path.stat().st_size for path in out.rglob("*.tar") if path not in before) < 8192


def test_removals_labels_and_speakers_write_no_tar(out):
    before = snapshot(out)
    edit(out, [{"id": "u001", "remove": True}, {"id": "u002", "snr": 3, "speaker": "dee"}])
    assert new_tars(out, before) == []
    assert shardtts.Dataset(out).speakers == {"ana": 0, "bo": 1, "cy": 2, "dee": 3}


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet"])
def test_the_table_unchanged_is_an_edit_that_changes_nothing(out, tmp_path, suffix):
    edit(out, [{"id": "u001", "text": "- Red fox.", "label.split": "x", "snr": 0.1}, {"id": "u002", "remove": 1}])
    before = snapshot(out)
    output = run(f"table {out} {tmp_path}/rows.{suffix}", f"edit {out} {tmp_path}/rows.{suffix}")
    assert output == "nothing has changed\n"
    assert snapshot(out) == before


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ("u001,Fine.\nnobody,Hello.", "changes.csv:3: .* has no utterance 'nobody'"),
        ("u001,Fine.\nu001,Again.", "changes.csv:3: the id 'u001' is repeated from .*changes.csv:2"),
        ("u001,Fine.\nu002," + "long " * 200, "changes.csv:3: pack would reject 'u002'.*more tokens than frames"),
    ],
)
def test_one_bad_row_changes_nothing(out, tmp_path, lines, complaint):
    (tmp_path / "changes.csv").write_text(f"id,text\n{lines}\n")
    before = manifest(out)
    with pytest.raises(shardtts.Error, match=complaint):
        edit(out, tmp_path / "changes.csv")
    assert manifest(out) == before


def test_a_dry_run_shows_the_changes_and_writes_nothing(out, tmp_path):
    (tmp_path / "changes.csv").write_text("id,text,remove\nu001,Mended.,\nu002,,yes\n")
    before = snapshot(out)
    output = run(f"edit {out} {tmp_path}/changes.csv --dry_run --workers 0")
    assert "changes.csv:2: 'u001': text " in output
    assert "- removed 1 utterance\n- changed the transcript of 1 utterance" in output
    assert snapshot(out) == before


def test_a_label_can_be_cleared(out):
    edit(out, [{"id": "u001", "snr": 1}, {"id": "u002", "snr": 2}])
    edit(out, [{"id": "u001"}], clear=["snr"])
    assert [values_of(out)[name]["labels"] for name in ("u001", "u002")] == [{}, {"snr": 2}]


def test_a_removed_utterance_comes_back_with_the_layers_that_it_missed(out):
    expected = shutil.copytree(out, out.with_name("expected"))
    add("mulaw", expected)
    edit(out, [{"id": "u001", "remove": True}])
    assert add("mulaw", out).computed == {"mulaw": 11}
    assert edit(out, [{"id": "u001", "remove": False}]).computed == {"mulaw": 1}
    assert values_of(out) == values_of(expected)


def test_a_layer_is_added_although_a_whole_shard_is_removed(out):
    held_out = [item["id"] for item in shardtts.Dataset(out, split="val")]
    edit(out, [{"id": name, "remove": True} for name in held_out])
    assert add("mulaw", out).utterances == 10
    assert all("mulaw" in item for item in values_of(out).values())


def test_not_every_utterance_can_be_removed(out):
    with pytest.raises(shardtts.UsageError, match="every utterance"):
        edit(out, [{"id": name, "remove": True} for name in values_of(out)])


def test_a_renamed_speaker_keeps_its_id_and_a_merged_one_joins_the_other(out):
    run(f"edit {out} --rename_speakers bo=Bo,cy=ana")
    values = values_of(out)
    assert [(values[name]["speaker"], values[name]["speaker_id"]) for name in ("u000", "u001", "u002")] == [
        ("ana", 0),
        ("Bo", 1),
        ("ana", 0),
    ]
    assert run(f"edit {out} --rename_speakers bo=Bo,cy=ana") == "nothing has changed\n"
    assert attempt(f"edit {out} --rename_speakers nobody=x").status == 2


def test_renaming_a_speaker_whom_an_edit_brought_is_told_as_a_change(out):
    edit(out, [{"id": "u001", "speaker": "dee"}])
    assert "changed the speaker of 1 utterance" in run(f"edit {out} --rename_speakers dee=Dee")
    assert values_of(out)["u001"]["speaker"] == "Dee"


def test_learnt_symbols_grow_at_the_end(built, tmp_path):
    pack(built / "corpus", tmp_path, "f5", fields=["audio", "tokens"])
    before = shardtts.Dataset(tmp_path).vocabularies["tokens"]
    edit(tmp_path, [{"id": "u001", "text": "Zebra!"}])
    after = shardtts.Dataset(tmp_path).vocabularies["tokens"]
    assert after[: len(before)] == before
    assert "".join(after[token] for token in values_of(tmp_path)["u001"]["tokens"]) == "Zebra!"


@pytest.mark.parametrize("as_layer", [True, False])
def test_a_field_of_the_users_is_left_out_until_its_code_is_named(built, tmp_path, as_layer):
    (tmp_path / "own_fields.py").write_text(OWN_FIELD)
    recipe, out = tmp_path / "own.toml", tmp_path / "out"
    recipe.write_text('base = "coqui_vits"\nimports = ["own_fields"]\n')
    fields = "audio,tokens" if as_layer else "audio,tokens,letters"
    run(f"pack {built}/corpus {out} --recipe {recipe} --fields {fields} --workers 0")
    run(f"extract_field letters {out} --recipe {recipe} --workers 0")
    (tmp_path / "changes.csv").write_text("id,text\nu001,Mended.\n")

    output = run(f"edit {out} {tmp_path}/changes.csv --workers 0")
    assert "left 1 utterance without letters" in output
    assert "u001" not in [item["id"] for item in shardtts.Dataset(out, fields=["letters"])]
    run(advised(output, "extract_field").replace("RECIPE", str(recipe)) + " --workers 0")
    assert values_of(out)["u001"]["letters"] == [7]

    (tmp_path / "changes.csv").write_text("id,text\nu001,Red.\n")
    assert "without" not in run(f"edit {out} {tmp_path}/changes.csv --recipe {recipe} --workers 0")
    assert values_of(out)["u001"]["letters"] == [4]


def test_an_edit_on_object_storage(built, s3_url, tmp_path):
    changes = [{"id": "u001", "text": "Mended.", "snr": 2}, {"id": "u003", "remove": True}]
    pack(built / "corpus", s3_url, **SHARDED)
    shardtts.edit(s3_url, changes, workers=2)
    assert values_of(s3_url) == packed_with(built, tmp_path, changes)
