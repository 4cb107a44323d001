"""Layouts against what other trainers prepare. The references use none of shardtts's ids or code."""

import numpy as np
import pytest
import tokenizers
import torch
import transformers

import shardtts
from tests.coded import make_coded
from tests.corpora import WORDS, add
from tests.loading.sequences.batches import bound, language_model, rows_of
from tests.small_tokenizers import as_transformers_loads, save_tokenizer

BOS, END_OF_TURN, LLAMA_SIZE = 128000, 128009, 128256
LLAMA = {"vocabularies": {"tokens": range(LLAMA_SIZE)}}


@pytest.fixture(scope="module")
def snac(tmp_path_factory):
    return shardtts.Dataset(make_coded(tmp_path_factory.mktemp("snac"), 7, 4096, count=4), fields=["tokens", "codes"])


@pytest.fixture(scope="module")
def xcodec(tmp_path_factory):
    return shardtts.Dataset(make_coded(tmp_path_factory.mktemp("x"), 1, 65536, count=4), fields=["tokens", "codes"])


def with_bos(items):
    return [item | {"tokens": np.append(BOS, item["tokens"])} for item in items]


def as_orpheus_prepares(text_ids, codes):
    speech_start, speech_end, human_start, human_end, ai_start, ai_end = range(LLAMA_SIZE + 1, LLAMA_SIZE + 7)
    kept = []
    for frame in codes.T.tolist():
        if not kept or frame[0] != kept[-1][0]:
            kept.append(frame)
    speech = [LLAMA_SIZE + 10 + 4096 * slot + code for frame in kept for slot, code in enumerate(frame)]
    return [human_start, *text_ids, END_OF_TURN, human_end, ai_start, speech_start, *speech, speech_end, ai_end]


@pytest.mark.parametrize("vocab_size", [LLAMA_SIZE, 156939])  # Llama's tokenizer, and Orpheus's own.
def test_orpheus(snac, vocab_size):
    items = with_bos(snac[:])
    batch = bound(snac, {"layout": "orpheus"}, vocabularies={"tokens": range(vocab_size)})(items)
    expected = [as_orpheus_prepares(item["tokens"].tolist(), item["codes"]) for item in items]
    assert rows_of(batch) == rows_of(batch, "labels") == expected
    assert batch["input_ids"][batch["attention_mask"] == 0].unique().tolist() == [LLAMA_SIZE + 7]
    assert batch["vocab_size"] == max(vocab_size, 156938)
    assert sum(map(len, expected)) < sum(item["codes"].size + len(item["tokens"]) + 7 for item in items)


def test_a_named_layouts_settings_can_be_changed_and_its_codes_come_back(snac):
    settings = {"layout": "orpheus", "drop_repeats": False, "text_loss": False}
    batch, layout = bound(snac, settings, **LLAMA)(with_bos(snac[:])), snac.layout(language_model(**settings))
    for item, labels in zip(snac, batch["labels"], strict=True):
        assert layout.to_codes(labels[labels != -100]).tolist() == item["codes"].tolist()


# The pieces of the chat around the text, with the ids that Llama 3's tokenizer gives them.
# fmt: off
LLAMA_IDS = {
    "<|begin_of_text|>": BOS, "<|start_header_id|>": 128006, "<|end_header_id|>": 128007, "<|eot_id|>": END_OF_TURN,
    "system": 9125, "user": 882, "assistant": 78191, "\n": 198, "\n\n": 271, " ": 220, ":": 25, "Cut": 38766,
    "ting": 1303, " Knowledge": 33025, " Date": 2696, " December": 6790, "202": 2366, "3": 18, "4": 19, "Today": 15724,
    "26": 1627, " Jul": 10263, "Convert": 12281, " the": 279, " text": 1495, " to": 311, " speech": 8982,
}
# fmt: on


def llama_ids(text):
    ids = []
    while text:
        piece = max(filter(text.startswith, LLAMA_IDS), key=len)
        ids.append(LLAMA_IDS[piece])
        text = text.removeprefix(piece)
    return ids


def as_llasa_prepares(text_ids, codes):
    def turn(role, content):
        return [*llama_ids(f"<|start_header_id|>{role}<|end_header_id|>\n\n"), *content, END_OF_TURN]

    kinds = ["TEXT_GENERATION", "TEXT_UNDERSTANDING", "SPEECH_GENERATION", "SPEECH_UNDERSTANDING"]
    names = [f"{kind}_{side}" for kind in kinds for side in ("START", "END")] + [f"s_{n}" for n in range(65536)]
    added = {name: number for number, name in enumerate(names, LLAMA_SIZE)}
    text = [added["TEXT_UNDERSTANDING_START"], *text_ids, added["TEXT_UNDERSTANDING_END"]]
    speech = ["SPEECH_GENERATION_START", *(f"s_{code}" for code in codes[0]), "SPEECH_GENERATION_END"]
    ids = [
        BOS,
        *turn("system", llama_ids("Cutting Knowledge Date: December 2023\nToday Date: 26 Jul 2024\n\n")),
        *turn("user", llama_ids("Convert the text to speech:") + text),
        *turn("assistant", [added[name] for name in speech]),
    ]
    start = ids.index(added["SPEECH_GENERATION_START"])
    # It pads with the end of a turn, and gives that id no loss anywhere.
    return ids, [-100 if place < start or number == END_OF_TURN else number for place, number in enumerate(ids)]


