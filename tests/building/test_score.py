"""Scores are scalar fields that stay right through every other command. The voices come from a small random model."""

import csv
import shutil
from unittest import mock

import numpy as np
import pytest

import shardtts
from shardtts.audio.dsp.quality import Quality, measure_quality
from shardtts.building.output import likeness
from shardtts.errors import how_to_install
from shardtts.models.likeness import distance_to_main_voice, voices_of
from shardtts.reading.packed import Packed
from shardtts.reading.scores import score_values
from tests.building.test_clusters import local_cluster
from tests.corpora import (
    RATE,
    content_of,
    flip_byte,
    make_corpus,
    manifest,
    pack,
    read_rows,
    snapshot,
    write_rows,
    write_wav,
)
from tests.in_process import attempt, run

HERE = "--workers 0"
SHARDS = {"fields": ["audio"], "shard_hours": 4 / 3600}


@pytest.fixture(scope="module")
def voices(recogniser):
    return {"score_voice.model": str(recogniser("whisper"))}


@pytest.fixture(scope="module")
def originals(tmp_path_factory, voices):
    folder = tmp_path_factory.mktemp("scored")
    pack(make_corpus(folder / "corpus", 9), folder / "plain", **SHARDS)
    shardtts.score(shutil.copytree(folder / "plain", folder / "scored"), overrides=voices, workers=0)
    return folder


@pytest.fixture
def plain(originals, tmp_path):
    return shutil.copytree(originals / "plain", tmp_path / "plain")


@pytest.fixture
def scored(originals, tmp_path):
    return shutil.copytree(originals / "scored", tmp_path / "scored")


def ids_of(dataset):
    return sorted(shardtts.Dataset(dataset).ids)


def scores_of(dataset, name, version=None):
    return {item["id"]: item[name].item() for item in shardtts.Dataset(dataset, fields=[name], version=version)}


def assert_right(dataset, version=None):
    """Each score is what its definition gives for the utterances as they are now."""
    items = list(shardtts.Dataset(dataset, version=version))
    vectors = {
        item["id"]: item["score_voice"] for item in shardtts.Dataset(dataset, None, ["score_voice"], version=version)
    }
    for item in items:
        quality = measure_quality(item["audio"], RATE)
        assert [item[name].item() for name in Quality._fields] == np.float32(quality).tolist()
        letters = sum(map(str.isalpha, item["text"]))
        assert item["speaking_rate"] == pytest.approx(letters / quality.speech_seconds)
        same = [item, *(other for other in items if other["speaker"] == item["speaker"] and other is not item)]
        clips = voices_of(
            np.float32([vectors[each["id"]] for each in same]),
            [each["num_samples"] / RATE for each in same],
            is_default_model=True,
        )
        distance = distance_to_main_voice(clips)[0] if len(same) > 1 else np.nan
        assert item["speaker_likeness"] == pytest.approx(1 / (1 + np.maximum(distance, 0)), rel=1e-3, nan_ok=True)


def test_scores_are_one_version_and_a_rerun_writes_nothing(scored, voices):
    assert len(manifest(scored)["shards"]) > 1
    assert [version.number for version in shardtts.versions(scored)] == [1, 2]
    assert_right(scored)
    assert len(set(scores_of(scored, "speaker_likeness").values())) > 4
    before = snapshot(scored)
    assert shardtts.score(scored, overrides=voices, workers=0).computed == {}
    assert snapshot(scored) == before


def test_scores_select_and_are_columns_but_leave_batches_alone(plain, scored, tmp_path):
    for name in ("snr_db", "speaking_rate", "speaker_likeness"):
        values = scores_of(scored, name)
        bound = sorted(values.values())[4]
        loader = shardtts.Loader(scored, fields=[name], filters=shardtts.Filter(values={name: (bound, None)}))
        found = {
            key: value for batch in loader for key, value in zip(batch["id"], batch[name][:, 0].tolist(), strict=True)
        }
        assert found == {key: value for key, value in values.items() if value >= bound}
        run(f"table {scored} {tmp_path / name}.jsonl --where '{name}<{bound}'")
        rows = {row["id"]: row[name] for row in read_rows(tmp_path / f"{name}.jsonl")}
        assert rows == pytest.approx({key: value for key, value in values.items() if value < bound})
    assert next(iter(shardtts.Loader(scored))).keys() == next(iter(shardtts.Loader(plain))).keys()
    assert next(iter(shardtts.Loader(shardtts.Mix([scored, scored]), fields=["snr_db"])))["snr_db"].shape[1] == 1
    assert "`shardtts score DATASET --mos` adds" in attempt(f"remove {scored} --where 'mos<3'").output


