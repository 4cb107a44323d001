"""`verify`, `mend` and `clean` on a dataset with edits."""

import pytest

import shardtts
from shardtts.format import names
from shardtts.reading.packed import Packed
from tests.corpora import add, flip_byte, pack
from tests.edited import CHANGES, SHARDED, add_letters, edit, edit_with_letters, pack_own_copy, shard_of, update
from tests.in_process import advised, attempt, run, values_of


def follow_advice(built, dataset):
    status, output = attempt(f"verify {dataset}")
    assert status == 1, output
    command = advised(output, "mend").replace("CORPUS", f"{built}/corpus").replace("RECIPE", f"{built}/own.toml")
    run(f"{command} --workers 0", f"verify {dataset}")


def lose(dataset, tar, what):
    """`what` is "tar", "index", "both", or "byte" for one of the tar's."""
    if what == "byte":
        flip_byte(dataset / tar, 513)
    if what in ("tar", "both"):
        (dataset / tar).unlink()
    if what in ("index", "both"):
        (dataset / names.index_name(tar)).unlink()


def tar_of(dataset, utterance_id, layer=None):
    return Packed(dataset).manifest.tars(layer)[shard_of(dataset, utterance_id)].path


def corrections(dataset, member):
    return [tar.path for tar in Packed(dataset).manifest.patches[member].tars]


@pytest.mark.parametrize("is_layer_older", [True, False])
@pytest.mark.parametrize("what", ["tar", "index", "both", "byte"])
def test_each_kind_of_tar_comes_back_and_the_version_stays(to_edit, editable, is_layer_older, what):
    if is_layer_older:
        add_letters(to_edit, editable)
    edit_with_letters(to_edit, editable, CHANGES)
    if not is_layer_older:
        add_letters(to_edit, editable)
    values, versions = values_of(editable), shardtts.versions(editable)
    tars = {tar_of(editable, "u001"), *(tar_of(editable, name, "letters") for name in ("u001", "u003"))}
    tars |= {tar.path for patch in Packed(editable).manifest.patches.values() for tar in patch.tars}
    contents = {tar: (editable / tar).read_bytes() for tar in tars}

    for tar in tars:
        lose(editable, tar, what)
    follow_advice(to_edit, editable)

    assert {tar: (editable / tar).read_bytes() for tar in tars} == contents
    assert (values_of(editable), shardtts.versions(editable)) == (values, versions)
    run(f"merge {editable} --workers 0")
    assert values_of(editable) == values


@pytest.mark.parametrize("what", ["index", "tar"])
def test_a_value_from_between_two_edits_is_never_taken_for_that_of_the_packed_text(to_edit, editable, what):
    text = values_of(editable)["u001"]["text"]
    edit(editable, [{"id": "u001", "text": "A."}])
    add_letters(to_edit, editable)
    edit_with_letters(to_edit, editable, [{"id": "u001", "text": "Abc."}])
    values = values_of(editable)
    lose(editable, tar_of(editable, "u001", "letters"), what)
    follow_advice(to_edit, editable)
    assert values_of(editable) == values

    run(f"restore {editable} 1")
    add_letters(to_edit, editable)
    assert values_of(editable)["u001"]["letters"] == [len(text)]


def test_a_removed_utterance_whose_input_is_gone_does_not_stop_a_layer(to_edit, editable, register_field):
    @register_field("loudest")
    class Loudest(shardtts.Field):
        def compute(self, mulaw):
            return mulaw.max()

    add("mulaw", editable)
    add("loudest", editable)
    values = values_of(editable)
    edit(editable, [{"id": "u003", "remove": True}])
    add("mulaw", editable)
    lose(editable, tar_of(editable, "u003", "loudest"), "tar")

    follow_advice(to_edit, editable)

    assert edit(editable, [{"id": "u003", "remove": False}]).computed == {"mulaw": 1, "loudest": 1}
    assert values_of(editable) == values


