"""`copy` takes a dataset's edits along, and `copy --plain` writes them into its tars."""

import shutil

import pytest

import shardtts
from shardtts.reading.packed import Packed
from tests.corpora import ROOT, flip_byte, manifest, pack, snapshot, tar_paths
from tests.edited import CHANGES, SHARDED, add_letters, as_readers_see, as_stock_reader_sees, edit
from tests.in_process import attempt, run, values_of
from tests.servers import FaultyServer


def test_a_copy_has_the_edits_and_keeps_them_through_pack(to_edit, editable, tmp_path):
    edit(editable, CHANGES, rename_speakers={"bo": "Bea"})
    edit(editable, [{"id": "u001", "text": "Again."}])
    run(f"copy {editable} {tmp_path}/copy", f"verify {tmp_path}/copy")
    assert values_of(tmp_path / "copy") == values_of(editable)
    assert pack(to_edit / "corpus", tmp_path / "copy", **SHARDED).computed == {}
    assert values_of(tmp_path / "copy") == values_of(editable)


@pytest.mark.parametrize("kind", ["log", "patch", "corrections", "index"])
def test_a_damaged_file_of_the_edits_is_found_and_not_copied(editable, tmp_path, kind):
    edit(editable, CHANGES)
    edits, patch = Packed(editable).manifest.edits, Packed(editable).manifest.patches["tokens"]
    name = {
        "log": edits.log[0].path,
        "patch": patch.table.path,
        "corrections": patch.tars[0].path,
        "index": patch.tars[0].path.replace(".tar", ".idx"),
    }[kind]
    flip_byte(editable / name, (editable / name).stat().st_size // 2)
    for command in (f"verify {editable}", f"copy {editable} {tmp_path}/copy"):
        status, output = attempt(command)
        assert (status, name in output) == (1, True), output
    assert not (tmp_path / "copy/manifest.json").exists()


def test_plain_tars_are_those_that_a_merge_would_write(editable, tmp_path):
    held_out = [item["id"] for item in shardtts.Dataset(editable, split="val")]
    edit(editable, CHANGES[:3], rename_speakers={"cy": "Cyd"})
    edit(editable, [{"id": name, "remove": True} for name in held_out])
    before = snapshot(editable)

    with FaultyServer(editable) as server:
        run(f"copy {server.endpoint}/bucket {tmp_path}/plain --plain")

    exported = sorted((tmp_path / "plain").glob("*.tar"))
    assert as_stock_reader_sees(exported) == as_readers_see(editable)
    assert "copied 0 tars" in run(f"copy {editable} {tmp_path}/plain --plain")
    assert snapshot(editable) == before
    run(f"merge {editable} --workers 0")
    assert [path.read_bytes() for path in exported] == [path.read_bytes() for path in tar_paths(editable)]


def test_an_export_from_before_an_edit_is_not_taken_for_a_finished_one(editable, tmp_path):
    run(f"copy {editable} {tmp_path}/plain --plain")
    edit(editable, [{"id": "u001", "snr": 1}])
    status, output = attempt(f"copy {editable} {tmp_path}/plain --plain")
    assert (status, "choose a new or empty folder" in output) == (1, True)


def test_plain_tars_are_refused_while_an_edit_has_left_a_gap(to_edit, editable, tmp_path):
    add_letters(to_edit, editable)
    run(f"merge {editable} --workers 0")
    edit(editable, [{"id": "u001", "text": "Mended."}])
    status, output = attempt(f"copy {editable} {tmp_path}/plain --plain")
    assert (status, "extract_field letters" in output) == (2, True)


@pytest.mark.parametrize("fixture", ["format_1/dataset", "release_cecd72c/grown", "release_cecd72c/own"])
def test_a_dataset_of_format_1_is_edited_verified_copied_and_merged(tmp_path, fixture):
    old = shutil.copytree(ROOT / "tests/fixtures" / fixture, tmp_path / "old")
    first, second, third, *_ = values_of(old)
    changes = [{"id": first, "speaker": "dee", "snr": 3}, {"id": second, "remove": True}]
    if not fixture.endswith("own"):  # Its fields need the user's code.
        changes.append({"id": third, "text": "Red."})
    edit(old, changes)
    values = values_of(old)
    run(f"verify {old}", f"copy {old} {tmp_path}/copy", f"merge {old} --workers 0", f"verify {old}")
    assert manifest(old)["patches"] == {}
    assert values_of(old) == values_of(tmp_path / "copy") == values