def test_llasa(xcodec):
    batch = bound(xcodec, {"layout": "llasa"}, **LLAMA)(xcodec[:])
    layout = xcodec.layout(language_model(layout="llasa"))
    for item, ids, labels in zip(xcodec, rows_of(batch), rows_of(batch, "labels"), strict=True):
        assert (ids, labels) == as_llasa_prepares(item["tokens"].tolist(), item["codes"])
        assert layout.to_codes(ids).tolist() == item["codes"].tolist()
    assert batch["input_ids"][batch["attention_mask"] == 0].unique().tolist() == [END_OF_TURN]
    assert batch["vocab_size"] == 193800


def save_llama_sized_tokenizer(folder):
    words = ["<unk>", "<pad>", "</s>", ".", ":", "ana", "bo", "cy", *WORDS, *map(str.title, WORDS)]
    names = dict(enumerate(words)) | {BOS: "<s>"}
    vocabulary = {names.get(number, f"<{number}>"): number for number in range(LLAMA_SIZE)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unk>"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", BOS)])
    return save_tokenizer(tokenizer, folder)


@pytest.mark.parametrize(
    ("name", "shape", "settings", "prepare"),
    [
        ("orpheus", (7, 4096), {"template": "{speaker}: {text}", "add_special_tokens": True}, as_orpheus_prepares),
        ("llasa", (1, 65536), {"template": "{text}", "add_special_tokens": False}, lambda *a: as_llasa_prepares(*a)[0]),
    ],
)
def test_the_manuals_tokenizer_settings_give_the_trainers_ids_in_a_packed_row(name, shape, settings, prepare, tmp_path):
    folder = save_llama_sized_tokenizer(tmp_path / "tokenizer")
    dataset = make_coded(tmp_path, *shape, count=3, tokens={"tokenizer": str(folder), **settings})
    data, tokenizer = shardtts.Dataset(dataset), as_transformers_loads(folder)
    expected = {}
    for item in data:
        text_ids = tokenizer.encode(
            settings["template"].format(**item), add_special_tokens=settings["add_special_tokens"]
        )
        expected[item["id"]] = prepare(text_ids, item["codes"])

    exact_fit = sum(map(len, expected.values()))
    [batch] = shardtts.Loader(dataset, collate=language_model(layout=name), max_tokens=exact_fit, packing=True)
    assert batch["input_ids"].tolist() == [[number for key in batch["id"] for number in expected[key]]]


def test_a_named_layout_says_which_tokens_it_takes(snac, xcodec):
    with pytest.raises(shardtts.UsageError, match=r"with a BOS; .*add_special_tokens = true"):
        bound(snac, {"layout": "orpheus"}, **LLAMA)(snac[:])
    with pytest.raises(shardtts.UsageError, match=r"without a BOS; .*add_special_tokens = false"):
        bound(xcodec, {"layout": "llasa"}, **LLAMA)(with_bos(xcodec[:]))
    with pytest.warns(UserWarning, match="is for Llama 3's tokenizer"):
        snac.collate(language_model(layout="orpheus"))


@pytest.mark.filterwarnings("ignore:`max_length` is ignored")
def test_delayed_codebooks_are_what_dias_processor_makes(clips, model):
    add("codes", clips, model=model("dac"))
    data, delays = shardtts.Dataset(clips, fields=["audio", "codes"]), [0, 8, 9, 10]
    codec = transformers.DacModel.from_pretrained(model("dac"))
    extractor = transformers.DiaFeatureExtractor(sampling_rate=data.sample_rate, hop_length=320)
    processor = transformers.DiaProcessor(extractor, transformers.DiaTokenizer(), codec)
    settings = {"layout": [1026, "codes", 1024], "arrangement": "delayed", "delays": delays, "pad_id": 1025}
    options = {"delay_pattern": delays, "sampling_rate": data.sample_rate}

    audio = data[0]["audio"][: 20 * 320]
    codes = codec.encode(torch.from_numpy(audio)[None, None]).audio_codes[0].numpy()
    theirs = processor(["Hello."], [audio], generation=False, output_labels=True, **options)
    ours = data.collate(language_model(**settings))([data[0] | {"codes": codes}])
    assert ours["input_ids"][:, :-1].tolist() == theirs["decoder_input_ids"].tolist()
    assert ours["attention_mask"][:, :-1].tolist() == theirs["decoder_attention_mask"].tolist()
    assert ours["labels"][:, 1:].mT.flatten(0, 1).tolist() == theirs["labels"].tolist()

    layout = data.layout(language_model(**settings | {"layout": [1026, "prompt_codes", "codes", 1024]}))
    assert [layout.prefix().tolist()] == processor(["Hello."], **options)["decoder_input_ids"].tolist()
    prompted = processor(["Hello."], [audio], **options)["decoder_input_ids"]
    assert [layout.prefix(prompt={"codes": codes}).tolist()] == prompted.tolist()
