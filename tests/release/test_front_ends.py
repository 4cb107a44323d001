"""The release's tokens for Piper, F5-TTS and Coqui were not those trainers' own, but models were trained on them."""

import json
import shutil
from pathlib import Path

import pytest

import shardtts
from shardtts import Tokenizer
from tests.corpora import manifest, pack, tar_bytes, write_piper_config, write_rows, write_wav

TEXTS = ["Go far; it’s “near”. Stop!", "Été"]
SYMBOLS = set("abcdefghijklmnopqrstuvwxyzEGS .,;!'\"’“”éɡəʊˈˌɑɒːɪɹɛɐ\u0301")
# A name: the recipe, and the key that corrects its tokens.
CASES = {
    "f5": ("f5", {"tokens.phonemizer": "f5"}),
    "f5_vocabulary": ("f5.toml", {"tokens.phonemizer": "f5"}),
    "piper": ("piper.json", {"tokens.phonemizer": "piper"}),
    "piper_text": ("piper_text.json", {"tokens.cleaners": ["decompose"]}),
    "coqui": ("coqui.json", {"tokens.characters": "".join(sorted(SYMBOLS - set(" .")))}),
}
NO_LONGER_MADE = ("piper_thai", "gruut")


def write_corpus(folder, prefix, texts):
    rows = [{"audio": f"{prefix}{number}.wav", "text": text} for number, text in enumerate(texts)]
    for number, row in enumerate(rows):
        write_wav(folder / row["audio"], 1.5, [ord(prefix), number])
    write_rows(folder / "metadata.jsonl", rows)
    return folder


def tokens_of(out):
    return {item["id"]: item["tokens"].tolist() for item in shardtts.Dataset(out)}


def is_told(result, flag=""):
    return any("keep the dataset's front end" in notice and flag in notice for notice in result.notices)


@pytest.fixture(scope="module")
def packed_by_release(released, tmp_path_factory):
    folder = tmp_path_factory.mktemp("front_ends")
    write_corpus(folder / "corpus", "a", TEXTS)
    (folder / "vocab.txt").write_text("".join(f"{symbol}\n" for symbol in sorted(SYMBOLS)), encoding="utf-8")
    (folder / "f5.toml").write_text('base = "f5"\n[tokens]\nsymbols = "vocab.txt"')
    write_piper_config(folder / "piper.json", "en", SYMBOLS)
    write_piper_config(folder / "piper_text.json", "en", SYMBOLS, phoneme_type="text")
    write_piper_config(folder / "piper_thai.json", "en", SYMBOLS, phoneme_type="thai")
    audio = {"sample_rate": 22050, "fft_size": 1024, "win_length": 1024, "hop_length": 256, "num_mels": 80}
    audio |= {"mel_fmin": 0, "mel_fmax": None}
    characters = {"pad": "_", "characters": "abfnpst", "punctuations": " ."}
    characters["phonemes"] = CASES["coqui"][1]["tokens.characters"]
    coqui = {"model": "vits", "audio": audio, "add_blank": False, "characters": characters}
    coqui |= {"use_phonemes": True, "phoneme_language": "en-us"}
    (folder / "coqui.json").write_text(json.dumps(coqui))
    (folder / "gruut.json").write_text(json.dumps(coqui | {"phonemizer": "gruut"}))
    recipes = {name: recipe for name, (recipe, _) in CASES.items()} | {name: f"{name}.json" for name in NO_LONGER_MADE}
    released([f"pack corpus {name} --recipe {file} --val 0 --workers 0" for name, file in recipes.items()], cwd=folder)
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(packed_by_release, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(packed_by_release, tmp_path / "copy"))