def test_corrections_that_a_later_edit_has_partly_overridden_make_a_new_version(to_edit, editable):
    edit(editable, CHANGES)
    earlier = [*corrections(editable, "text"), *corrections(editable, "tokens")]
    edit(editable, [{"id": "u001", "text": "Again."}])
    values = values_of(editable)
    for tar in earlier:
        lose(editable, tar, "both")
    follow_advice(to_edit, editable)
    assert (values_of(editable), shardtts.Dataset(editable).version) == (values, 4)


def test_a_merged_shard_and_its_index_come_back_from_the_corpus_and_the_log(to_edit, editable):
    edit(editable, CHANGES, rename_speakers={"bo": "Bea"})
    run(f"merge {editable} --workers 0")
    edit(editable, [{"id": "u001", "text": "Again.", "snr": 2}], rename_speakers={"Bea": "B", "dee": "D"})
    values = values_of(editable)
    for shard in Packed(editable).manifest.shards:
        lose(editable, shard.path, "both")
    follow_advice(to_edit, editable)
    assert (values_of(editable), shardtts.Dataset(editable).version) == (values, 4)
    assert "tokens" not in pack(to_edit / "corpus", editable, **SHARDED).computed


def test_a_transcript_that_update_took_is_asked_of_the_corpus(to_edit, tmp_path):
    dataset = pack_own_copy(to_edit, tmp_path, fields=["audio"])
    add("mulaw", dataset)
    update(to_edit, dataset, new_audio=["u002"], texts={"u001": "Updated."})
    values = values_of(dataset)
    lose(dataset, corrections(dataset, "text")[0], "both")
    for tar in Packed(dataset).manifest.tars("mulaw"):
        lose(dataset, tar.path, "both")

    status, output = attempt(f"mend {dataset} --workers 0")
    assert (status, "such as 'u001'" in output, "--corpus" in output) == (1, True, True)
    run(f"mend {dataset} --corpus {tmp_path}/corpus --workers 0", f"verify {dataset}")
    assert (values_of(dataset), shardtts.Dataset(dataset).version) == (values, 3)


def test_a_table_comes_back_under_renamed_speakers_and_removals(to_edit, editable):
    edit(editable, CHANGES, rename_speakers={"bo": "Bea", "cy": "ana"})
    values = values_of(editable)
    (editable / Packed(editable).manifest.table.path).unlink()
    follow_advice(to_edit, editable)
    assert (values_of(editable), shardtts.Dataset(editable).version) == (values, 2)


@pytest.mark.parametrize("kind", ["log", "speaker", "row.hidden"])
def test_a_lost_record_of_edits_is_answered_with_the_version_to_go_back_to(editable, kind):
    edit(editable, [{"id": "u000", "snr": 1}])
    values = values_of(editable)
    edit(editable, CHANGES)
    manifest = Packed(editable).manifest
    (editable / (manifest.edits.log[0] if kind == "log" else manifest.patches[kind].table).path).unlink()
    assert attempt(f"verify {editable}").status == 1

    status, output = attempt(f"mend {editable} --workers 0")

    assert (status, "records edits" in output) == (1, True)
    run(advised(output, "restore"), f"verify {editable}")
    assert values_of(editable) == values


def test_clean_counts_the_utterances_that_could_no_longer_be_brought_back(to_edit, tmp_path):
    dataset = pack_own_copy(to_edit, tmp_path)
    edit(dataset, CHANGES)
    update(to_edit, dataset, new_audio=["u006"])
    assert "utterances that no kept version has" not in run(f"clean {dataset}")
    update(to_edit, dataset, unlisted=["u007"])
    assert "1 utterance that no kept version has, such as 'u007'" in run(f"clean {dataset}")

    values = values_of(dataset)
    run(f"clean {dataset} --delete", f"verify {dataset}", f"merge {dataset} --workers 0")
    assert "1 utterance that no kept version has, such as 'u003'" in run(f"clean {dataset}")
    assert values_of(dataset) == values