def test_scores_follow_edits_removals_appends_and_purges(scored, tmp_path):
    first, second, third, *_ = ids_of(scored)
    shardtts.edit(scored, [{"id": first, "text": "A far longer text than before."}, {"id": second, "speaker": "new"}])
    assert_right(scored)
    assert np.isnan(scores_of(scored, "speaker_likeness")[second])
    shardtts.remove(scored, ids=[third])
    assert_right(scored)
    write_wav(tmp_path / "more/new.wav", 1.2, 99)
    write_rows(tmp_path / "more/metadata.jsonl", [{"audio": "new.wav", "text": "Late.", "speaker": "ana"}])
    run(f"pack {tmp_path / 'more'} {scored} --append {HERE}")
    assert_right(scored)
    run(f"merge {scored} {HERE}", f"copy {scored} {tmp_path / 'copy'}", f"verify {tmp_path / 'copy'}")
    assert_right(tmp_path / "copy")
    shardtts.remove(scored, ids=[first], purge=True)
    for version in shardtts.versions(scored)[1:]:
        assert_right(scored, version.number)
    run(f"restore {scored} 2", f"clean {scored} --delete", f"verify {scored}")
    assert_right(scored)


def test_packing_again_carries_scores_without_computing_them(originals, scored, tmp_path):
    assert not any("score" in name for name in pack(originals / "corpus", scored, fields=["audio"]).computed)
    assert_right(scored)
    run(f"pack {scored} {tmp_path / 'part'} --exclude_ids {_listing(tmp_path, ids_of(scored)[0])} {HERE}")
    assert_right(tmp_path / "part")


def _listing(folder, utterance_id):
    (folder / "ids.txt").write_text(utterance_id)
    return folder / "ids.txt"


def test_an_utterance_that_was_removed_meanwhile_gets_its_scores_when_it_is_back(plain, voices):
    removed = ids_of(plain)[0]
    shardtts.remove(plain, ids=[removed])
    shardtts.score(plain, overrides=voices, workers=0)
    shardtts.edit(plain, [{"id": removed, "remove": False}], workers=0)
    assert_right(plain)


def test_an_edit_compares_only_the_speakers_that_it_touches(scored):
    with mock.patch.object(likeness, "fetch_members", wraps=likeness.fetch_members) as fetch:
        shardtts.edit(scored, [{"id": ids_of(scored)[0], "mood": "glad"}])
        shardtts.remove(scored, ids=ids_of(scored)[:1])
    assert [len(call.args[1]) for call in fetch.call_args_list] == [2]


def test_a_large_speaker_is_compared_in_groups(scored, monkeypatch):
    monkeypatch.setattr(likeness, "_GROUP_UTTERANCES", 5)
    with mock.patch.object(likeness, "voices_of", wraps=voices_of) as compare:
        shardtts.edit(scored, [{"id": each, "speaker": "ana"} for each in ids_of(scored)])
    sizes = [len(call.args[0]) for call in compare.call_args_list]
    assert max(sizes) < 9
    assert np.isfinite(list(scores_of(scored, "speaker_likeness").values())).sum() == sum(sizes) >= 8