@pytest.mark.filterwarnings("ignore:unknown symbol", "error:the tokens of")
@pytest.mark.parametrize("name", CASES)
def test_every_command_keeps_the_front_end(tmp_path, name):
    recipe, correction = CASES[name]
    out, flag = tmp_path / "copy" / name, f"--{next(iter(correction))}"
    before, tars, old = tokens_of(out), tar_bytes(out), manifest(out)

    assert is_told(pack("corpus", out, recipe), flag)
    assert (tokens_of(out), tar_bytes(out)) == (before, tars)
    assert is_told(pack(write_corpus(tmp_path / "b", "b", TEXTS[:1]), out, recipe, append=True), flag)
    appended = pack(write_corpus(tmp_path / "c", "c", TEXTS[:1]), out, None, append=True)
    assert is_told(appended, flag) == (name != "coqui")  # Only its config shows what Coqui would do.
    write_corpus(tmp_path / "c", "c", [TEXTS[0], TEXTS[0]])
    assert is_told(shardtts.update(out, recipe=recipe, workers=0), flag)
    shardtts.edit(out, [{"id": "a1", "text": TEXTS[0]}], workers=0)
    shardtts.edit(out, [{"id": "a0", "text": TEXTS[1]}], recipe=recipe, workers=0)

    assert tokens_of(out) == {"a0": before["a1"]} | dict.fromkeys(["a1", "b0", "c0", "c1"], before["a0"])
    assert manifest(out)["vocabularies"] == old["vocabularies"]
    for given in (None, recipe):
        assert Tokenizer.from_dataset(out, given).encode(TEXTS[0]) == before["a0"]
    assert is_told(pack("corpus", out, recipe), flag)
    assert tokens_of(out)["a1"] == before["a0"]


@pytest.mark.parametrize("name", CASES)
def test_the_flag_of_the_notice_corrects_the_tokens_for_good(name):
    recipe, correction = CASES[name]
    before = tokens_of(name)
    assert not is_told(pack("corpus", "fresh", recipe))
    assert not is_told(pack("corpus", name, recipe, overrides=correction))
    assert not is_told(pack("corpus", name, recipe))
    assert tokens_of(name) == tokens_of("fresh") != before
    assert manifest(Path(name))["vocabularies"]["tokens"]["pad_id"] == (-1 if name.startswith("f5") else 0)


@pytest.mark.parametrize("name", NO_LONGER_MADE)
def test_tokens_that_would_no_longer_be_made_are_kept(name):
    before = tokens_of(name)
    assert is_told(pack("corpus", name, f"{name}.json"), "cannot make")
    assert tokens_of(name) == before


def test_another_trainers_recipe_is_not_held_back():
    assert not is_told(pack("corpus", "piper_text", "f5"))
    assert manifest(Path("piper_text"))["recipe"]["tokens"]["phonemizer"] == "f5"


def test_other_languages_keep_their_tokens_until_the_flag_corrects_them(released):
    text, learnt = "Scho\u0308n, am 4. Mai", {"tokens.symbols": "corpus"}
    write_corpus(Path("german"), "a", [text])
    released(["pack german old --language de --tokens.symbols corpus --val 0 --workers 0"], cwd=Path.cwd())
    corpus, before = shardtts.Corpus("german", language="de"), tokens_of("old")["a0"]

    result = pack(corpus, "old", "vits", overrides=learnt)
    assert not result.computed
    assert any("--tokens.normalize except_english" in notice for notice in result.notices)
    more = shardtts.Corpus(write_corpus(Path("more"), "b", [text]), language="de")
    pack(more, "old", "vits", overrides=learnt, append=True)
    assert tokens_of("old") == {"a0": before, "b0": before}
    for recipe in (None, "vits"):
        assert Tokenizer.from_dataset("old", recipe).encode(text) == before
    assert Tokenizer.from_dataset("old").decode(before) == "ʃˈoːn, am fˈiːɾ. mˈaɪ"

    pack(corpus, "old", "vits", overrides={**learnt, "tokens.normalize": "except_english"})
    assert not pack(corpus, "old", "vits", overrides=learnt).computed
    assert Tokenizer.from_dataset("old").decode(tokens_of("old")["a0"]) == "ʃˈøːn, am fˈiːɾtən mˈaɪ"


def test_a_dataset_of_the_release_mixes_with_a_new_one(released):
    released(["pack corpus old --val 0 --workers 0"], cwd=Path.cwd())
    pack(write_corpus(Path("more"), "b", TEXTS), "new", "vits")
    loader = shardtts.Loader(shardtts.Mix({"old": 1, "new": 1}), fields=["tokens"], batch_size=1)
    assert sum(1 for _ in loader) == 4
