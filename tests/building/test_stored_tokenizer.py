"""A dataset keeps its Hugging Face tokenizer, and every command works with that copy."""

import shutil
from pathlib import Path

import pytest

import shardtts
from shardtts.errors import DamageError, UsageError
from tests.corpora import content_of, flip_byte, make_corpus, manifest, read_rows, snapshot, tar_paths, write_rows
from tests.in_process import attempt, run, values_of
from tests.small_tokenizers import save_tokenizer, train_tokenizer

TEMPLATE = "{speaker} {language}: {text}"
KEYS = f"--tokens.tokenizer tok --tokens.template '{TEMPLATE}'"
FLAGS = "--val 0 --language en --shard_hours 0.001"
PACK = f"pack corpus out {FLAGS} --workers 0"


@pytest.fixture
def trained(tmp_path, monkeypatch):
    """It is saved as `tok` in the current folder, beside `corpus`."""
    monkeypatch.chdir(tmp_path)
    make_corpus(Path("corpus"), 6)
    tokenizer = train_tokenizer("bytes")
    save_tokenizer(tokenizer, "tok")
    return tokenizer


@pytest.fixture(params=["in the shards", "as a layer"])
def out(request, trained):
    """Its tokenizer's folder has moved to `moved`."""
    keys = KEYS.replace(" tok ", f" {Path('tok').absolute()} ")  # So that it is never taken for a hub name.
    if request.param == "in the shards":
        run(f"{PACK} {keys}")
    else:
        run(f"{PACK} --fields audio,mel", f"extract_tokens out {keys} --workers 0")
    shutil.move("tok", "moved")
    return Path("out")


def make_more():
    """A corpus of two further utterances."""
    listing = make_corpus(Path("more"), 8, seed=1) / "metadata.jsonl"
    write_rows(listing, read_rows(listing)[6:])
    return "more"


def stored_file(dataset):
    return dataset / manifest(dataset)["vocabularies"]["tokens"]["tokenizer"]["path"]


def check(dataset, trained, count=6):
    items, tokenizer = values_of(dataset).values(), shardtts.Tokenizer.from_dataset(dataset)
    assert len(items) == count
    for item in items:
        assert item["tokens"] == trained.encode(TEMPLATE.format(**item)).ids
        assert item["tokens"] == tokenizer.encode(item["text"], item["language"], speaker=item["speaker"])
    assert manifest(Path(dataset))["requires"] == ["tokenizer"]
    run(f"verify {dataset}")


@pytest.mark.filterwarnings("error:the tokens of")
def test_append_update_and_edit_need_no_folder(out, trained):
    run(f"pack {make_more()} out --append --language en --workers 1")
    check(out, trained, 8)

    rows = read_rows(Path("corpus/metadata.jsonl"))
    write_rows(Path("corpus/metadata.jsonl"), [rows[0] | {"text": "Other <laugh>"}, *rows[1:]])
    run("update out --workers 0")
    changes = [{"id": "u001", "speaker": "di"}, {"id": "u002", "language": "de"}, {"id": "u003", "text": "New."}]
    assert shardtts.edit(out, changes, workers=0).computed == {"tokens": 3}
    assert shardtts.edit(out, [{"id": "u004", "mood": "wet"}], workers=0).computed == {}
    run("edit out --rename_speakers ana=anna --workers 0")
    check(out, trained, 8)
    assert {"di", "anna"} < {item["speaker"] for item in values_of(out).values()}


def test_copy_merge_clean_and_packing_anew_keep_it(out, trained):
    run("copy out copied", "pack out repacked --workers 0", "merge out --workers 0", "clean out --delete")
    for dataset in ("out", "copied", "repacked"):
        check(dataset, trained)


def test_it_stays_for_a_restore_and_goes_with_the_last_version_that_has_it(out, trained):
    file, version = stored_file(out), manifest(out)["version"]["number"]
    run("drop out tokens --workers 0")
    assert manifest(out)["requires"] == []
    run(f"restore out {version}")
    check(out, trained)
    run("drop out tokens --workers 0", "clean out --delete")
    assert not file.exists()


def test_a_purge_keeps_it(out, trained):
    Path("ids.txt").write_text("u000\n")
    run("remove out --ids ids.txt --purge")
    check(out, trained, 5)


