"""Model fields as layers: the user's own model, units, resuming, and tools at once."""

import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest
import torch

import shardtts
from shardtts.models.files import newest_checkpoint
from shardtts.storage import lock, open_store
from tests.corpora import ROOT, add, cli, manifest, pack, python, read_rows, snapshot, tar_bytes, write_wav
from tests.small_models import largest_difference, save_model, values_of


def own(factory, *needs, **keys):
    return {"factory": f"tests.factories:{factory}", "needs": list(needs), **keys}


@pytest.fixture
def scaled(tmp_path):
    """The keys of a model that multiplies the tokens by 2."""
    torch.save({"scale": 2}, tmp_path / "G_900.pth")
    return own("scaled_tokens", "tokens", checkpoint=str(tmp_path / "G_*.pth"))


def times(factor, dataset):
    return {name: tokens.astype(int) * factor for name, tokens in values_of(dataset, "tokens").items()}


def test_batches_are_sorted_by_length_under_the_cap(clips, device):
    add("facts", clips, device=device, **own("batch_facts", "audio", batch_seconds=6.1))
    facts = values_of(clips, "facts")
    assert {name: row[2] for name, row in facts.items()} == {u["id"]: u["num_samples"] for u in shardtts.Dataset(clips)}
    batches = sorted({(longest, size) for size, longest, _ in facts.values()}, reverse=True)
    assert [size for _, size in batches] == [1, 1, 2, 4, 2]


def test_the_newest_step_is_taken_and_new_weights_make_the_layer_stale(clips, scaled, tmp_path):
    before = tar_bytes(clips)
    add("codes", clips, classes=1000, **scaled)
    assert largest_difference(values_of(clips, "codes"), times(2, clips)) == 0
    assert shardtts.Dataset(clips)["u0"]["codes"].dtype == np.int16
    running = shardtts.Dataset(clips)

    shutil.copy(tmp_path / "G_900.pth", tmp_path / "G_950.pth")
    assert add("codes", clips, **scaled).computed == {}
    torch.save({"scale": 3}, tmp_path / "G_1000.pth")
    (tmp_path / "G_900.pth").touch()
    result = add("codes", clips, **scaled)
    assert result.computed == {"codes": 10}
    assert f"codes is from {tmp_path / 'G_1000.pth'}" in result.notices
    assert largest_difference(values_of(clips, "codes"), times(3, clips)) == 0
    np.testing.assert_array_equal(running["u5"]["codes"], times(2, clips)["u5"])
    assert tar_bytes(clips) == before


class Toucher:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_checkpoint_never_runs_code(clips, scaled, tmp_path):
    torch.save({"scale": Toucher(tmp_path / "ran")}, tmp_path / "G_1000.pth")
    with pytest.raises(shardtts.UsageError, match=r"G_1000\.pth holds more than tensors"):
        add("codes", clips, **scaled)
    assert not (tmp_path / "ran").exists()


def test_a_manifest_never_runs_the_factory_that_it_names(clips, tmp_path):
    (tmp_path / "mine.py").write_text("print('imported')\n" + (ROOT / "tests/factories.py").read_text())
    (tmp_path / "my.toml").write_text('[codes]\nfactory = "mine:choosy"\nneeds = ["id"]\n')
    made = python(ROOT / "tools/extract_latents.py", clips, "--recipe", tmp_path / "my.toml", "--workers", 0)
    assert "imported" in made.stdout, made.stderr
    assert "rejected 1 x no alignment" in made.stdout

    script = "import shardtts, sys; list(shardtts.Dataset(sys.argv[1])); assert 'mine' not in sys.modules"
    assert python("-c", script, clips, cwd=tmp_path).returncode == 0
    again = cli("extract_latents", clips, cwd=tmp_path)
    assert "imported" not in again.stdout
    assert (again.returncode, "mine:choosy" in again.stderr) == (2, True)


def test_a_batch_that_runs_out_of_memory_is_split_and_a_clip_that_does_is_tried_again(clips, scaled, monkeypatch):
    monkeypatch.setenv("CLIPS_THAT_FIT", "0")
    with pytest.raises(shardtts.Error, match="10 x out of memory"):
        add("codes", clips, **scaled)
    monkeypatch.setenv("CLIPS_THAT_FIT", "2")
    add("codes", clips, **scaled)
    assert largest_difference(values_of(clips, "codes"), times(2, clips)) == 0


def test_a_module_in_a_closure_leaves_training_mode(clips, device):
    add("echo", clips, device=device, **own("dropout_in_a_closure", "audio"))
    assert largest_difference(values_of(clips, "echo"), values_of(clips, "audio")) == 0


