"""The format as others see it: these readers know nothing of shardtts."""

import io
import json
import shutil
import tarfile

import numpy as np
import pytest
import safetensors.numpy
import soundfile
import webdataset
import xxhash

import shardtts
from tests.corpora import ALL_FIELDS, RATE, ROOT, cli, make_corpus, manifest, pack, python, tar_paths, voice, write_wav

STOCK_READER = """
import io, sys
sys.modules["shardtts"] = None
import numpy, soundfile, webdataset

def audio(name, data):
    return soundfile.read(io.BytesIO(data), dtype="float32")[0] if name.endswith(("wav", "flac")) else None

arrays = {}
for sample in webdataset.WebDataset(sys.argv[2:], shardshuffle=False).decode(audio):
    meta = sample.pop("meta.mp")
    values = {name: value for name, value in sample.items() if not name.startswith("__")}
    arrays |= {f"{meta['id']} {name}": value for name, value in {**values, "speaker": meta["speaker"]}.items()}
numpy.savez(sys.argv[1], **arrays)
"""

HUGGING_FACE_READER = """
import json, sys
sys.modules["shardtts"] = None
import datasets

rows = datasets.load_dataset("webdataset", data_files=sys.argv[1:], split="train", streaming=True)
rows = rows.cast_column("wav", {"bytes": datasets.Value("binary"), "path": datasets.Value("string")})
found = {r["meta.mp"]["id"]: [r["txt"], r["tokens.npy"], r["mel.npy"], len(r["wav"]["bytes"])] for r in rows}
print(json.dumps(found, default=lambda value: value.tolist()))
"""


@pytest.mark.parametrize("audio_format", ["wav", "flac"])
def test_stock_webdataset_decodes_every_field(tmp_path, audio_format):
    out = tmp_path / "out"
    overrides = {"linear.store": True, "prior.store": True, "audio.format": audio_format}
    pack(make_corpus(tmp_path, 7), out, fields=ALL_FIELDS, overrides=overrides)
    result = python("-c", STOCK_READER, tmp_path / "seen.npz", *tar_paths(out))
    assert result.returncode == 0, result.stderr
    seen = np.load(tmp_path / "seen.npz")
    names = {"txt": "text", "speaker": "speaker", audio_format: "audio"} | {f"{n}.npy": n for n in ALL_FIELDS[1:]}
    assert len(seen) == 7 * len(names)
    for item in shardtts.Dataset(out):
        for member, name in names.items():
            assert np.array_equal(seen[f"{item['id']} {member}"], item[name])


@pytest.mark.slow
def test_hugging_face_datasets_streams_the_shards(tmp_path, monkeypatch):
    corpus = [
        shardtts.Utterance(
            id=str(number) if number < 7 else f"take.{number}",
            audio=write_wav(tmp_path / f"{number}.wav", 0.3 + number / 50, number),
            text="Hi",
            labels={"late": number} if number > 6 else {},  # Not among the five that set the schema.
        )
        for number in range(9)
    ]
    pack(corpus, tmp_path / "out")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    result = python("-c", HUGGING_FACE_READER, *tar_paths(tmp_path / "out"))
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == {
        item["id"]: [item["text"], item["tokens"].tolist(), item["mel"].tolist(), 44 + 2 * len(item["audio"])]
        for item in shardtts.Dataset(tmp_path / "out")
    }


def test_any_id_stays_one_utterance(tmp_path):
    ids = ["take.1", "take.2", "take_1", "v1.0/a b", "x" * 200, "x" * 199, "spk1/0001.wav", "spk2/0001.wav"]
    ids += ["take%2E1", "../../up", "__meta__", "語" * 30, "Take_1", "a\nb"]
    audio = write_wav(tmp_path / "a.wav")
    pack([shardtts.Utterance(id=name, audio=audio, text="Hi") for name in ids], tmp_path / "out")
    stock = webdataset.WebDataset(list(map(str, tar_paths(tmp_path / "out"))), shardshuffle=False).decode()
    assert sorted(sample["meta.mp"]["id"] for sample in stock) == sorted(ids)
    assert [shardtts.Dataset(tmp_path / "out")[name]["id"] for name in ids] == ids


