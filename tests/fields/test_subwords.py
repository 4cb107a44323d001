"""`tokens` from a Hugging Face tokenizer are the ids that transformers gives."""

import json
import re

import pytest

import shardtts
from shardtts.errors import UsageError
from tests.corpora import make_corpus, manifest, pack, read_rows, rejects, write_rows
from tests.in_process import run, values_of
from tests.small_tokenizers import KINDS, SPECIAL, as_transformers_loads, save_tokenizer, train_tokenizer

TEXTS = ["Red fox.", " old  map\n", "tin<laugh> cup <laugh>", "{text} {0} {{ }", "wet é你 day", "o\x04ld"]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {kind: save_tokenizer(train_tokenizer(kind), tmp_path_factory.mktemp(kind)) for kind in KINDS}


def keys(folder, **others):
    return {f"tokens.{key}": value for key, value in {"tokenizer": str(folder), **others}.items()}


def tokenizer_of(folder, **others):
    return shardtts.Tokenizer.from_recipe("vits", keys(folder, **others))


def pack_rows(tmp_path, rows, folder, **others):
    corpus = make_corpus(tmp_path / "corpus", len(rows))
    listed = read_rows(corpus / "metadata.jsonl")
    write_rows(
        corpus / "metadata.jsonl", [{"audio": old["audio"], **row} for old, row in zip(listed, rows, strict=True)]
    )
    pack(corpus, tmp_path / "out", "vits", fields=["tokens"], overrides=keys(folder, **others), max_rejected=1)
    return tmp_path / "out"


def tokens_in(dataset):
    return [item["tokens"] for _, item in sorted(values_of(dataset).items())]


@pytest.mark.parametrize("recipe", ["vits", "coqui_vits", "f5", "tacotron2"])
def test_no_part_of_the_base_recipes_front_end_is_applied(tmp_path, folders, recipe):
    corpus = make_corpus(tmp_path / "corpus", 3)
    run(f"pack {corpus} {tmp_path}/out --recipe {recipe} --tokens.tokenizer {folders['bytes']} --workers 0")
    reference = as_transformers_loads(folders["bytes"])
    expected = [reference(row["text"]).input_ids for row in read_rows(corpus / "metadata.jsonl")]
    assert tokens_in(tmp_path / "out") == expected


@pytest.mark.filterwarnings("ignore:unknown symbol")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("add_special_tokens", [True, False])
@pytest.mark.parametrize("template", ["{text}", "{speaker}: {text}", "<|{language}|>{{{text}}} </s>{mood}<unk>"])
def test_ids_are_those_of_the_filled_template(folders, kind, add_special_tokens, template):
    tokenizer = tokenizer_of(folders[kind], template=template, add_special_tokens=add_special_tokens)
    reference, labels = as_transformers_loads(folders[kind]), {"mood": "wet"} if "mood" in template else {}
    for text in TEXTS:
        filled = template.format(text=text, speaker="Ana", language="en", **labels)
        expected = reference(filled, add_special_tokens=add_special_tokens).input_ids
        assert tokenizer.encode(text, "en", speaker="Ana", **labels) == expected


@pytest.mark.filterwarnings("ignore:unknown symbol")
@pytest.mark.parametrize("kind", KINDS)
def test_only_the_template_spells_special_tokens(folders, kind):
    tokenizer = tokenizer_of(folders[kind], template="{speaker} <{text} </s>")
    symbols = [tokenizer.symbols[number] for number in tokenizer.encode("s> </s> <pad> <laugh>", speaker="<|en|>")]
    assert [symbol for symbol in symbols if symbol in SPECIAL[1:]] == ["<s>", "</s>"]
    assert (symbols[0], symbols[-1], symbols.count("<laugh>")) == ("<s>", "</s>", 1)


def test_a_special_token_in_a_transcript_comes_back_as_text(folders):
    tokenizer = tokenizer_of(folders["bytes"])
    assert tokenizer.decode(tokenizer.encode("Red </s> fox<pad>")) == "Red </s> fox<pad>"