def test_damage_is_found_and_mended_only_with_the_same_tokenizer(out, trained):
    flip_byte(stored_file(out), 100)
    assert "fails its checksum" in attempt("verify out").output
    assert attempt("copy out copied").status != 0
    with pytest.raises(DamageError, match="fails its checksum"):
        shardtts.Tokenizer.from_dataset(out)
    save_tokenizer(train_tokenizer("words"), "other")
    for flags in ("", "--tokens.tokenizer other"):
        assert "give mend --tokens.tokenizer" in attempt(f"mend out {flags}").output
    run("mend out --tokens.tokenizer moved --workers 0")
    check(out, trained)


def test_lost_tars_are_mended_with_the_stored_copy(out, trained):
    for tar in [tar_paths(out)[0], *out.glob("layers/tokens/*.tar")]:
        tar.unlink()
    run("mend out --workers 0")
    check(out, trained)


def test_other_fields_and_commands_work_with_it(out, trained):
    run("extract_field prior out --workers 0", "extract_tokens out --workers 0", "info out", "report out report.html")
    first = values_of(out)["u000"]
    assert " ".join(map(trained.id_to_token, first["tokens"])) in run("show out u000 --picture u.png")
    for kind in ("ljspeech", "piper", "f5", "xtts", "styletts2", "matcha", "gpt_sovits", "huggingface", "mfa"):
        run(f"export {kind} out as_{kind} --workers 0")
    assert "cannot use tokens.tokenizer" in attempt("export f5 out other --tokens.tokenizer moved").output
    check(out, trained)


def test_packing_again_does_nothing_until_the_tokenizer_changes(trained):
    run(f"{PACK} {KEYS}")
    before = snapshot(Path("out"))
    run(f"{PACK} {KEYS}")
    assert snapshot(Path("out")) == before

    changed = train_tokenizer("wordpiece")
    save_tokenizer(changed, "tok")
    assert "other settings" in attempt(f"pack corpus out --append --workers 0 {KEYS}").output
    shardtts.edit("out", [{"id": "u000", "text": "New."}], workers=0)
    check("out", trained)
    assert "the ids of tokens are not those of the earlier dataset" in run(f"{PACK} {KEYS}")
    assert shardtts.Tokenizer.from_dataset("out").symbols[-1] == "<laugh>"
    assert len(shardtts.Dataset("out").vocabularies["tokens"]) == changed.get_vocab_size()


def test_parts_and_a_cluster_give_the_same_dataset(trained):
    from distributed import Client

    run(f"{PACK} {KEYS}")
    shutil.move("out", "whole")
    run(f"{PACK} {KEYS} --part 0/2", f"{PACK} {KEYS} --part 1/2", f"{PACK} {KEYS}")
    assert content_of(Path("out")) == content_of(Path("whole"))
    check("out", trained)

    on_loopback = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 1, "threads_per_worker": 1}
    with Client(**on_loopback) as client:
        run(f"pack corpus by_dask {FLAGS} {KEYS} --cluster {client.scheduler.address}")
        assert content_of(Path("by_dask")) == content_of(Path("whole"))
        shutil.rmtree("tok")
        run(f"pack {make_more()} by_dask --append --language en --cluster {client.scheduler.address}")
    check("by_dask", trained, 8)


def test_a_mix_needs_the_same_tokenizer_under_any_name(out):
    save_tokenizer(train_tokenizer("words"), "other")
    for name, flags in {
        "same": "--tokens.tokenizer moved",
        "differing": "--tokens.tokenizer other",
        "plain": "",
    }.items():
        run(f"pack corpus {name} --val 0 --workers 0 --fields tokens {flags}")
    mixed = shardtts.Loader(shardtts.Mix({"out": 1, "same": 1}), fields=["tokens"], batch_size=2)
    assert mixed.vocabularies == shardtts.Dataset(out).vocabularies
    for pair in (["out", "differing"], ["out", "plain"], ["plain", "out"]):
        with pytest.raises(UsageError, match="they differ in their tokenizers"):
            shardtts.Loader(shardtts.Mix(dict.fromkeys(pair, 1)), fields=["tokens"], batch_size=2)
