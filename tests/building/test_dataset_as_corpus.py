"""A packed dataset, given to `pack` as its corpus."""

import json
import shutil

import numpy as np
import pytest

import shardtts
from shardtts.building.plan.intake import take_in
from shardtts.building.plan.provenance.remembered import corpus_of
from shardtts.format.versions import read_version
from shardtts.reading.packed import Packed
from shardtts.storage import open_store
from tests.corpora import ROOT, add, flip_byte, make_corpus, manifest, pack, rejects, snapshot, tar_bytes, write_wav
from tests.in_process import attempt, run, values_of
from tests.servers import FaultyServer

SMALL_SHARDS = 4 / 3600
KEPT = [f"u{number}" for number in range(12) if number != 4]
PROCESSED = {"audio.steps": ["loudness", "peak"]}
HERE = {"workers": 0}


def utterances(folder, count=12):
    return [
        shardtts.Utterance(
            id=f"u{number}",
            audio=write_wav(folder / f"{number}.wav", 0.5 + number / 10, number),
            text=["A fox.", "Wet map!", "Jazz?"][number % 3],
            speaker=["ana", "bo", "cy"][number % 3],
            language=["en", "de"][number % 2],
            split="test" if number >= 10 else "train",
            labels={"snr": number},
        )
        for number in range(count)
    ]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """With superseded tars, a layer and edits of each kind, and without its corpus. Do not change it."""
    folder = tmp_path_factory.mktemp("source")
    out, corpus = folder / "dataset", utterances(folder / "corpus")
    pack(corpus, out, "f5", speaker_map={"cy": 0, "bo": 5, "ana": 2})
    pack(corpus, out, "f5", shard_hours=SMALL_SHARDS)
    add("energy", out)
    edits = [
        {"id": "u0", "text": "Mended."},
        {"id": "u1", "speaker": "cy", "language": "fr"},
        {"id": "u2", "snr": 40, "mood": "calm"},
        {"id": "u4", "remove": True},
    ]
    shardtts.edit(out, edits, **HERE)
    shutil.rmtree(folder / "corpus")
    return out


@pytest.fixture
def dataset(source, tmp_path):
    return shutil.copytree(source, tmp_path / "dataset")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def repack(corpus, out, recipe=None, **options):
    return shardtts.pack_corpus(corpus, out, recipe, **HERE | options)


def described(dataset):
    """All that does not depend on the recipe, by id."""
    found = {}
    for split in manifest(dataset)["splits"]:
        data = shardtts.Dataset(dataset, split=split, fields=["text", "labels"])
        for item in (data[row] for row in range(len(data))):
            keys = ("text", "speaker", "speaker_id", "language", "language_id", "labels")
            found[item["id"]] = {key: item[key] for key in keys} | {"split": split}
    return found


def told(result, words):
    return any(words in notice for notice in result.notices)


def test_another_trainer_gets_the_utterances_as_edited(source, out):
    result = repack(source, out, "coqui_vits")
    assert described(out) == described(source)
    assert sorted(described(out)) == sorted(KEPT)
    assert result.computed == {"audio": 11, "tokens": 11, "mel": 11}
    assert told(result, f"the layer energy of {source} does not come along: ")
    assert not told(result, "lower rate")
    assert not told(result, "processed")
    assert repack(source, out, "coqui_vits").computed == {}


@pytest.mark.parametrize("recipe", ["f5", None])
def test_a_subset_under_the_same_recipe_computes_nothing(source, out, recipe):
    result = repack(source, out, recipe, filters=shardtts.Filter(speakers=["ana"]))
    assert result.computed == {}
    assert values_of(out) == {name: item for name, item in values_of(source).items() if item["speaker"] == "ana"}
    assert list(manifest(out)["layers"]) == ["energy"]
    assert manifest(out)["provenance"]["learnt"] == ["tokens"]
    run(f"verify {out}")


def test_at_the_same_rate_only_what_differs_is_computed(source, out):
    result = repack(source, out, "f5", overrides={"mel.bands": 20, "audio.format": "wav"})
    assert result.computed == {"mel": 11}
    assert told(repack(source, out, "vocos"), "also hold tokens")


