"""Whatever reads a dataset sees its edits."""

import shutil

import pytest

import shardtts
from shardtts.format import names
from tests.corpora import all_ids, cli, tar_paths
from tests.edited import CHANGES, add_letters, edit
from tests.in_process import advised, run, values_of
from tests.servers import FaultyServer


@pytest.fixture(scope="module")
def edited(to_edit, tmp_path_factory):
    dataset = shutil.copytree(to_edit / "out", tmp_path_factory.mktemp("edited") / "out")
    edit(dataset, CHANGES, rename_speakers={"cy": "ana"})
    return dataset


def info_of(dataset):
    return [" ".join(line.split()) for line in run(f"info {dataset}").splitlines()]


def test_a_dataset_and_its_stock_pipeline(edited):
    data = shardtts.Dataset(edited)
    assert (len(data), data["u001"]["text"], data["u002"]["speaker"]) == (11, "Mended.", "dee")
    assert len(data["u001"]["tokens"]) in data["u001"]["prior"].shape
    with pytest.raises(KeyError):
        data["u003"]
    samples = {sample["__key__"]: sample for sample in data.to_webdataset().decode()}
    assert (len(samples), samples["u001"]["txt"], samples["u002"]["meta.mp"]["speaker"]) == (11, "Mended.", "dee")


def test_a_loader_and_a_tokenizer(edited):
    values, tokenizer = values_of(edited), shardtts.Tokenizer.from_dataset(edited)
    batches = [
        batch
        for split in ("train", "val")
        for batch in shardtts.Loader(edited, split=split, collate="pad", num_workers=0)
    ]
    assert all_ids(batches) == sorted(values)
    assert list(tokenizer.encode("Mended.", values["u001"]["language"])) == values["u001"]["tokens"]
    for batch in batches:
        for place, name in enumerate(batch["id"]):
            tokens = values[name]["tokens"]
            assert batch["tokens"][place, : len(tokens)].tolist() == tokens
            assert batch["speaker"][place] == values[name]["speaker_id"]


def test_a_loader_state_from_before_a_removal_names_the_version_that_it_fits(editable):
    def loader():
        return shardtts.Loader(editable, batch_size=2, num_workers=0)

    earlier = loader()
    first = next(iter(earlier))
    edit(editable, [{"id": first["id"][0], "remove": True}])
    with pytest.raises(shardtts.UsageError, match="version=1"):
        loader().load_state_dict(earlier.state_dict())


def test_a_split_that_was_removed_whole_does_not_stop_the_readers(editable, tmp_path):
    edit(editable, [{"id": name, "remove": True} for name in shardtts.Dataset(editable, split="val").ids])
    run(f"report {editable} {tmp_path}/report.html", f"show {editable}", f"verify {editable}")
    assert "val 0 utterances, " in " ".join(info_of(editable))
    assert len(shardtts.Dataset(editable, split="val")) == 0


def test_show_report_and_export(edited, tmp_path):
    shown = run(f"show {edited} u001")
    assert ("Mended." in shown, "31.5" in shown) == (True, True)
    run(f"report {edited} {tmp_path}/report.html")
    page = (tmp_path / "report.html").read_text()
    assert ("dee" in page, "u003" in page, ">cy<" in page) == (True, False, False)
    run(f"export mfa {edited} {tmp_path}/mfa")
    labs = {path.stem: path for path in (tmp_path / "mfa").rglob("*.lab")}
    assert values_of(edited).keys() - labs.keys() == {"u004"}  # It is no longer English.
    assert labs["u001"].read_text().startswith("M_EH1_N_D")


def test_info_counts_what_readers_see(edited):
    lines = info_of(edited)
    assert {"recipe coqui_vits", "speakers 3: ana, bo, dee", "edits 6 edited, 1 removed"} <= set(lines)
    assert any("stock WebDataset readers" in line and "shardtts merge" in line for line in lines)


def test_the_urls_for_stock_readers_come_with_a_warning_that_a_pipe_does_not_get(edited):
    listed = cli("info", edited, "--urls", "train")
    assert listed.stdout.splitlines() == [str(path) for path in tar_paths(edited, "train")]
    assert "6 edited, 1 removed" in listed.stderr
    assert "shardtts merge" in listed.stderr


@pytest.mark.parametrize("as_layer", [True, False])
def test_info_says_how_to_fill_what_an_edit_left_out(to_edit, editable, as_layer):
    add_letters(to_edit, editable)
    if not as_layer:
        run(f"merge {editable} --workers 0")
    edit(editable, [{"id": "u001", "text": "Mended."}, {"id": "u002", "text": "Gone.", "remove": True}])
    output = run(f"info {editable}")
    assert "1 edited utterances have no letters" in output
    run(advised(output, "extract_field").replace("RECIPE", f"{to_edit}/own.toml") + " --workers 0")
    run(f"merge {editable} --workers 0")
    assert not any(line.startswith(("edits", "lacking")) for line in info_of(editable))


def test_info_tells_of_an_unfinished_purge(editable):
    (editable / names.PURGE).write_text('{"ids": ["u001"]}')
    assert "a purge was interrupted" in run(f"info {editable}")


def test_info_works_where_a_missing_file_is_forbidden(edited):
    with FaultyServer(edited) as server:
        server.fault = lambda request: 403 if names.PURGE in str(request) else None
        assert "edits 6 edited, 1 removed" in info_of(f"{server.endpoint}/bucket")
