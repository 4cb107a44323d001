"""`audio.format = "source"` and `mel.store = false`: fewer bytes, and all else as if neither were given."""

import io
import re
import shutil
import tarfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import soundfile
import webdataset

import shardtts
from shardtts.audio.io import decode
from shardtts.fields.base import FIELDS as FIELD_CLASSES
from shardtts.reading.packed import Packed
from shardtts.report.clips import read_clips
from tests.corpora import add, flip_byte, manifest, pack, tar_bytes, tar_paths, voice, write_rows
from tests.in_process import attempt, run, values_of

FIELDS = ["audio", "tokens", "mel"]
LESS = {"audio.format": "source", "mel.store": False}
PROCESSED = {"audio.steps": ["trim", "peak"], "audio.trim.db": 20, "mel.dtype": "float16"}
KEPT = {"a": "mp3", "b": "opus", "c": "ogg", "d": "flac", "whole": "mp3"}


def write(path, seconds, seed, rate, channels=1, **options):
    samples = voice(seconds, seed, rate) / 32768
    soundfile.write(path, np.stack([samples, samples / 2][:channels], axis=1), rate, **options)


@pytest.fixture
def corpus(tmp_path):
    (folder := tmp_path / "corpus").mkdir()
    write(folder / "a.mp3", 0.9, 1, 24000)
    write(folder / "b.opus", 1.0, 2, 48000, format="OGG", subtype="OPUS")
    write(folder / "c.ogg", 1.1, 3, 44100, channels=2)
    write(folder / "d.flac", 1.2, 4, 22050)
    write(folder / "e.wav", 1.3, 5, 16000)
    write(folder / "long.mp3", 3, 6, 24000)
    write(folder / "whole.mp3", 1.5, 7, 24000)
    rows = [{"id": path.stem, "audio": path.name} for path in sorted(folder.glob("?.*"))]
    rows.append({"id": "segment", "audio": "long.mp3", "offset": 1, "duration": 1.4})
    rows.append({"id": "whole", "audio": "whole.mp3", "offset": 0, "duration": 1.5})
    write_rows(folder / "metadata.jsonl", [row | {"text": "A fox."} for row in rows])
    return folder


def pack_both(corpus, tmp_path, keys=None):
    """The usual dataset, and the one that stores less."""
    for name, own in {"usual": {}, "less": LESS}.items():
        pack(corpus, tmp_path / name, fields=FIELDS, overrides=own | (keys or {}), shard_hours=4 / 3600)
    return tmp_path / "usual", tmp_path / "less"


def assert_alike(usual, less):
    assert values_of(less) == values_of(usual)
    assert "mel" in values_of(less)["b"]
    assert shardtts.Dataset(less).statistics == shardtts.Dataset(usual).statistics != {}
    run(f"verify {less}")


def members_of(dataset):
    members = {}
    for path in tar_paths(dataset):
        with tarfile.open(path) as tar:
            members |= {member.name: tar.extractfile(member).read() for member in tar}
    return members


@pytest.mark.parametrize("keys", [{}, PROCESSED])
def test_readers_get_the_same_values_lengths_and_statistics(corpus, tmp_path, keys):
    usual, less = pack_both(corpus, tmp_path, keys)
    assert_alike(usual, less)
    for one, other in zip(shardtts.Loader(usual), shardtts.Loader(less), strict=True):
        assert all(one[key].equal(other[key]) for key in ("audio", "audio_lengths", "mel", "mel_lengths"))


def test_whole_compressed_files_keep_their_bytes_and_the_rest_is_flac_with_a_warning(corpus, tmp_path):
    _, less = pack_both(corpus, tmp_path, PROCESSED)
    members = members_of(less)
    for name in (f"{key}.{suffix}" for key, suffix in KEPT.items()):
        assert members[name] == (corpus / name).read_bytes()
    for key in ("e", "segment"):
        samples, rate = soundfile.read(io.BytesIO(members[f"{key}.flac"]))
        assert (samples.tolist(), rate) == (values_of(less)[key]["audio"], 22050)
    assert not any("mel" in name for name in members)
    assert re.search(r"2 x stored as FLAC, as it is not the whole", run(f"info {less}"))


def test_stock_readers_open_the_shards(corpus, tmp_path):
    _, less = pack_both(corpus, tmp_path)
    shardtts.edit(less, [{"id": "a", "text": "Mended."}])
    run(f"copy {less} {tmp_path}/plain --plain")
    plain = webdataset.WebDataset(sorted(map(str, tmp_path.glob("plain/*.tar"))), shardshuffle=False)
    for samples in (plain, shardtts.Dataset(less).to_webdataset()):
        by_key = {sample["__key__"]: sample for sample in samples}
        assert all(by_key[key][suffix] == (corpus / f"{key}.{suffix}").read_bytes() for key, suffix in KEPT.items())