def test_another_audio_format_keeps_the_samples_and_the_fields(source, out):
    assert repack(source, out, overrides={"audio.format": "flac"}).computed == {"audio": 11}
    assert values_of(out) == values_of(source)


def test_a_dataset_of_format_1_packs_into_what_it_holds(out):
    old = ROOT / "tests/fixtures/format_1/dataset"
    assert repack(old, out).computed == {}
    assert values_of(out) == values_of(old)
    assert manifest(out)["splits"] == manifest(old)["splits"]


def test_over_http_workers_reuse_everything_and_no_credential_is_kept(source, out):
    with FaultyServer(source) as server:
        url = server.endpoint.replace("://", "://user:secret@") + "/bucket/?token=secret"
        result = repack(url, out, "f5", workers=2)
        resampled = repack(url, out.with_name("other"), "coqui_vits", filters=shardtts.Filter(ids=["u0"]))
    assert (result.computed, resampled.utterances) == ({}, 1)
    assert values_of(out) == values_of(source)
    assert not any(b"secret" in content for content, _ in snapshot(out.parent).values())
    assert not told(result, "secret")


def test_a_bucket_can_be_either_end(source, out, s3_url):
    assert repack(source, s3_url).computed == {}
    assert repack(s3_url, out).computed == {}
    assert values_of(out) == values_of(source)
    with pytest.raises(shardtts.Error, match="cannot be packed into itself"):
        repack(f"{s3_url}/", s3_url)


def test_processed_audio_is_taken_as_it_is_or_processed_again_aloud(tmp_path, out):
    first = tmp_path / "first"
    pack(utterances(tmp_path, 3), first, overrides=PROCESSED)
    same = repack(first, out, "coqui_vits", overrides=PROCESSED)
    assert same.computed == {}
    assert told(same, "already processed (loudness, peak), and is taken as it is")
    assert tar_bytes(out) == tar_bytes(first)

    as_flac = repack(first, tmp_path / "flac", overrides={"audio.format": "flac"})
    assert as_flac.computed == {"audio": 3}
    assert values_of(tmp_path / "flac") == values_of(first)

    other = repack(first, tmp_path / "other", overrides={"audio.steps": ["loudness"]})
    assert told(other, "already processed (loudness, peak), and the recipe processes it again (loudness)")
    assert values_of(tmp_path / "other")["u0"]["audio"] != values_of(first)["u0"]["audio"]


def test_steps_and_a_low_rate_are_told_of_in_later_generations_too(tmp_path, out):
    pack(utterances(tmp_path, 2), tmp_path / "first", overrides=PROCESSED)
    for corpus, target in ((tmp_path / "first", tmp_path / "second"), (tmp_path / "second", out)):
        result = repack(corpus, target, "f5")
        assert told(result, "stored at 22050 Hz, a lower rate than the recipe's 24000 Hz")
        assert told(result, "already processed (loudness, peak)")


def test_no_val_is_held_out_unasked(tmp_path, out):
    corpus = [shardtts.Utterance(id=f"u{n}", audio=tmp_path / "a.wav", text="A.") for n in range(200)]
    write_wav(tmp_path / "a.wav", 0.2)
    pack(corpus, tmp_path / "first", fields=["audio"])
    repack(tmp_path / "first", out)
    assert list(manifest(out)["splits"]) == ["train"]
    repack(tmp_path / "first", out, val=3)
    assert manifest(out)["splits"]["val"]["utterances"] == 3
    assert told(repack(out, tmp_path / "third", val=5), "has splits of its own, so --val is not used")


def test_a_layer_comes_along_without_its_code_and_keeps_its_gaps(dataset, out, register_field):
    @register_field("letters")
    class Letters(shardtts.Field):
        def compute(self, text, id):
            if id == "u3":
                raise shardtts.Rejected("unlucky")
            return np.array([len(text)])

    add("letters", dataset)
    del shardtts.fields.base.FIELDS["letters"]
    shardtts.edit(dataset, [{"id": "u5", "text": "A map."}], **HERE)
    assert repack(dataset, out, "coqui_vits").computed.keys() == {"audio", "tokens", "mel"}
    data = shardtts.Dataset(out, fields=["letters"])
    assert (len(data), data["u0"]["letters"].tolist()) == (9, [len("Mended.")])
    assert rejects(out / "layers/letters").keys() == {"u3", "u5"}
    assert "unlucky" in rejects(out / "layers/letters")["u3"]