def test_a_special_token_that_the_model_merges_stays_text(tmp_path):
    trained = train_tokenizer("bytes")
    assert trained.encode("ed").tokens == ["<s>", "ed"]
    tokenizer = tokenizer_of(save_tokenizer(trained, tmp_path, pad_token="ed"))
    assert [tokenizer.symbols[number] for number in tokenizer.encode("ed")] == ["<s>", "e", "d"]


def test_truncation_padding_and_dropout_in_the_file_are_not_applied(tmp_path):
    trained = train_tokenizer("bytes")
    texts = ["Red", "red fox old map tin cup wet day " * 100]
    expected = [trained.encode(text).ids for text in texts]
    trained.enable_truncation(8)
    trained.enable_padding(length=8)
    trained.model.dropout = 0.5
    folder = save_tokenizer(trained, tmp_path)
    trained.save(str(folder / "tokenizer.json"))
    assert list(map(tokenizer_of(folder).encode, texts)) == expected


def test_high_ids_are_stored_whole_and_the_manifest_lists_no_symbols(tmp_path):
    trained = train_tokenizer("bytes")
    trained.add_tokens([f"<code_{number}>" for number in range(70_000)])
    out = pack_rows(
        tmp_path, [{"text": "Red<code_69999>"}, {"text": "Red fox old map."}], save_tokenizer(trained, tmp_path / "big")
    )
    assert tokens_in(out)[0][-1] == trained.token_to_id("<code_69999>") > 70_000
    assert (out / "manifest.json").stat().st_size < 10_000
    symbols = shardtts.Dataset(out).vocabularies["tokens"]
    assert symbols == [trained.id_to_token(number) for number in range(trained.get_vocab_size())]
    (batch,) = shardtts.Loader(out, batch_size=2)
    assert (int(batch["tokens"].max()), int(batch["tokens"][:, -1].min())) == (len(symbols) - 1, SPECIAL.index("<pad>"))


def test_without_a_pad_token_the_end_token_pads(tmp_path):
    folder = save_tokenizer(train_tokenizer("bytes"), tmp_path, pad_token=None)
    assert tokenizer_of(folder).pad_id == SPECIAL.index("</s>")


@pytest.mark.parametrize(
    ("kind", "unknown", "fate"),
    [
        ("unigram", "map", "mapped to '<unk>'"),
        ("wordpiece", "map", "mapped to '<unk>'"),
        ("words", "drop", "dropped"),
        ("skipping", "map", "dropped"),
    ],
)
def test_unknown_tokens_are_counted(tmp_path, folders, kind, unknown, fate):
    out = pack_rows(tmp_path, [{"text": "red ☃"}, {"text": "☃ fox ☃"}, {"text": "red"}], folders[kind], unknown=unknown)
    ((message, tally),) = manifest(out)["warnings"].items()
    assert message == f"unknown symbol '☃' (U+2603 SNOWMAN) was {fate}"
    assert (tally["count"], tally["kind"], tally["values"]["symbols"]) == (2, "unknown symbol", ["☃"])
    assert (SPECIAL.index("<unk>") in tokens_in(out)[0]) == (fate != "dropped")


def test_what_cannot_be_encoded_is_rejected(tmp_path, folders):
    rows = [{"text": text, "mood": "wet"} for text in ("red", "red ☃", "\u200b", " ")] + [{"text": "red"}]
    out = pack_rows(tmp_path, rows, folders["wordpiece"], unknown="reject", template="{mood} <unk> {text}")
    assert [reason.partition(":")[0] for _, reason in sorted(rejects(out).items())] == [
        "unknown symbol",
        "no tokens",
        "empty transcript",
        "nothing for the template",
    ]


def test_a_template_that_names_the_speaker_warns_where_there_is_none(tmp_path, folders):
    out = pack_rows(tmp_path, [{"text": "red"}], folders["bytes"], template="{speaker}: {text}")
    assert list(manifest(out)["warnings"]) == ["no speaker is named, so the template got 'default'"]


