"""Fields computed by their tools: ahead of `pack`, or for a packed dataset."""

import shutil

import numpy as np
import pytest

import shardtts
from shardtts.cli.main import COMMANDS
from tests.corpora import (
    ALL_FIELDS,
    ROOT,
    cli,
    make_corpus,
    manifest,
    pack,
    python,
    read_rows,
    snapshot,
    tar_bytes,
    tar_paths,
    write_rows,
    write_wav,
)

SHARDED = {"shard_hours": 8 / 3600}


def add(field, out, *recipe, **options):
    return shardtts.add_field(field, out, *recipe, **{"workers": 0, **options})


@pytest.fixture
def built(tmp_path):
    corpus = make_corpus(tmp_path / "corpus", 16)
    pack(corpus, tmp_path / "out", fields=["audio", "tokens"], **SHARDED)
    return corpus, tmp_path / "out"


def test_every_field_has_a_script_and_every_script_is_a_subcommand():
    scripts = {path.stem for path in (ROOT / "tools").glob("*.py")}
    assert scripts == {name for name in COMMANDS if name.startswith("extract_") or name in ("score", "segment")}
    assert scripts >= {f"extract_{field}" for field in ALL_FIELDS}


@pytest.mark.slow
def test_tools_then_pack_equals_pack_alone(corpus, packed, tmp_path):
    for field in ALL_FIELDS:
        result = python(ROOT / f"tools/extract_{field}.py", corpus, tmp_path, "--recipe", "coqui_vits", "--workers", 0)
        assert result.returncode == 0, result.stderr
        assert f"computed {field} x 60 (" in result.stdout  # The audio is decoded once, by its own tool.
    assert pack(corpus, tmp_path, fields=ALL_FIELDS, val=6, shard_hours=20 / 3600).computed == {}
    assert tar_bytes(tmp_path) == tar_bytes(packed)
    assert list(manifest(tmp_path)["layers"]) == ["linear", "prior"]  # Stored, because their tools were run.
    for ours, theirs in zip(shardtts.Dataset(tmp_path), shardtts.Dataset(packed), strict=True):
        np.testing.assert_equal(ours, theirs)
    assert cli("verify", tmp_path).returncode == 0


def test_pack_computes_what_the_tools_did_not_or_did_otherwise(corpus, tmp_path):
    shardtts.precompute_field("mel", corpus, tmp_path, "coqui_vits", workers=0)
    shardtts.precompute_field("mulaw", corpus, tmp_path, "coqui_vits", overrides={"mulaw.bits": 8}, workers=0)
    result = pack(corpus, tmp_path, fields=["audio", "tokens", "mel", "mulaw"])
    assert result.computed == {"audio": 60, "tokens": 60, "mulaw": 60}


def test_a_layer_needs_no_corpus_and_changes_no_file(built, tmp_path):
    corpus, out = built
    pack(corpus, tmp_path / "whole", **SHARDED)
    shutil.rmtree(corpus)
    before = snapshot(out)
    assert add("mel", out).computed == {"mel": 16}
    after = snapshot(out)
    assert [path.name for path in before if after[path] != before[path]] == ["manifest.json"]
    for ours, theirs in zip(shardtts.Dataset(out), shardtts.Dataset(tmp_path / "whole"), strict=True):
        np.testing.assert_equal(ours, theirs)
    assert add("mel", out).computed == {}
    assert snapshot(out) == after


def test_only_the_layers_asked_for_are_read(built):
    _, out = built
    add("mel", out)
    for path in tar_paths(out):
        path.unlink()
    assert sum(len(batch["mel"]) for batch in shardtts.Loader(out, fields=["mel"])) == 16


def test_pack_keeps_a_layer_whose_inputs_are_unchanged(built):
    corpus, out = built
    add("mulaw", out, overrides={"mulaw.bits": 8})
    before = snapshot(out)
    pack(corpus, out, fields=["audio", "tokens"], **SHARDED)
    assert snapshot(out) == before

    expected = {item["id"]: item["mulaw"] for item in shardtts.Dataset(out)}
    rows = read_rows(corpus / "metadata.jsonl")
    write_rows(corpus / "metadata.jsonl", [{**row, "text": "New."} for row in rows[1:]])
    del expected["u000"]
    assert pack(corpus, out, fields=["audio", "tokens"], val=3).computed == {"tokens": 15}
    np.testing.assert_equal({item["id"]: item["mulaw"] for item in shardtts.Dataset(out)}, expected)
    assert shardtts.Dataset(out).recipe["mulaw"]["bits"] == 8


def test_pack_names_the_layers_that_it_drops(built):
    corpus, out = built
    add("mel", out)
    add("mulaw", out)
    result = pack(corpus, out, fields=["audio", "tokens"], overrides={"stft.hop_samples": 128}, **SHARDED)
    assert any(notice.startswith("dropped the layer mel: stft changed") for notice in result.notices)
    assert list(manifest(out)["layers"]) == ["mulaw"]

    write_wav(corpus / "wavs/u003.wav", seed=99)
    result = pack(corpus, out, fields=["audio", "tokens"], **SHARDED)
    assert any("dropped the layer mulaw: 1 of its values are out" in notice for notice in result.notices)
    assert "mulaw" not in shardtts.Dataset(out)["u000"]
    assert add("mulaw", out).computed == {"mulaw": 1}