@pytest.mark.parametrize(
    ("names", "newest"),
    [
        (["G_900", "G_1000"], "G_1000"),
        (["e1_i900", "e2_i1800"], "e2_i1800"),
        (["loss=0.9-step=5", "loss=0.2-step=40"], "loss=0.2-step=40"),
        (["run2_100", "run1_9000"], None),
        (["G_900k", "G_1M"], None),
        (["step_900k", "step_1M"], None),
        (["G_5", "D_5"], None),
    ],
)
def test_the_newest_checkpoint_is_beyond_doubt(tmp_path, names, newest):
    for name in names:
        (tmp_path / name).touch()
    with nullcontext() if newest else pytest.raises(shardtts.UsageError, match="narrow the pattern"):
        assert newest_checkpoint(f"{tmp_path}/*").path.name == newest


@pytest.mark.slow
def test_editing_a_module_that_the_factory_imports_makes_the_layer_stale(clips, tmp_path):
    (tmp_path / "thin.py").write_text("import net\ndef load():\n    return lambda b: [[net.VALUE]] * len(b['id'])\n")
    (tmp_path / "my.toml").write_text('[mark]\nfactory = "thin:load"\nneeds = ["id"]\n')
    for value in (1, 22):
        (tmp_path / "net.py").write_text(f"VALUE = {value}\n")
        assert cli("extract_latents", clips, "--recipe", tmp_path / "my.toml", "--workers", 0).returncode == 0
        assert shardtts.Dataset(clips)[0]["mark"] == [value]


def test_a_stored_input_goes_by_its_weights_and_not_their_place(clips, model, tmp_path):
    add("ssl", clips, model=model("hubert"))
    keys = {"clusters": 4, "ssl.model": shutil.copytree(model("hubert"), tmp_path / "moved")}
    assert add("codes", clips, **keys).computed == {"codes": 10}
    save_model("hubert", tmp_path / "moved", seed=1)
    with pytest.raises(shardtts.UsageError, match="extract ssl again first"):
        add("codes", clips, **keys)


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_batch_that_really_overfills_a_gpu_is_split(clips):
    add("codes", clips, device="cuda:0", **own("greedy", "id"))
    assert {int(size) for (size,) in values_of(clips, "codes").values()} <= {1, 2, 3}


@pytest.mark.parametrize("codes", [False, True])
def test_half_precision_falls_back_where_it_overflows(clips, codes, device):
    add(
        "codes",
        clips,
        device=device,
        **own("Overflowing", "num_samples", precision="float16", arguments={"codes": codes}),
    )
    for item in shardtts.Dataset(clips):
        exact = 2 * item["num_samples"]
        assert item["codes"][0] == (exact > 100_000 if codes else pytest.approx(exact, rel=1e-3))
    assert {value.dtype.name for value in values_of(clips, "codes").values()} == {"int64" if codes else "float32"}
    [warning] = manifest(clips)["layers"]["codes"]["warnings"].values()
    assert warning["count"] == (10 if codes else 5)  # Codes do not show whose overflow it was.


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (own("unpadded", "tokens"), "a pair of a padded tensor and its lengths"),
        (own("choosy", "id", classes=5, arguments={"size": 1}), "unexpected keyword argument 'size'"),
        (own("process_ids", "id", classes=1), "`classes` promises whole numbers from 0 to 0"),
        (own("process_ids", "token"), "'token'.*tokens"),
        (own("scaled_tokens", "tokens", checkpoint="no/G_*.pth"), "no checkpoint matches"),
        (own("time_first", "tokens"), "time last; the shape"),
        (own("absent", "tokens"), "absent"),
    ],
)
def test_a_model_that_breaks_its_contract_is_refused(clips, keys, message):
    with pytest.raises(shardtts.UsageError, match=message):
        add("codes", clips, **keys)


def test_other_languages_are_counted_and_skipped(clips, scaled):
    assert add("codes", clips, languages=["zh"], **scaled).rejected == {"other language": 3}
    ids = [name for batch in shardtts.Loader(clips, fields=["codes"]) for name in batch["id"]]
    assert sorted(ids) == [f"u{number}" for number in range(3, 10)]
    assert len(shardtts.Dataset(clips, fields=["tokens"])) == 10
    assert "codes stays a layer: it leaves out 3" in cli("merge", clips).stdout


@pytest.mark.slow
def test_work_resumes_by_shard_after_a_worker_is_killed(packed, tmp_path):
    out = shutil.copytree(packed, tmp_path / "out")
    data = shardtts.Dataset(out)
    keys = own("dies_once", "id", "num_samples", arguments={"marker": str(tmp_path / "died"), "at": data.ids[-1]})
    with pytest.raises(shardtts.Error, match="a worker process died"):
        add("codes", out, workers=1, **keys)
    assert manifest(out)["layers"] == {}
    assert 0 < add("codes", out, **keys).computed["codes"] < len(data) / 2
    assert all(item["codes"][0] == item["num_samples"] for item in shardtts.Dataset(out))