def test_hugging_face_datasets_reads_mixed_formats_when_told_of_them(corpus, tmp_path):
    datasets = pytest.importorskip("datasets", minversion="5", reason="4.0 wants every column declared")
    audio = dict.fromkeys(KEPT.values(), datasets.Value("binary"))
    features = datasets.Features({"__key__": datasets.Value("string"), **audio})
    urls = list(map(str, tar_paths(pack_both(corpus, tmp_path)[1])))
    rows = datasets.load_dataset("webdataset", data_files=urls, split="train", streaming=True, features=features)
    by_key = {row["__key__"]: row for row in rows}
    assert all(by_key[key][suffix] == (corpus / f"{key}.{suffix}").read_bytes() for key, suffix in KEPT.items())


def test_every_command_leaves_the_two_alike(corpus, tmp_path):
    write(tmp_path / "new.mp3", 0.7, 9, 32000)
    for out in pack_both(corpus, tmp_path, PROCESSED):
        add("energy", out)
        new = shardtts.Utterance(id="new", audio=tmp_path / "new.mp3", text="More.")
        pack([new], out, None, append=True, val=None)
        shardtts.edit(out, [{"id": "a", "text": "Mended."}, {"id": "c", "remove": True}])
        run(f"merge {out} --workers 0", f"drop {out} tokens --workers 0")
        shardtts.remove(out, ids=["d"], purge=True)
    assert_alike(tmp_path / "usual", tmp_path / "less")