def test_a_table_that_was_edited_once_serves_again(scored, tmp_path):
    path = tmp_path / "rows.csv"
    run(f"table {scored} {path}")
    with open(path, encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    for row, change in zip(rows, [{"text": "Other words."}, {"speaker": "new"}, {"text": "More."}], strict=False):
        row.update(change)
        shardtts.edit(scored, rows, workers=0)
    assert shardtts.versions(scored)[-1].number == 5
    assert_right(scored)


@pytest.mark.parametrize("part", ["likeness", "table", "tar"])
def test_damaged_scores_are_found_and_mended(scored, part):
    before, layer = manifest(scored), manifest(scored)["layers"]["score_signal"]
    file = {"likeness": before["likeness"], "table": layer["table"], "tar": layer["tars"][0]}[part]
    flip_byte(scored / file["path"], 600 if part == "tar" else -1)
    assert file["path"] in attempt(f"verify {scored}").output
    run(f"mend {scored} {HERE}", f"verify {scored}")
    assert manifest(scored) == before


def test_one_job_array_does_all_the_work_on_the_audio(plain, scored, voices):
    for part in ("0/2", "1/2"):
        assert shardtts.score(plain, overrides=voices, part=part, workers=0).version is None
    assert shardtts.score(plain, overrides=voices, workers=0).computed == {"score_rate": 9}
    assert manifest(plain)["layers"] == manifest(scored)["layers"]


@pytest.mark.parametrize("is_first", [True, False])
def test_a_users_field_and_label_keep_their_names(plain, register_field, tmp_path, is_first):
    @register_field("snr_db")
    class Own(shardtts.Field):
        def compute(self, num_samples):
            return [-7.0]

    def add_own():
        notices = shardtts.add_field("snr_db", plain, workers=0).notices
        return notices + shardtts.edit(plain, [{"id": each, "label.hum_db": 5} for each in ids_of(plain)]).notices

    steps = [add_own, lambda: shardtts.score(plain, likeness=False, workers=0).notices]
    notices = [notice for step in steps[:: 1 if is_first else -1] for notice in step()]
    assert "snr_db is your own field, so the score's column is score.snr_db" in notices
    assert "hum_db is your own label, so the score's column is score.hum_db" in notices
    run(f"table {plain} {tmp_path / 'rows.jsonl'} --where 'snr_db=-7, hum_db=5, score.hum_db<5'")
    rows, packed = read_rows(tmp_path / "rows.jsonl"), Packed(plain)
    assert [(row["snr_db"], row["hum_db"]) for row in rows] == [(-7, 5)] * 9
    ours = dict(zip(packed.ids(np.arange(9)), score_values(packed, "snr_db"), strict=True))
    assert {row["id"]: row["score.snr_db"] for row in rows} == pytest.approx(ours)
    assert scores_of(plain, "score.snr_db") == ours
    assert set(scores_of(plain, "snr_db").values()) == {-7}


def test_a_users_field_is_never_replaced_by_one_that_stores_scores(plain, register_field):
    with mock.patch.dict("shardtts.fields.base.FIELDS"):

        @register_field("score_signal")
        class Own(shardtts.Field):
            def compute(self, num_samples):
                return [-7.0]

        shardtts.add_field("score_signal", plain, workers=0)
    with pytest.raises(shardtts.UsageError, match="score_signal, and you have one of that name"):
        shardtts.score(plain, likeness=False, workers=0)
    assert set(scores_of(plain, "score_signal").values()) == {-7}


def test_the_command_says_what_it_found_and_left_out(plain, monkeypatch):
    shardtts.edit(plain, [{"id": ids_of(plain)[0], "text": "..."}])
    monkeypatch.setitem(shardtts.extras._OPTIONAL, "transformers", ("not-installed", "models"))
    output = run(f"score {plain} {HERE}")
    assert f"left out speaker_likeness: this needs not-installed; {how_to_install('models')}" in output
    (line,) = [line for line in output.splitlines() if line.startswith("  speaking_rate")]
    assert line.endswith("none for 1 utterance")
    assert output.endswith(f"shardtts report {plain}\n")
    assert "snr_db, hum_db" in run(f"drop {plain} hum_db {HERE}")
    assert list(Packed(plain).manifest.scores) == ["speaking_rate"]


@pytest.mark.parametrize("is_merged", [False, True])
def test_an_append_says_which_score_needs_a_missing_library(scored, tmp_path, monkeypatch, is_merged):
    if is_merged:
        run(f"merge {scored} {HERE}")
    monkeypatch.setitem(shardtts.extras._OPTIONAL, "transformers", ("not-installed", "models"))
    clip = shardtts.Utterance(id="new", audio=write_wav(tmp_path / "new.wav"), text="Red fox.")
    with pytest.raises(shardtts.Error, match=r"score_voice cannot be made here: this needs not-inst.*shardtts drop"):
        pack([clip], scored, None, append=True)
    run(f"drop {scored} score_voice {HERE}")
    assert pack([clip], scored, None, append=True).utterances == 10


def test_a_dataset_without_audio_or_transcripts(originals, tmp_path):
    pack(originals / "corpus", tmp_path / "mels", fields=["mel"])
    assert "does not hold the audio" in attempt(f"score {tmp_path / 'mels'}").output
    pack([shardtts.Utterance(id="a", audio=write_wav(tmp_path / "a.wav"))], tmp_path / "mute", fields=["audio"])
    assert "cer needs transcripts" in attempt(f"score {tmp_path / 'mute'} --cer --likeness=false").output
    assert "left out speaking_rate" in run(f"score {tmp_path / 'mute'} --likeness=false {HERE}")


def test_the_slow_scores_join_the_same_version(tmp_path, recogniser):
    clip = shardtts.Utterance(id="a", audio=write_wav(tmp_path / "a.wav", 1.15), text="Red fox.")
    pack([clip], tmp_path / "out", fields=["audio"])
    output = run(f"score {tmp_path / 'out'} --mos --cer --heard.model {recogniser('ctc')} --likeness=false {HERE}")
    (item,) = shardtts.Dataset(tmp_path / "out", version=2)
    assert 0.5 < item["mos"] < 2  # A tone in noise is no speech.
    assert f"{item['cer'].item():.2f}" in output


def test_on_a_url(scored, plain, s3_url, voices):
    run(f"copy {plain} {s3_url}")
    shardtts.score(s3_url, overrides=voices, workers=0)
    for name in ("snr_db", "speaking_rate", "speaker_likeness"):
        assert scores_of(s3_url, name) == scores_of(scored, name)


@pytest.mark.slow
def test_on_a_cluster(scored, plain, voices):
    with local_cluster() as cluster:
        shardtts.score(plain, overrides=voices, cluster=cluster.scheduler_address)
    assert content_of(plain) == content_of(scored)