@pytest.mark.slow
def test_several_devices_share_the_work(packed, tmp_path):
    out = shutil.copytree(packed, tmp_path / "out")
    add("codes", out, device="cpu,cpu", workers=2, **own("process_ids", "id", batch_seconds=3))
    assert len({int(value[0]) for value in values_of(out, "codes").values()}) == 2


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
@pytest.mark.parametrize("device", ["auto", "cuda:1"])
def test_without_a_gpu_the_cpu_is_used_and_named(clips, scaled, device):
    assert "there is no CUDA GPU, so models run on the CPU" in add("codes", clips, device=device, **scaled).notices


def test_tools_at_once_all_end_up_in_a_remote_manifest(corpus, s3_url, scaled):
    pack(corpus, s3_url, fields=["audio", "tokens"])
    fields = {"codes": scaled, "mulaw": {}, "energy": {}, "mel": {}}
    with ThreadPoolExecutor(len(fields)) as threads:
        list(threads.map(lambda name: add(name, s3_url, **fields[name]), fields))
    assert set(shardtts.Dataset(s3_url).fields) == {"audio", "tokens", *fields}
    assert largest_difference(values_of(s3_url, "codes"), times(2, s3_url)) == 0


def test_two_processes_at_once_both_end_up_in_the_manifest(clips):
    commands = [
        [sys.executable, "-m", "shardtts", f"extract_{name}", clips, "--workers=0"] for name in ("mel", "mulaw")
    ]
    with lock.locked(open_store(clips), ".shardtts-lock"):  # Both read the manifest before either can replace it.
        processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
        while len(list(clips.glob("layers/*/table-*"))) < 2:
            assert all(process.poll() is None for process in processes)
            time.sleep(0.05)
    assert [process.wait() for process in processes] == [0, 0]
    assert set(manifest(clips)["layers"]) == {"mel", "mulaw"}


def test_a_killed_tools_lock_is_taken_over(clips, monkeypatch):
    monkeypatch.setattr(lock, "_ABANDONED_SECONDS", 0.2)
    (clips / ".shardtts-lock").write_text("theirs")
    add("mel", clips)
    assert "mel" in manifest(clips)["layers"]
    assert not (clips / ".shardtts-lock").exists()


def test_units_are_the_nearest_centroids_of_a_stored_codebook(clips, model, tmp_path):
    result = add("codes", clips, clusters=8, fit_seconds=5, **{"ssl.model": model("hubert"), "ssl.layer": 2})
    [fitted] = [int(notice.split()[4].replace(",", "")) for notice in result.notices if notice.startswith("fitted")]
    assert 5 * 49 <= fitted < 15 * 50
    assert list(manifest(clips)["layers"]) == ["codes"]
    assert add("codes", clips).computed == {}
    codebook = shardtts.Dataset(clips).codebook()
    assert cli("drop", clips, "codes").returncode == cli("clean", clips, "--delete").returncode == 0
    add("ssl", clips)
    assert not any(notice.startswith("fitted") for notice in add("codes", clips).notices)
    np.testing.assert_array_equal(shardtts.Dataset(clips).codebook(), codebook)

    assert cli("copy", clips, tmp_path / "copy").returncode == 0
    data = shardtts.Dataset(tmp_path / "copy", fields=["ssl", "codes", "collapsed_codes", "code_durations"])
    for item in data:
        distances = np.linalg.norm(item["ssl"].T[:, None] - data.codebook(), axis=2)
        np.testing.assert_allclose(distances[np.arange(len(distances)), item["codes"]], distances.min(1), rtol=1e-4)
        np.testing.assert_array_equal(np.repeat(item["collapsed_codes"], item["code_durations"]), item["codes"])
        assert np.diff(item["collapsed_codes"].astype(int)).all()
    assert (data.num_classes["codes"], item["codes"].dtype) == (8, np.uint8)

    [codebook] = (tmp_path / "copy").glob("layers/codes/codebook-*")
    codebook.write_bytes(codebook.read_bytes()[:-1] + b"x")
    assert codebook.name in cli("verify", tmp_path / "copy").stdout


def test_the_users_codebook_is_used(clips, model, tmp_path):
    add("ssl", clips, model=model("hubert"))
    np.save(tmp_path / "km.npy", frames := shardtts.Dataset(clips)["u0"]["ssl"].T[:20])
    add("codes", clips, codebook_file=tmp_path / "km.npy")
    assert shardtts.Dataset(clips)["u0"]["codes"][:20].tolist() == list(range(20))
    np.save(tmp_path / "km.npy", frames[:, :5])
    with pytest.raises(shardtts.UsageError, match="the codebook has 5 dimensions"):
        add("codes", clips)


