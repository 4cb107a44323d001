"""`merge` folds edits into the tars and `drop` keeps them apart. Readers get the same values after either."""

import pytest

import shardtts
from tests.corpora import add, make_corpus, manifest, pack, read_rows, snapshot, tar_paths
from tests.edited import (
    CHANGES,
    SHARDED,
    add_letters,
    as_readers_see,
    as_stock_reader_sees,
    edit,
    edit_with_letters,
    pack_own_copy,
    shard_of,
    update,
)
from tests.in_process import advised, attempt, run, values_of


def merge(dataset, flags=""):
    """It checks what holds after every merge."""
    values, edits = values_of(dataset), manifest(dataset)["edits"]
    output = run(f"merge {dataset} --workers 0 {flags}")
    assert (manifest(dataset)["patches"], manifest(dataset)["edits"]) == ({}, edits)
    assert values_of(dataset) == values
    assert as_stock_reader_sees(tar_paths(dataset)) == as_readers_see(dataset)
    run(f"verify {dataset}")
    return output


def written_tars(dataset, before):
    now = snapshot(dataset)
    return sorted(
        str(path.parent.relative_to(dataset)) for path in dataset.rglob("*.tar") if before.get(path) != now[path]
    )


def test_a_merged_dataset_is_what_packing_with_the_edits_gives(to_edit, editable):
    edit(editable, CHANGES, rename_speakers={"bo": "Bea"})
    assert "merged the edits into the shards" in merge(editable)
    merged, values = manifest(editable), values_of(editable)
    assert not any(b"\xa7speaker\xa2bo" in path.read_bytes() for path in tar_paths(editable))
    assert run(f"merge {editable} --workers 0") == "nothing to merge\n"

    run(f"clean {editable} --delete")
    assert pack(to_edit / "corpus", editable, **SHARDED).computed == {}
    assert values_of(editable) == values
    repacked = manifest(editable)
    assert merged["statistics"]["mel"]["mean"] == pytest.approx(repacked["statistics"]["mel"]["mean"])
    assert merged["warnings"] == repacked["warnings"] != {}


def test_only_the_tars_that_an_edit_touches_are_written(to_edit, editable):
    add_letters(to_edit, editable)
    edit(editable, [{"id": "u001", "text": "Mended."}])
    before = snapshot(editable)
    assert "letters stays a layer: it leaves out 1" in merge(editable)
    assert written_tars(editable, before) == [".", "layers/letters"]
    (reject,) = read_rows(editable / "layers/letters/rejected.jsonl")
    assert (reject["id"], reject["kind"]) == ("u001", "not made again")

    edit(editable, [{"id": "u002", "snr": 1}])
    before = snapshot(editable)
    merge(editable)
    assert written_tars(editable, before) == ["."]

    add_letters(to_edit, editable)
    assert values_of(editable)["u001"]["letters"] == [7]


def test_a_layer_loses_the_removed_rows_and_their_rejects(to_edit, editable):
    add_letters(to_edit, editable)
    edit(editable, [{"id": name, "text": "Mended."} for name in ("u001", "u002")])
    merge(editable)
    edit(editable, [{"id": name, "remove": True} for name in ("u002", "u003")])
    merge(editable)
    layer = manifest(editable)["layers"]["letters"]
    assert sum(tar["utterances"] for tar in layer["tars"]) == 9
    assert [reject["id"] for reject in read_rows(editable / "layers/letters/rejected.jsonl")] == ["u001"]


def test_a_shard_that_is_left_empty_goes_with_its_layers_tars(to_edit, editable):
    add_letters(to_edit, editable)
    held_out = [item["id"] for item in shardtts.Dataset(editable, split="val")]
    other = next(name for name in values_of(editable) if name not in held_out)
    edit(editable, [{"id": other, "text": "Mended."}, *({"id": name, "remove": True} for name in held_out)])
    merge(editable)
    merged = manifest(editable)
    assert list(merged["splits"]) == ["train"]
    assert len(merged["layers"]["letters"]["tars"]) == len(merged["shards"])


def test_a_layer_that_every_kept_row_has_moves_in_with_its_corrections(to_edit, editable):
    add_letters(to_edit, editable)
    edit_with_letters(to_edit, editable, CHANGES)
    add("mulaw", editable)
    assert "merged letters, mulaw, the edits into the shards" in merge(editable)
    assert manifest(editable)["layers"] == {}
    assert values_of(editable)["u001"]["letters"] == [7]


def test_a_gap_in_a_field_of_the_shards_must_be_filled_first(to_edit, editable):
    add_letters(to_edit, editable)
    merge(editable)
    edit(editable, [{"id": "u001", "text": "Mended."}, {"id": "u002", "text": "Gone.", "remove": True}])
    status, output = attempt(f"merge {editable} --workers 0")
    assert (status, "1 utterance without letters" in output) == (2, True)
    run(advised(output, "extract_field").replace("RECIPE", f"{to_edit}/own.toml") + " --workers 0")
    merge(editable)


def test_a_merged_dataset_goes_on_growing_and_changing(to_edit, editable, tmp_path):
    edit(editable, CHANGES, rename_speakers={"bo": "Bea"})
    merge(editable)
    grown = make_corpus(tmp_path / "corpus", 14)
    assert pack(grown, editable, append=True).computed == {"audio": 13, "mel": 2, "tokens": 2}
    assert edit(editable, [{"id": "u001", "text": "Again."}]).computed == {"tokens": 1}
    merge(editable)
    values = values_of(editable)
    assert (len(values), values["u013"]["speaker"], values["u001"]["text"]) == (13, "Bea", "Again.")

    tar_paths(editable)[shard_of(editable, "u001")].unlink()
    run(f"mend {editable} --workers 0")
    assert values_of(editable) == values


def test_a_name_that_was_given_up_and_is_used_again_has_its_new_id(editable):
    edit(editable, rename_speakers={"bo": "Bea"})
    edit(
        editable,
        [{"id": name, "speaker": "bo"} for name, item in values_of(editable).items() if item["speaker"] == "Bea"],
    )
    merge(editable)
    assert values_of(editable)["u001"]["speaker_id"] == 3


@pytest.mark.parametrize("field", ["mel", "tokens", "letters"])
def test_drop_keeps_the_edits_and_a_merge_then_folds_them(to_edit, tmp_path, field):
    editable = pack_own_copy(to_edit, tmp_path)
    add_letters(to_edit, editable)
    edit_with_letters(to_edit, editable, [*CHANGES, {"id": "u006", "text": "Superseded."}])
    edit(editable, rename_speakers={"bo": "Bea", "cy": "ana"})
    update(to_edit, editable, new_audio=["u006"], texts={"u007": "Updated."})
    before = values_of(editable)

    run(f"drop {editable} {field} --workers 0", f"verify {editable}")

    values = values_of(editable)
    assert values == {name: {key: before[name][key] for key in values["u000"]} for name in before}
    assert field not in values["u000"]
    edit(editable, [{"id": "u003", "remove": False}])
    values = values_of(editable)
    run(f"merge {editable} --workers 0", f"verify {editable}")
    assert values_of(editable) == values
    assert len(values) == sum(shard["utterances"] for shard in manifest(editable)["shards"]) == 12


def test_edits_are_merged_on_object_storage(editable, s3_url):
    edit(editable, CHANGES)
    run(f"copy {editable} {s3_url}", f"merge {s3_url} --workers 0", f"clean {s3_url} --delete", f"verify {s3_url}")
    assert values_of(s3_url) == values_of(editable)