@pytest.mark.parametrize("is_in_recipe", [False, True])
def test_units_keep_their_codebook(dataset, out, model, is_in_recipe):
    keys = {"ssl.model": model("hubert"), "codes.clusters": 4}
    add("codes", dataset, **keys)
    asked = {"recipe": "f5", "fields": ["audio", "codes"], "overrides": keys} if is_in_recipe else {}
    assert repack(dataset, out, filters=shardtts.Filter(speakers=["bo"]), **asked).computed == {}
    assert values_of(out)["u7"]["codes"] == values_of(dataset)["u7"]["codes"]
    run(f"verify {out}")


def test_a_second_run_follows_the_source_and_keeps_its_own_edits(dataset, out):
    repack(dataset, out)
    shardtts.edit(out, [{"id": "u3", "mood": "sad"}], **HERE)
    shardtts.edit(dataset, [{"id": "u4", "remove": False}, {"id": "u5", "remove": True}], **HERE)
    assert repack(dataset, out).computed == {}
    assert described(out).keys() == described(dataset).keys()
    assert described(out)["u3"]["labels"]["mood"] == "sad"
    assert list(manifest(out)["layers"]) == ["energy"]


def test_update_follows_the_sources_later_versions_under_the_same_conditions(dataset, out):
    run(f"pack {dataset} {out} --speakers ana,bo --where 'snr<10' --workers 0")
    edits = [{"id": "u3", "text": "A map."}, {"id": "u4", "remove": False}, {"id": "u6", "snr": 50}]
    shardtts.edit(dataset, edits, **HERE)
    run(f"merge {dataset} --workers 0", f"clean {dataset}")
    assert "audio" not in shardtts.update(out, **HERE).computed
    expected = {name: values_of(dataset)[name] for name in ("u0", "u3", "u4", "u7", "u9")}
    assert values_of(out) == expected
    assert told(shardtts.update(out, **HERE), "nothing has changed")


def test_an_append_reuses_the_shards_and_the_layers(source, out):
    run(f"pack {source} {out} --speakers ana --workers 0")
    result = repack(source, out, append=True, filters=shardtts.Filter(speakers=["ana", "bo", "cy"]))
    assert result.computed == {}
    assert values_of(out) == values_of(source)
    assert described(out) == described(source)


def test_beside_another_corpus_it_gets_a_name_like_any_other(source, tmp_path, out):
    more = make_corpus(tmp_path / "more", 2)
    result = repack([more, source], out, "f5", filters=shardtts.Filter(speakers=["bo"]))
    assert result.computed["audio"] == result.computed["mel"] == 2
    assert described(out).keys() == {"more/u000", "more/u001", "dataset/u7", "dataset/u10"}
    assert described(out)["dataset/u7"]["speaker_id"] == 5
    assert told(result, "the layer energy of")


def test_the_flags_of_a_corpus_apply(source, tmp_path, out):
    (tmp_path / "bad.txt").write_text("old/u0\n")
    run(f"pack {source} {out} --name old --exclude {tmp_path / 'bad.txt'} --limit 9 --workers 0")
    assert described(out).keys() == {f"old/u{number}" for number in (1, 2, 3, 5, 6, 7, 8, 9)}
    assert described(out)["old/u3"]["speaker_id"] == 2
    assert "give --speakers" in run(f"pack {source} {out} --speaker ana --dry_run")


def test_a_dataset_called_like_a_split_keeps_its_ids_and_splits(source, tmp_path, out):
    repack(shutil.copytree(source, tmp_path / "test"), out)
    assert described(out) == described(source)