def test_replacing_a_layer_drops_those_made_from_it(tmp_path):
    pack(make_corpus(tmp_path, 4), out := tmp_path / "out", fields=["audio"])
    add("tokens", out)
    add("prior", out)
    result = add("tokens", out, overrides={"tokens.blanks": "none"})
    assert "dropped the layer prior: it was made from the earlier tokens" in result.notices
    assert list(manifest(out)["layers"]) == ["tokens"]


def test_utterances_that_a_layer_leaves_out_are_counted_and_skipped(built, register_field):
    @register_field("picky")
    class Picky(shardtts.Field):
        def compute(self, speaker, tokens):
            if speaker == "bo":
                raise shardtts.Rejected("wrong speaker: bo")
            return tokens[:1]

    corpus, out = built
    assert add("picky", out, max_rejected=0.5).rejected == {"wrong speaker": 5}
    for _ in range(2):
        assert "picky" not in shardtts.Dataset(out)["u001"]
        assert (len(shardtts.Dataset(out)), len(shardtts.Dataset(out, fields=["picky"]))) == (16, 11)
        assert sum(len(batch["id"]) for batch in shardtts.Loader(out, None, ["picky", "audio"])) == 11
        assert len(read_rows(out / "layers/picky/rejected.jsonl")) == 5
        assert cli("verify", out).returncode == 0
        assert cli("pack", corpus, out, "--recipe", "coqui_vits", "--val", 2).returncode == 0  # Without its code.


@pytest.mark.parametrize(
    ("field", "options", "message"),
    [
        (
            "mel",
            {"overrides": {"stft.hop_samples": 128}},
            "stft.hop_samples = 128, and the dataset was packed with 256",
        ),
        ("mulaw", {"overrides": {"audio.sample_rate": 16000}}, "audio.sample_rate"),
        ("prior", {"recipe": "vits"}, "the recipe has tokens"),
        ("tokens", {"overrides": {"tokens.blanks": "none"}}, "the shards hold tokens with other settings"),
    ],
)
def test_a_layer_cannot_contradict_its_dataset(built, field, options, message):
    with pytest.raises(shardtts.UsageError, match=message):
        add(field, built[1], **options)


def test_a_layer_says_when_its_input_is_not_there(corpus, tmp_path):
    pack(corpus, tmp_path, fields=["tokens"])
    with pytest.raises(shardtts.UsageError, match="mel needs the audio"):
        add("mel", tmp_path)
    assert add("prior", tmp_path).utterances == 60


def test_an_unpublished_run_does_not_hide_the_inputs_of_a_layer(built):
    corpus, out = built
    with open(corpus / "metadata.jsonl", "a") as listing:
        listing.write("not JSON\n")
    with pytest.raises(shardtts.Error, match="Nothing was published"):  # The same bytes, under other fingerprints.
        pack(corpus, out, fields=["audio", "tokens"], overrides={"tokens.unknown": "reject"}, max_rejected=0, **SHARDED)
    assert add("prior", out).utterances == 16


def test_a_lost_input_is_an_error_until_it_is_mended(tmp_path):
    pack(make_corpus(tmp_path, 4), out := tmp_path / "out", fields=["audio"])
    add("tokens", out)
    next(out.glob("layers/tokens/*.tar")).unlink()
    with pytest.raises(shardtts.StorageError, match="layers/tokens"):
        add("prior", out, max_rejected=1)
    add("tokens", out)
    assert add("prior", out).utterances == 4


def test_a_layer_of_tokens_keeps_the_limits(tmp_path):
    audio = write_wav(tmp_path / "a.wav", 0.5)
    corpus = [shardtts.Utterance(id=str(count), audio=audio, text="a" * count) for count in (1, 30)]
    pack(corpus, tmp_path / "out", fields=["audio"])
    assert add("tokens", tmp_path / "out", max_rejected=1).rejected == {"more tokens than frames": 1}


@pytest.mark.parametrize("running", ["pack", "tool"])
def test_a_layer_that_is_added_during_another_build_stays(built, register_field, running):
    corpus, out = built

    @register_field("slow")
    class Slow(shardtts.Field):
        def compute(self, id):
            if id == "u000":
                add("mulaw", out)
            return 0

    pack(corpus, out, fields=["audio", "slow"]) if running == "pack" else add("slow", out)
    assert {"slow", "mulaw"} <= shardtts.Dataset(out)["u005"].keys()


def test_clean_lists_then_deletes_only_superseded_files(built):
    corpus, out = built
    (out / "notes.txt").write_text("mine")
    add("mulaw", out)
    old = {
        *tar_paths(out),
        *(path.with_suffix(".idx") for path in tar_paths(out)),
        out / manifest(out)["table"]["path"],
        *out.glob("versions/*"),
    }
    pack(corpus, out, **SHARDED)
    before = set(snapshot(out))
    assert set(cli("clean", out).stdout.splitlines()) == set(map(str, old))
    assert set(snapshot(out)) == before
    cli("clean", out, "--delete")
    assert set(snapshot(out)) == before - old
    assert cli("verify", out).returncode == 0


def test_clean_waits_for_a_running_build(built, register_field):
    _, out = built
    attempts = []

    @register_field("meddling")
    class Meddling(shardtts.Field):
        def compute(self, id):
            if id == "u000":
                attempts.append(cli("clean", out, "--delete"))
            return 0

    add("meddling", out)
    assert attempts[0].returncode == 1
    assert "a build is running" in attempts[0].stderr
