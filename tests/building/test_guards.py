"""What a build refuses, or says, rather than lose something."""

import collections
import json
import shutil

import pytest

import shardtts
from shardtts.format.manifest import checksum_of_values
from tests.corpora import ROOT, add, cli, manifest, pack, read_rows, snapshot, write_wav


@pytest.fixture
def utterances(tmp_path):
    return [
        shardtts.Utterance(id=f"u{number:02d}", audio=write_wav(tmp_path / f"{number}.wav", 0.2, number), text="A")
        for number in range(26)
    ]


@pytest.fixture
def out(utterances, tmp_path):
    pack(utterances[:20], tmp_path / "out", fields=["audio"])
    return tmp_path / "out"


@pytest.fixture
def format_1(tmp_path):
    return shutil.copytree(ROOT / "tests/fixtures/release_cecd72c/grown", tmp_path / "grown")


def append(corpus, out, recipe=None, **options):
    return pack(corpus, out, recipe, append=True, **options)


def as_a_later_release(out, change):
    """Rewrite the current version, with a checksum that holds."""
    content = manifest(out)
    change(content)
    text = json.dumps({**content, "checksum": checksum_of_values(content)})
    for name in ("manifest.json", f"versions/{content['version']['number']:06d}.json"):
        (out / name).write_text(text)


@pytest.mark.parametrize("requires", [[], ["something new"]])
def test_a_later_releases_version_is_never_taken_for_damage_and_replaced(utterances, out, requires):
    append(utterances[20:], out)

    def change(content):
        content["requires"] = requires
        content["fields"]["audio"]["axis"] = "a new one"

    as_a_later_release(out, change)
    before = snapshot(out)
    with pytest.raises(shardtts.Error, match="upgrade shardtts" if requires else "is refused"):
        add("energy", out)
    assert snapshot(out) == before


def test_what_a_writer_would_drop_is_read_but_not_changed(out):
    as_a_later_release(out, lambda content: content.update(requires_to_write=["sources"], sources=["a"]))
    assert len(shardtts.Dataset(out)) == 20
    with pytest.raises(shardtts.Error, match="requires sources"):
        add("energy", out)
    assert "requires sources" in cli("clean", out, "--delete").stderr


@pytest.mark.parametrize("later_versions", [1, 2])
def test_an_old_manifest_that_is_put_back_destroys_no_version(utterances, out, later_versions):
    old = (out / "manifest.json").read_bytes()
    append(utterances[20:22], out)
    if later_versions == 1:
        shardtts.tag(out, "paper")
    else:
        append(utterances[22:24], out)
    (out / "manifest.json").write_bytes(old)
    assert "is out of date" in cli("verify", out).stdout
    assert "is out of date" in cli("clean", out, "--delete").stderr

    result = append(utterances[24:], out)
    assert any(notice.startswith("recovered") for notice in result.notices)
    assert (result.version, len(shardtts.Dataset(out, version=2))) == (later_versions + 2, 22)


def test_a_layers_rejects_are_named_and_add_up_over_appends(utterances, out, register_field):
    @register_field("early")
    class Early(shardtts.Field):
        def compute(self, id):
            if id >= "u20":
                raise shardtts.Rejected("too late")
            return 1

    add("early", out)
    assert "the layer early leaves out 2 of the new utterances: too late" in append(utterances[20:22], out).notices
    with pytest.raises(shardtts.Error, match="4 of 24 utterances were rejected"):
        append(utterances[22:24], out)


def test_a_wrong_recipe_is_refused_although_it_would_make_a_layer(utterances, out, tmp_path):
    add("energy", out)
    (tmp_path / "wrong.toml").write_text("[audio]\nsample_rate = 16000\n")
    with pytest.raises(shardtts.UsageError, match="would make audio or stft"):
        append(utterances[20:], out, tmp_path / "wrong.toml")


def test_an_edited_or_lost_list_of_format_1_is_named_and_stops_nothing(format_1):
    listed = len(read_rows(format_1 / "rejected.jsonl"))
    lost = shutil.copytree(format_1, format_1.with_name("lost"))
    with open(format_1 / "rejected.jsonl", "a") as file:
        file.write("# checked\n")
    result = add("quantized", format_1)
    assert any(f"rejected.jsonl:{listed + 1} is not a reject" in notice for notice in result.notices)
    assert any("now in format 2" in notice for notice in result.notices)
    assert len(read_rows(format_1 / "rejected.jsonl")) == listed

    (lost / "rejected.jsonl").unlink()
    assert any(f"the manifest counts {listed} rejects" in notice for notice in add("quantized", lost).notices)


@pytest.mark.parametrize("mistake", [{"name": "x", "version": 99}, {"name": "x", "delete": True}, {"name": "latest"}])
def test_a_tag_that_fails_leaves_format_1_as_it_is(format_1, mistake):
    before = snapshot(format_1)
    with pytest.raises(shardtts.UsageError):
        shardtts.tag(format_1, **mistake)
    assert snapshot(format_1) == before


def test_any_collection_of_utterances_is_a_corpus_and_none_needs_a_source(utterances, tmp_path):
    gone = shardtts.Utterance(id="gone", audio=tmp_path / "gone.wav", source=None)
    pack(collections.deque([*utterances, gone]), tmp_path / "out", fields=["audio"])
    assert [row["source"] for row in read_rows(tmp_path / "out/rejected.jsonl")] == [str(gone.audio)]


def test_a_mistyped_axis_is_warned_of(register_field):
    class Loudness(shardtts.Field):
        axis = "frame"

        def compute(self, audio):
            return audio

    with pytest.warns(UserWarning, match="Loudness.axis is ignored"):
        register_field("loudness")(Loudness)
