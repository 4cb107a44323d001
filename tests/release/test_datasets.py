"""The datasets and loader states that the release wrote stay readable, resumable and open to more work."""

import importlib.metadata
import sys

import numpy as np
import pytest

import shardtts
from tests.corpora import write_rows, write_wav
from tests.release import pinned
from tests.release.pinned import FIXTURES, computed, flattened, run_commands, tar_identities

DATASETS = pinned.record("datasets")
STATES = pinned.record("states")
MADE_WITH = pinned.record("made_with")


def assert_reads_as_recorded(folder, name):
    """The recorded values are all there. Further keys and utterances may have come."""
    found = pinned.stored_values(folder / name)
    for utterance_id, recorded in DATASETS[name]["stored"].items():
        assert {key: found[utterance_id].get(key) for key in recorded} == recorded


def assert_resumes(case, folder):
    for world_size, rest in STATES[case]["rest_by_world_size"].items():
        assert pinned.rest_of_epoch(case, folder, STATES[case]["state"], int(world_size)) == rest, case


def tar_contents(folder):
    """Not their identities: after the audio has moved, the release itself writes a tar again with the same bytes."""
    return {path: path.read_bytes() for path in folder.rglob("*.tar")}


def cases_that_read(name):
    """The names of the loader states that were taken on a dataset, alone or in a mix."""
    cases = []
    for case, settings in pinned.LOADERS.items():
        datasets = settings["datasets"]
        if name in (datasets if isinstance(datasets, dict) else [datasets]):
            cases.append(case)
    return cases


def skip_unless_own_fields_have_the_same_fingerprints():
    if list(sys.version_info[:2]) != MADE_WITH["python"]:
        version = ".".join(map(str, MADE_WITH["python"]))
        pytest.skip(f"users' fields are fingerprinted by their bytecode, and these were made with Python {version}")


@pytest.mark.parametrize("name", DATASETS)
def test_a_dataset_opens_whole(name):
    recorded = flattened(DATASETS[name]["whole"])
    found = flattened(pinned.describe_dataset(FIXTURES / name))
    assert {key: found.get(key) for key in recorded} == recorded


@pytest.mark.parametrize("name", DATASETS)
def test_every_stored_value_reads_as_it_did(name):
    assert_reads_as_recorded(FIXTURES, name)


def test_an_utterance_that_a_layer_left_out_still_lacks_its_field():
    recorded = DATASETS["own"]["stored"]
    for field in ("heard", "cer"):
        with_field = [utterance_id for utterance_id, values in recorded.items() if field in values]
        assert shardtts.Dataset(FIXTURES / "own", fields=[field]).ids == with_field != list(recorded)
        assert [item["id"] for item in shardtts.Dataset(FIXTURES / "own") if field in item] == with_field


@pytest.mark.parametrize("field", pinned.DERIVED_FLOATS)
@pytest.mark.parametrize("name", DATASETS)
def test_every_derived_value_reads_as_it_did(name, field):
    found = pinned.derived_values(FIXTURES / name, field)
    for utterance_id, recorded in DATASETS[name]["derived"][field].items():
        np.testing.assert_allclose(found[utterance_id], recorded, rtol=1e-4, atol=1e-5, err_msg=utterance_id)


def test_the_datasets_verify_and_keep_their_warnings_and_reading_writes_nothing(copied):
    def files():
        return {path: path.stat().st_mtime_ns for path in copied.rglob("*") if path.is_file()}

    before = files()
    *_, info = run_commands([*(f"verify {name}" for name in DATASETS), "info grown"], cwd=copied)
    assert "2 x too short" in info
    assert "2 x unknown symbol" in info
    assert files() == before


@pytest.mark.parametrize("case", STATES)
def test_a_loader_state_resumes_exactly_on_its_own_number_of_ranks_and_on_another(case):
    assert_resumes(case, FIXTURES)


@pytest.mark.parametrize("name", DATASETS)
def test_the_commands_that_made_a_dataset_find_nothing_left_to_do(copied, name):
    commands = DATASETS[name]["commands"]
    if name == "own":
        skip_unless_own_fields_have_the_same_fingerprints()
        if importlib.metadata.version("pypinyin") != MADE_WITH["pypinyin"]:  # It is in the fingerprint of cer.
            commands = [command for command in commands if not command.startswith("extract_cer")]
    tars = tar_contents(copied)

    *outputs, _ = run_commands([*commands, f"verify {name}"], cwd=copied)

    for command, output in zip(commands, outputs, strict=True):
        # Audio files at a new path are decoded once, and found to be the same.
        allowed = {"audio"} if command.startswith("pack") else set()
        assert computed(output).keys() <= allowed, command
    assert tar_contents(copied) == tars
    assert shardtts.Dataset(copied / name).ids == DATASETS[name]["whole"]["ids"]
    assert pinned.rejected_ids(copied / name) == DATASETS[name]["rejected"]
    assert_reads_as_recorded(copied, name)
    for case in cases_that_read(name):
        assert_resumes(case, copied)


@pytest.mark.parametrize("name", DATASETS)
def test_a_layer_can_be_added_and_the_states_still_resume(copied, name):
    tars = tar_identities(copied)

    result = shardtts.add_field("quantized", copied / name, workers=0)

    ids = DATASETS[name]["whole"]["ids"]
    assert result.computed == {"quantized": len(ids)}
    assert [item["id"] for item in shardtts.Dataset(copied / name) if "quantized" in item] == ids
    assert tar_identities(copied).items() > tars.items()
    assert_reads_as_recorded(copied, name)
    for case in cases_that_read(name):
        assert_resumes(case, copied)


@pytest.mark.parametrize("name", ["grown", "own"])
def test_a_corpus_can_be_appended_with_every_layer_and_no_id_moves(copied, name):
    recipe = ""
    if name == "own":
        skip_unless_own_fields_have_the_same_fingerprints()
        if importlib.metadata.version("pypinyin") != MADE_WITH["pypinyin"]:
            pytest.skip(f"appending to this cer layer needs pypinyin {MADE_WITH['pypinyin']}")
        recipe = "--recipe recipes/own.toml --device cpu"
    rows = []
    for number in range(2):
        write_wav(copied / f"corpora/third/c{number}.wav", 0.5, seed=number)
        rows.append({"id": f"c{number}", "audio": f"c{number}.wav", "text": "Red.", "speaker": "al", "language": "en"})
    write_rows(copied / "corpora/third/metadata.jsonl", rows)
    tars = tar_identities(copied)

    run_commands([f"pack corpora/third {name} --append --val 0 --workers 0 {recipe}", f"verify {name}"], cwd=copied)

    recorded = DATASETS[name]["whole"]
    data = shardtts.Dataset(copied / name, fields=recorded["fields"])
    assert "c0" in data
    assert "c1" in data
    assert data.speakers == recorded["speakers"] | {"al": len(recorded["speakers"])}
    assert pinned.describe_dataset(copied / name).get("codebook") == recorded.get("codebook")
    assert pinned.rejected_ids(copied / name) == DATASETS[name]["rejected"]
    assert tar_identities(copied).items() > tars.items()
    assert_reads_as_recorded(copied, name)