def test_damage_is_mended_to_the_same_bytes(corpus, tmp_path):
    usual, less = pack_both(corpus, tmp_path)
    before, paths = tar_bytes(less), tar_paths(less)
    flip_byte(paths[0], paths[0].stat().st_size // 2)
    paths[1].with_suffix(".idx").unlink()
    run(f"mend {less} --workers 0")
    assert tar_bytes(less) == before
    assert_alike(usual, less)


@pytest.mark.parametrize("keys", [{}, {"audio.sample_rate": 16000}, {"audio.steps": []}, {"audio.format": "wav"}])
def test_as_a_corpus_it_gives_what_its_readers_get(corpus, tmp_path, keys):
    usual, less = pack_both(corpus, tmp_path, PROCESSED)
    shutil.rmtree(corpus)
    for dataset in (usual, less):
        pack(dataset, dataset.with_suffix(".again"), None, overrides=keys)
    assert_alike(usual.with_suffix(".again"), less.with_suffix(".again"))
    assert ("a.mp3" in members_of(less.with_suffix(".again"))) == (not keys)


def test_audio_that_has_been_processed_is_not_processed_again_when_read(corpus, tmp_path):
    """A margin is dropped each time that the step runs."""
    keys = {"audio.steps": ["trim"], "audio.trim.margin_seconds": 0.05}
    pack(corpus, tmp_path / "flac", fields=FIELDS, overrides=keys | {"audio.format": "flac"})
    pack(tmp_path / "flac", tmp_path / "less", None, overrides=LESS)
    assert values_of(tmp_path / "less") == values_of(tmp_path / "flac")

    (tmp_path / "finished.flac").write_bytes(members_of(tmp_path / "less")["d.flac"])
    clip = shardtts.Utterance(id="b", audio=tmp_path / "finished.flac", text="A fox.")
    assert_alike(*pack_both([clip], tmp_path / "more", keys))


def test_a_file_with_other_bytes_and_the_same_samples_replaces_the_kept_one(corpus, tmp_path):
    tagged, plain = corpus / "a.mp3", (corpus / "a.mp3").read_bytes()
    tagged.write_bytes(plain + b"TAGA speaker's name".ljust(128))
    pack_both(corpus, tmp_path)
    tagged.write_bytes(plain)
    assert members_of(pack_both(corpus, tmp_path)[1])["a.mp3"] == plain


def test_a_decoder_that_gives_other_samples_is_noticed_and_packing_the_dataset_settles_it(
    corpus, tmp_path, monkeypatch
):
    _, less = pack_both(corpus, tmp_path)
    convert = decode.convert
    monkeypatch.setattr(decode, "convert", lambda *arguments: convert(*arguments) | 1)
    with pytest.warns(UserWarning, match="decodes to other samples here.*shardtts pack .*less NEW"):
        shardtts.Dataset(less)["a"]
    for path in tar_paths(less):
        path.with_suffix(".idx").unlink()
    for command in (lambda: run(f"mend {less} --workers 0"), lambda: add("mulaw", less)):
        with pytest.warns(UserWarning, match="decodes to other samples here"):
            command()

    monkeypatch.setattr(decode, "convert", lambda *arguments: convert(*arguments)[1:])
    with pytest.raises(shardtts.Error, match=r"'a' .* decodes to 19,844 samples here, and to 19,845 where"):
        shardtts.Dataset(less)["a"]
    with pytest.raises(shardtts.Error, match="samples here"):
        add("energy", less)
    pack(less, tmp_path / "new", None)
    assert len(shardtts.Dataset(tmp_path / "new")["a"]["audio"]) == 19_844


def test_a_restored_version_takes_nothing_from_one_that_has_its_files_and_other_steps(corpus, tmp_path):
    (corpus / "metadata.jsonl").write_text('{"id": "b", "audio": "b.opus", "text": "A fox."}')
    pack_both(corpus, tmp_path)
    for out in pack_both(corpus, tmp_path, {"audio.steps": ["peak"]}):
        add("energy", out)
        run(f"restore {out} 1")
        add("energy", out)
    assert_alike(tmp_path / "usual", tmp_path / "less")


def test_the_log_and_an_export_notice_other_samples_from_the_same_files(corpus, tmp_path):
    for keys in ({}, {"audio.steps": ["peak"]}):
        for out in pack_both(corpus, tmp_path, keys):
            shardtts.export("ljspeech", out, out.with_suffix(".export"), workers=0)
    usual, less = (sorted(tmp_path.glob(f"{name}.export/wavs/*")) for name in ("usual", "less"))
    assert list(map(Path.read_bytes, less)) == list(map(Path.read_bytes, usual)) != []
    assert manifest(tmp_path / "less")["version"]["changes"] == manifest(tmp_path / "usual")["version"]["changes"]


def test_audio_that_differs_only_in_its_tags_is_a_repeat(corpus, tmp_path):
    (tmp_path / "again.mp3").write_bytes((corpus / "a.mp3").read_bytes() + b"TAGAnother title".ljust(128))
    again = shardtts.Utterance(id="again", audio=tmp_path / "again.mp3", text="Other words.")
    with pytest.raises(shardtts.Error, match="have the audio of an earlier one"):
        pack([again], pack_both(corpus, tmp_path)[1], None, append=True)


def test_a_layer_cannot_be_made_from_another_mel_than_readers_derive(corpus, tmp_path):
    with mock.patch.dict(FIELD_CLASSES):

        @shardtts.register_field("loudest_band")
        class LoudestBand(shardtts.Field):
            def compute(self, mel):
                return mel.argmax(axis=0)

        for out in pack_both(corpus, tmp_path):
            with pytest.raises(shardtts.UsageError, match=r"mel\.bands = 20, and the dataset was packed with 80"):
                add("loudest_band", out, **{"mel.bands": 20})


def test_pictures_show_the_mel_that_readers_derive(corpus, tmp_path):
    usual, less = (Packed(out) for out in pack_both(corpus, tmp_path, {"mel.bands": 20}))
    assert read_clips(less, less.rows_of(["a"])) == read_clips(usual, usual.rows_of(["a"]))


def test_statistics_follow_the_settings_though_the_tars_stay(corpus, tmp_path):
    before = tar_bytes(pack_both(corpus, tmp_path)[1])
    usual, less = pack_both(corpus, tmp_path, {"mel.fmax": 4000})
    assert tar_bytes(less) == before
    assert_alike(usual, less)

    run(f"restore {less} 1")  # Its indexes now have the sums of the other mel.
    shardtts.edit(less, [{"id": "a", "text": "Mended."}])
    assert "statistics of mel are left out" in run(f"merge {less} --workers 0")
    assert shardtts.Dataset(less).statistics == {}
    pack_both(corpus, tmp_path)
    assert shardtts.Dataset(less).statistics == shardtts.Dataset(usual).statistics != {}


def test_a_derived_mel_can_become_a_layer_or_be_dropped(corpus, tmp_path):
    usual, less = pack_both(corpus, tmp_path)
    add("mel", less)
    assert_alike(usual, less)
    less = pack_both(corpus, tmp_path / "second")[1]
    run(f"drop {less} mel")
    assert manifest(less)["statistics"] == {}
    with pytest.raises(shardtts.UsageError, match="has no mel"):
        shardtts.Dataset(less, fields=["mel"])


def test_a_dry_run_gives_the_size_of_each_way(corpus, tmp_path):
    flags = "--recipe coqui_vits --fields audio,tokens,mel --val 0 --workers 0"
    ways = re.findall(
        r"  (--audio\S+ \w+(?: --mel\S+ false)?) +([\d.]+)kB +([\d.]+) s", run(f"pack {corpus} x {flags} --dry_run")
    )
    assert len(ways) == 6
    for way, kilobytes, _ in ways:
        assert attempt(f"pack {corpus} {tmp_path}/out {flags} {way}").status == 0
        assert sum(path.stat().st_size for path in tar_paths(tmp_path / "out")) / 1000 == pytest.approx(
            float(kilobytes), abs=1
        )