@pytest.mark.parametrize("fields", [["tokens", "codes"], ["audio", "tokens", "ssl", "codes", "collapsed_codes"]])
def test_pack_makes_units_in_one_go_and_keeps_their_ids(corpus, model, tmp_path, fields):
    options = {"fields": fields, "overrides": {"ssl.model": model("hubert"), "codes.clusters": 8}, "device": "cpu"}
    pack(corpus, tmp_path, **options)
    before, codes = snapshot(tmp_path), values_of(tmp_path, "codes")
    assert len(codes) == 60
    assert pack(corpus, tmp_path, **options).computed == {}
    assert snapshot(tmp_path) == before

    pack(corpus, tmp_path, **options, val=20)
    assert largest_difference(values_of(tmp_path, "codes"), codes) == 0


def test_merging_gives_the_shards_of_packing_in_one_go(corpus, model, tmp_path):
    keys = {"ssl.model": model("hubert")}
    pack(corpus, tmp_path / "once", fields=["audio", "mel", "ssl"], overrides=keys, device="cpu")
    pack(corpus, out := tmp_path / "layered", fields=["audio", "mulaw"])
    add("ssl", out, **keys), add("mel", out), add("energy", out)
    assert cli("merge", out, "--fields", "mel,ssl", "--workers", 0).returncode == 0
    assert "dropped mulaw" in cli("drop", out, "mulaw", "--workers", 0).stdout
    assert tar_bytes(out) == tar_bytes(tmp_path / "once")
    assert len(values_of(out, "energy")) == 60

    assert cli("drop", out, "energy").returncode == cli("clean", out, "--delete").returncode == 0
    assert {path.name for path in out.rglob("*.tar")} == tar_bytes(out).keys()
    assert cli("verify", out).returncode == 0


@pytest.mark.parametrize("text_loss", [False, True])
def test_the_language_model_collate_interleaves_codebooks_after_the_text(clips, model, text_loss):
    add("codes", clips, model=model("dac"))
    data, classes = shardtts.Dataset(clips), 1024
    [batch] = shardtts.Loader(clips, collate=shardtts.Collate("language_model", codebooks=2, text_loss=text_loss))
    start, end, first_token = 2 * classes, 2 * classes + 1, 2 * classes + 2
    assert batch["vocab_size"] == first_token + len(data.vocabularies["tokens"])
    for name, ids, mask, labels in zip(*map(batch.get, ("id", "input_ids", "attention_mask", "labels")), strict=True):
        text = [first_token + int(token) for token in data[name]["tokens"]] + [start]
        speech = [code for first, second in data[name]["codes"][:2].T.tolist() for code in (first, classes + second)]
        assert ids[mask == 1].tolist() == [*text, *speech, end]
        assert labels[labels != -100].tolist() == [*(text if text_loss else []), *speech, end]


@pytest.mark.slow
def test_the_magvits_example_gives_one_code_for_each_token(model, tmp_path):
    example, out = shutil.copytree(ROOT / "examples/magvits", tmp_path / "example"), tmp_path / "out"
    rows = [("你好，世界。", "zh", 1.2), ("今天天气很好。", "zh", 2.5), ("谢谢。", "zh", 0.8), ("早上好。", "yue", 1)]
    corpus = [
        shardtts.Utterance(id=f"u{n}", audio=write_wav(tmp_path / f"{n}.wav", seconds, n), text=text, language=language)
        for n, (text, language, seconds) in enumerate(rows)
    ]
    pack(corpus, out, "magvits")
    extract = [ROOT / "tools/extract_latents.py", out, "--recipe", example / "magvits.toml", "--workers", 0]
    extract += ["--ssl.model", model("hubert")]
    for command in (
        [*extract, "--fields", "ssl"],
        [example / "prosody.py", out, example / "logs", "--steps", 3],
        extract,
    ):
        done = python(*command)
        assert done.returncode == 0, done.stderr

    batched = values_of(out, "codes")
    assert {name: codes.shape for name, codes in batched.items()} == {
        name: tokens.shape for name, tokens in values_of(out, "tokens").items() if name != "u3"
    }
    assert [row["id"] for row in read_rows(out / "layers/codes/rejected.jsonl")] == ["u3"]
    assert cli("drop", out, "codes").returncode == cli("clean", out, "--delete").returncode == 0
    assert python(*extract, "--codes.batch_seconds", 0.1).returncode == 0
    assert largest_difference(values_of(out, "codes"), batched) == 0
    assert shardtts.Dataset(out).num_classes == {"codes": 256}