def test_a_dry_run_counts_the_subset_and_writes_nothing(source, out):
    output = run(f"pack {source} {out} --where 'snr>=9' --dry_run")
    assert "4 of the 11 utterances" in output
    assert "4 utterances, 3 speakers" in output
    assert not out.exists()


@pytest.mark.parametrize(
    ("filters", "flags", "expected"),
    [
        (shardtts.Filter(labels={"snr": (np.float32(8), None)}, exclude_ids={"u9"}), "", {"u2", "u8", "u10", "u11"}),
        (shardtts.Filter(labels={"snr": [3, 7]}, max_seconds=np.float64(9)), "", {"u3", "u7"}),
        (None, "--ids ids.txt --where 'split=train' --languages en,fr", {"u1", "u2"}),
    ],
)
def test_conditions_are_remembered_with_the_source(source, tmp_path, monkeypatch, filters, flags, expected):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ids.txt").write_text("u1\nu2\nu3\nu4\nu10\n")
    repack(source, "out", filters=filters) if filters else run(f"pack {source} out {flags} --workers 0")
    assert described(tmp_path / "out").keys() == expected
    monkeypatch.chdir(ROOT)
    (remembered,) = read_version(open_store(tmp_path / "out")).provenance.sources
    with take_in([corpus_of(each, allow_commands=False) for each in remembered.corpora], print) as rows:
        assert rows.all.distinct("id") == expected


@pytest.mark.parametrize("recipe", ["f5", "coqui_vits"])
def test_damaged_audio_stops_the_run(dataset, out, recipe):
    packed = Packed(dataset)
    row = packed.rows_of(["u3"])
    flip_byte(dataset / packed.tars_of("audio", row)[0], int(packed.column("audio.offset", row)[0]) + 100)
    with pytest.raises(shardtts.Error, match=r"train-.*\.tar fails its checksum; shardtts verify"):
        repack(dataset, out, recipe)
    assert not (out / "manifest.json").exists()


def test_a_lost_tar_is_mended_from_the_source(source, out):
    repack(source, out, "coqui_vits")
    before = tar_bytes(out)
    (out / min(before)).unlink()
    run(f"mend {out} --workers 0")
    assert tar_bytes(out) == before


def test_what_cannot_be_done_is_refused_clearly(dataset, tmp_path, out):
    corpus = make_corpus(tmp_path / "corpus", 2)
    pack(corpus, tmp_path / "mute", fields=["mel"])
    (tmp_path / "link").symlink_to(dataset)
    before = snapshot(dataset)
    refusals = {
        f"pack {tmp_path / 'mute'} {out}": "holds no audio, only mel",
        f"pack {dataset} {tmp_path / 'link'}": "cannot be packed into itself",
        f"pack {dataset} {dataset} --append": "cannot be packed into itself",
        f"extract_field mulaw {dataset} {dataset}": "cannot be packed into itself",
        f"pack {corpus} {out} --speakers ana": "no corpus here is one",
        f"pack {corpus} {out} --max_seconds 3 --dry_run": "no corpus here is one",
        f"pack {dataset} {out} --speakers anna": "did you mean 'ana'",
        f"pack {dataset} {out} --mel.band 9": "as no --recipe is given: unknown recipe key",
        f"pack {dataset} {out} --min_seconds 9": "none of the 11 utterances",
    }
    for command, message in refusals.items():
        status, output = attempt(command)
        assert status != 0
        assert message in output
    assert snapshot(dataset) == before
    assert not out.exists()


@pytest.mark.parametrize("content", [None, "{"])
def test_without_its_manifest_its_tars_do_not_pass_for_a_corpus(dataset, out, content):
    (dataset / "manifest.json").write_text(content) if content else (dataset / "manifest.json").unlink()
    with pytest.raises(shardtts.Error, match="shardtts mend"):
        repack(dataset, out)


def test_a_listing_called_manifest_is_still_a_listing(tmp_path, out):
    row = {"audio_filepath": str(write_wav(tmp_path / "nemo/a.wav")), "text": 'In the "format": "shardtts".'}
    (tmp_path / "nemo/manifest.json").write_text(f"{json.dumps(row)}\n")
    assert repack(tmp_path / "nemo", out, "vocos").utterances == 1
