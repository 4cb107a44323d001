"""Only the weights that transformers loads are fetched and hashed, and our bounds admit what it needs."""

import configparser
import fnmatch
import importlib.metadata
import json
import shutil

import huggingface_hub
import pytest
import transformers
from packaging.requirements import Requirement
from packaging.version import Version

import shardtts
from shardtts.models.files import Pretrained
from tests.corpora import ROOT

# As in the repository of Whisper large-v3.
UNUSED = [
    *("model.fp32-00001-of-00002.safetensors", "model.safetensors.index.fp32.json", "flax_model.msgpack"),
    *("pytorch_model.fp32-00001-of-00002.bin", "pytorch_model.bin.index.fp32.json"),
]


@pytest.fixture(params=["one file", "pieces", "bin", "named by the config"])
def folder(request, model, tmp_path):
    """It has only files that are in use."""
    folder = shutil.copytree(model("hubert"), tmp_path / "model")
    weights = folder / "model.safetensors"
    if request.param == "pieces":
        weights.unlink()
        transformers.AutoModel.from_pretrained(model("hubert")).save_pretrained(folder, max_shard_size="60KB")
    elif request.param == "bin":
        weights.rename(folder / "pytorch_model.bin")
    elif request.param == "named by the config":
        weights.rename(folder / "mine.safetensors")
        config = json.loads((folder / "config.json").read_text()) | {"transformers_weights": "mine.safetensors"}
        (folder / "config.json").write_text(json.dumps(config))
    return folder


def test_only_the_weights_in_use_are_fetched_and_hashed(folder, tmp_path, monkeypatch):
    used, plain = {path.name for path in folder.iterdir()}, Pretrained.find(str(folder))
    for name in UNUSED:
        (folder / name).write_text("unused")
    assert Pretrained.find(str(folder)) == plain

    def snapshot_download(name, allow_patterns, **options):
        (tmp_path / "cache").mkdir(exist_ok=True)
        for path in folder.iterdir():
            if any(fnmatch.fnmatch(path.name, pattern) for pattern in allow_patterns):
                shutil.copy(path, tmp_path / "cache")
        return tmp_path / "cache"

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    assert Pretrained.find("owner/name").fingerprint == plain.fingerprint
    assert {path.name for path in (tmp_path / "cache").iterdir()} == used


def test_every_file_in_use_counts(folder):
    weights = [path for path in folder.iterdir() if path.suffix != ".json"]
    fingerprints = {Pretrained.find(str(folder)).fingerprint}
    for path in weights:
        path.write_text("changed")
        fingerprints.add(Pretrained.find(str(folder)).fingerprint)
    assert len(fingerprints) == len(weights) + 1
    weights[0].unlink()
    with pytest.raises(shardtts.Error, match=f"{weights[0].name}|no model in"):
        Pretrained.find(str(folder))


def test_our_oldest_torch_is_one_that_transformers_accepts():
    """transformers names torch only in an extra, so pip would not see to that."""
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    [ours] = [line for line in setup["options.extras_require"]["models"].split() if line.startswith("torch>=")]
    theirs = [each for each in map(Requirement, importlib.metadata.requires("transformers")) if each.name == "torch"]
    assert theirs
    assert all(Version(ours.removeprefix("torch>=")) in each.specifier for each in theirs)