def test_a_reader_written_from_the_format_page(packed):
    content = manifest(packed)
    table = safetensors.numpy.load_file(packed / content["table"]["path"])
    first_rows = np.cumsum([0] + [shard["utterances"] for shard in content["shards"]])
    data = shardtts.Dataset(packed)
    for name in data.ids:
        row = table["id.sorted_rows"][
            table["id.sorted_hashes"].searchsorted(np.uint64(xxhash.xxh3_64_intdigest(name.encode())))
        ]
        tar = (packed / content["shards"][first_rows.searchsorted(row, "right") - 1]["path"]).read_bytes()
        member = tar[table["mel.offset"][row] :][: table["mel.size"][row]]
        assert xxhash.xxh3_64_intdigest(member) == table["mel.checksum"][row]
        assert np.array_equal(np.load(io.BytesIO(member)), data[name]["mel"])
        assert table["tokens.length"][row] == len(data[name]["tokens"])
        assert table["speaker"][row] == content["speakers"][data[name]["speaker"]]


def test_a_tar_is_byte_for_byte_what_tarfile_would_write(packed):
    path, rewritten = tar_paths(packed)[0], b""
    with tarfile.open(path) as archive:
        for member in archive:
            plain = tarfile.TarInfo(member.name)
            plain.size = member.size
            rewritten += (
                plain.tobuf(tarfile.USTAR_FORMAT) + archive.extractfile(member).read() + bytes(-member.size % 512)
            )
    assert path.read_bytes() == rewritten + bytes(1024)


def test_a_shard_holds_sorted_stretches_in_shuffled_order(tmp_path):
    soundfile.write(tmp_path / "long.wav", voice(60, rate=1000), 1000)
    corpus = [shardtts.Utterance(id=f"u{n}", audio=tmp_path / "long.wav", seconds=20 + n / 10) for n in range(150)]
    pack(corpus, tmp_path / "out", fields=["audio"], overrides={"audio.sample_rate": 1000})
    with tarfile.open(tar_paths(tmp_path / "out")[0]) as archive:
        ranks = [int(name[1:-4]) for name in archive.getnames() if name.endswith(".wav")]
    jumps = np.count_nonzero(np.diff(ranks) != 1)
    assert sorted(ranks) == list(range(150))
    assert 5 <= jumps <= 10  # 4,100 s make 11 stretches.


@pytest.mark.parametrize("audio_format", ["wav", "flac"])
def test_16_bit_audio_comes_back_bit_for_bit(tmp_path, audio_format):
    pcm = np.random.default_rng(0).permutation(np.arange(-32768, 32768)).astype(np.int16)
    soundfile.write(tmp_path / "a.wav", pcm, RATE)
    corpus = [shardtts.Utterance(id="a", audio=tmp_path / "a.wav")]
    pack(corpus, tmp_path / "out", fields=["audio"], overrides={"audio.format": audio_format})
    assert np.array_equal(shardtts.Dataset(tmp_path / "out")["a"]["audio"] * 32768, pcm)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format_version=3), "upgrade shardtts"),
        (lambda m: m["shards"][0].update(path="../../x"), "outside the dataset"),
        (lambda m: m["shards"][0].update(path="/" + m["shards"][0]["path"]), "outside the dataset"),
        (lambda m: m["table"].update(path="../" + m["table"]["path"]), "outside the dataset"),
        (lambda m: m["recipe"]["stft"].update(hop_samples=250), "fails its checksum"),
        (lambda m: m.pop("speakers"), "speakers"),
        (lambda m: m.pop("format"), "no dataset at"),
    ],
)
def test_a_strange_manifest_is_refused(packed, tmp_path, change, message):
    content = manifest(packed)
    change(content)
    (tmp_path / "manifest.json").write_text(json.dumps(content))
    with pytest.raises(shardtts.Error, match=message):
        shardtts.Dataset(tmp_path)


def test_format_1_still_opens_whole(tmp_path):
    """The fixture is never regenerated: it stands for the datasets and states that users have stored."""
    fixture = ROOT / "tests/fixtures/format_1"
    expected = json.loads((fixture / "expected.json").read_text(encoding="utf-8"))
    out = shutil.copytree(fixture / "dataset", tmp_path / "dataset")
    assert cli("verify", out).returncode == 0
    items = {item["id"]: item for item in shardtts.Dataset(out)}
    assert items.keys() == expected["utterances"].keys()
    for name, values in expected["utterances"].items():
        for field, value in values.items():
            if isinstance(items[name][field], np.ndarray):
                assert list(items[name][field].shape) == value["shape"]
                assert items[name][field].sum(dtype=float) == pytest.approx(value["sum"], rel=1e-5)
            else:
                assert items[name][field] == value

    loader = shardtts.Loader(out, max_seconds=0.5, seed=3)
    loader.load_state_dict(expected["state"])
    assert [batch["id"] for batch in loader] == expected["rest_of_epoch"]
    assert shardtts.add_field("quantized", out, workers=0).utterances == len(items)
