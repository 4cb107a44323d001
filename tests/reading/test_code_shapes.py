"""The table knows each utterance's codebooks and unrepeated frames, whichever command wrote its codes."""

import shutil

import numpy as np
import pytest
from msgspec.structs import replace

import shardtts
from shardtts.building.options import RunOptions
from shardtts.building.output.columns import publish_table
from shardtts.building.transaction import transact
from shardtts.format.code_shape import CODE_COLUMNS, CodeShape
from shardtts.format.patches import patch_columns
from shardtts.reading.code_shapes import count_codebooks, has_code_columns
from shardtts.reading.packed import Packed
from shardtts.storage import open_store
from tests.code_columns import OWN_FIELDS, RECIPE, assert_table_knows, counted_by_hand, follow_the_warning
from tests.coded import make_coded
from tests.corpora import make_corpus, read_rows, write_rows, write_wav
from tests.in_process import run
from tests.release.pinned import FIXTURES, computed


def pack_with_codes(folder, place, shard_fields="audio"):
    (folder / "own_fields.py").write_text(OWN_FIELDS)
    (folder / "own.toml").write_text(RECIPE)
    flags = f"--recipe {folder}/own.toml --workers 0"
    fields = f"{shard_fields},spelt" if place == "shards" else shard_fields
    make_corpus(folder / "corpus", 12)
    run(f"pack {folder}/corpus {folder}/out --fields {fields} --val 0 --shard_hours 0.001 {flags}")
    if place == "layer":
        run(f"extract_field spelt {folder}/out {flags}")
    return folder / "out", flags


@pytest.mark.parametrize(
    ("codes", "codebooks", "unrepeated"),
    [([5, 5, 6, 5], 1, 3), ([[1, 1, 1], [1, 2, 3]], 2, 1), ([[], []], 2, 0), ([-1], 1, 1)],
)
def test_only_the_first_code_makes_a_frame_a_repeat(codes, codebooks, unrepeated):
    assert CodeShape.of(np.array(codes)) == CodeShape(codebooks, unrepeated)


@pytest.mark.parametrize("place", ["shards", "layer"])
def test_every_command_keeps_the_columns(tmp_path, place):
    out, flags = pack_with_codes(tmp_path, place)
    assert_table_knows(out)

    write_wav(tmp_path / "more/extra.wav", seed=77)
    write_rows(tmp_path / "more/metadata.jsonl", [{"audio": "extra.wav", "text": "Wet tin."}])
    rows = read_rows(tmp_path / "corpus/metadata.jsonl")
    rows[5]["text"] = "Aaaa cccc eeee b."
    write_rows(tmp_path / "corpus/metadata.jsonl", rows)
    write_rows(tmp_path / "edits.jsonl", [{"id": "u001", "text": "Ababab dd."}, {"id": "u002", "remove": True}])
    write_rows(tmp_path / "without_code.jsonl", [{"id": "u003", "text": "Made later."}])
    (tmp_path / "ids.txt").write_text("u004\nu005\n")
    for command in [
        f"pack {tmp_path}/more {out} --append --val 0 {flags}",
        f"edit {out} {tmp_path}/edits.jsonl {flags}",
        f"update {out} {flags}",
        f"edit {out} {tmp_path}/without_code.jsonl --workers 0",
        f"extract_field spelt {out} {flags}",
        f"edit {out} {tmp_path}/edits.jsonl {flags}",
        f"remove {out} --ids {tmp_path}/ids.txt --purge",
    ]:
        run(command)
        assert_table_knows(out)

    run(f"copy {out} {tmp_path}/copy")
    assert_table_knows(tmp_path / "copy")
    for lost in ("*.tar", "*.idx"):
        for path in out.rglob(lost):
            path.unlink()
        run(f"mend {out} {flags}")
        assert_table_knows(out)
    packed = Packed(out)
    (out / packed.manifest.holder(packed.layer_of("spelt")).table.path).unlink()
    run(f"mend {out} {flags}")
    assert Packed(out).manifest == packed.manifest

    run(f"merge {out} --workers 0")
    assert_table_knows(out)
    run(f"pack {out} {tmp_path}/again --fields audio,spelt {flags}")
    assert_table_knows(tmp_path / "again")


def test_the_codes_of_a_factory_have_the_columns(tmp_path):
    assert_table_knows(make_coded(tmp_path, codebooks=7, classes=4096), "codes", codebooks=7)


def test_an_utterance_that_a_layer_leaves_out_has_no_frames(tmp_path):
    out, flags = pack_with_codes(tmp_path, "layer")
    write_rows(tmp_path / "edits.jsonl", [{"id": "u001", "text": "A gap."}])
    for command in (f"edit {out} {tmp_path}/edits.jsonl {flags}", f"merge {out} --workers 0"):
        run(command)
        assert len(counted_by_hand(out, "spelt")) == 11
        assert_table_knows(out)


def test_codes_with_their_axes_swapped_are_refused(tmp_path):
    out, flags = pack_with_codes(tmp_path, "layer")
    run(f"extract_field sideways {out} {flags}")
    with pytest.raises(shardtts.UsageError, match=r"must be \(codebooks, frames\).*'u0\d\d' has \d+ and"):
        count_codebooks(Packed(out), "sideways")


def test_the_units_of_the_release_are_read_from_the_tars_until_mend_adds_the_columns(tmp_path):
    dataset = shutil.copytree(FIXTURES / "own", tmp_path / "own")
    shardtts.edit(dataset, [{"id": shardtts.Dataset(dataset).ids[0], "remove": True}], workers=0)
    assert count_codebooks(Packed(dataset), "codes") == 1
    table = Packed(dataset).manifest.table

    follow_the_warning(dataset, "codes")

    assert_table_knows(dataset, "codes", codebooks=1)
    assert Packed(dataset).manifest.table == table  # By which states know the dataset.
    assert "no field of codes lacks its columns" in run(f"mend {dataset} --code_columns")
    run(f"merge {dataset} --workers 0")
    assert_table_knows(dataset, "codes", codebooks=1)


def test_mend_adds_the_columns_to_a_patch_that_lacks_them(tmp_path):
    out, flags = pack_with_codes(tmp_path, "shards", shard_fields="tokens")
    write_rows(tmp_path / "edits.jsonl", [{"id": "u001", "text": "Red red red."}])
    run(f"edit {out} {tmp_path}/edits.jsonl {flags}")

    def strip_columns(build):
        entries = build.packed.patches["spelt"].entries()
        kept = patch_columns({key: values for key, values in entries.items() if key not in CODE_COLUMNS})
        patch = replace(build.draft.patches["spelt"], table=publish_table(build.destination, kept, None))
        build.draft = replace(build.draft, patches=build.draft.patches | {"spelt": patch})

    transact(open_store(out), strip_columns, "strip", RunOptions(workers=0))
    assert not has_code_columns(Packed(out), "spelt")

    follow_the_warning(out, "spelt")

    assert_table_knows(out)
    assert computed(run(f"update {out} {flags}")) == {}