def test_cleaners_and_another_column_apply_when_asked_for(tmp_path, folders):
    rows = [{"text": "Two", "spoken": "RED FOX", "speaker": "Ana"}]
    out = pack_rows(
        tmp_path, rows, folders["bytes"], cleaners="lowercase", label="spoken", template="{speaker}: {text}"
    )
    expected = as_transformers_loads(folders["bytes"])("Ana: red fox").input_ids
    assert tokens_in(out) == [expected] == [shardtts.Tokenizer.from_dataset(out).encode("Red Fox")]


@pytest.mark.parametrize(
    "template",
    [
        "{text.__class__}",
        "{text} {speaker[0]}",
        "{text!r}",
        "{text:>99}",
        "{text:{speaker}}",
        "{}{text}",
        "{text",
        "hi",
    ],
)
def test_a_template_has_only_plain_names_and_the_text(folders, template):
    with pytest.raises(UsageError, match=re.escape(f"tokens.template is {template!r}")):
        tokenizer_of(folders["bytes"], template=template)


def test_encode_asks_for_what_the_template_names(folders):
    tokenizer = tokenizer_of(folders["bytes"], template="{speaker} {mood}: {text}")
    with pytest.raises(UsageError, match="give encode speaker="):
        tokenizer.encode("red", mood="wet")
    with pytest.raises(UsageError, match="give encode mood="):
        tokenizer.encode("red", speaker="Ana")
    with pytest.raises(UsageError, match="was given mod="):
        tokenizer.encode("red", speaker="Ana", mood="wet", mod="wet")


def test_settings_that_do_not_go_with_a_tokenizer_are_refused(tmp_path, folders):
    with pytest.raises(UsageError, match=r"name one as tokens\.tokenizer"):
        shardtts.Tokenizer.from_recipe("vits", {"tokens.template": "{text}"})
    with pytest.raises(UsageError, match=r"tokens\.phonemizer"):
        tokenizer_of(folders["bytes"], phonemizer="espeak")
    with pytest.raises(UsageError, match="words needs tokens that are letters or phones"):
        pack(make_corpus(tmp_path, 1), tmp_path / "out", fields=["words"], overrides=keys(folders["bytes"]))


def test_a_place_without_a_usable_tokenizer_is_refused(tmp_path):
    import transformers

    with pytest.raises(UsageError, match="neither a folder nor a hub name"):
        tokenizer_of(tmp_path / "nothing")
    with pytest.raises(UsageError, match="cannot load a tokenizer from the folder"):
        tokenizer_of(tmp_path)
    for model_type in ("gpt2", "bert", "t5"):
        (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
        with pytest.raises(UsageError, match=r"has no tokenizer|cannot load a tokenizer"):
            tokenizer_of(tmp_path)
    transformers.ByT5Tokenizer().save_pretrained(tmp_path / "bytes")
    with pytest.raises(UsageError, match="ByT5Tokenizer, whose ids come from Python code"):
        tokenizer_of(tmp_path / "bytes")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:unknown symbol")
@pytest.mark.parametrize(
    "name",
    [
        "openai-community/gpt2",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "google-t5/t5-small",
        "google-bert/bert-base-uncased",
    ],
)
def test_pretrained_tokenizers_on_ljspeech(test_data, name):
    lines = (test_data / "corpora/ljspeech_full/metadata.csv").read_text(encoding="utf-8").splitlines()
    texts = [line.split("|")[1] for line in lines[::10]] + TEXTS
    reference, tokenizer = as_transformers_loads(name), tokenizer_of(name, template="{speaker}: {text}")
    expected = reference([f"linda: {text}" for text in texts]).input_ids
    assert [tokenizer.encode(text, speaker="linda") for text in texts] == expected
    assert tokenizer.symbols == reference.convert_ids_to_tokens(range(len(reference)))

    special = set(reference.all_special_ids) - {reference.unk_token_id} | {reference.eos_token_id}
    spelt = tokenizer.encode(" ".join(reference.all_special_tokens), speaker="linda")
    assert [number for number in spelt if number in special] == reference("").input_ids
