"""A dataset as the files that other programs expect."""

import bisect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from shardtts.audio.pcm import to_pcm
from shardtts.corpus.utterance import UNKNOWN_LANGUAGE
from shardtts.errors import Rejected, StorageError, UsageError, unknown_name
from shardtts.fields.builtin.tokens import Tokens
from shardtts.fields.builtin.words import framed_words
from shardtts.format.members import encode_audio
from shardtts.format.names import key_for
from shardtts.loading.dataset import Dataset
from shardtts.progress import Progress
from shardtts.reading.decode import Item
from shardtts.reasons import Kind, Reason
from shardtts.recipes.recipe import RecipeSource, load_recipe
from shardtts.storage import Location
from shardtts.storage.local import explain_os_errors
from shardtts.text.cleaners import clean
from shardtts.text.front_end import looks_like_ipa
from shardtts.text.words import Word

_GROUP_UTTERANCES = 1000


def export(
    kind: str,
    dataset: Location,
    out: Path,
    recipe: RecipeSource | None = None,
    *,
    progress: bool = False,
    version: str | None = None,
) -> list[str]:
    """Returns what to tell the user. Words come from the dataset's front end if it knows words, else NATSpeech's."""
    if kind not in ("mfa", "natspeech"):
        raise unknown_name("export", kind, ("mfa", "natspeech"))
    fields = ["audio"] if kind == "mfa" else ["audio", "tokens", "words", "ph2word"]
    data = Dataset(dataset, fields=fields, version=version)
    tables = data.recipe if "tokens" in data.recipe else None
    tokens = load_recipe(recipe, fields=["tokens"], dataset_tables=tables).field("tokens")
    if recipe is None and not (isinstance(tokens, Tokens) and tokens.knows_words):
        tokens = load_recipe("natspeech").field("tokens")
    assert isinstance(tokens, Tokens)
    if not tokens.knows_words:
        raise UsageError("an export needs a recipe whose phonemizer knows words, such as natspeech or magvits")
    with explain_os_errors("write in", out):
        if out.exists() and any(out.iterdir()):
            raise StorageError(f"{out} is not empty; choose a new folder")
        out.mkdir(parents=True, exist_ok=True)
        items, notices = _write_corpus(data, tokens, out, progress, _natspeech_item if kind == "natspeech" else None)
        if kind == "natspeech":
            sets = {"phone_set": _symbol_set(data, "tokens"), "word_set": _symbol_set(data, "words")}
            for name, content in {**sets, "spk_map": data.speakers, "metadata": items}.items():
                (out / f"{name}.json").write_text(json.dumps(content, ensure_ascii=False, indent=1), encoding="utf-8")
    return notices


def _symbol_set(data: Dataset, field: str) -> list[str]:
    """In the order of the ids, which is sorted until a later pack appends. NATSpeech puts its reserved ones first."""
    settings = data.recipe[field]
    symbols = [symbol for symbol in data.vocabularies[field] if symbol not in map(settings.get, ("pad", "eos", "unk"))]
    bisect.insort(symbols, settings["eos"])
    return symbols


def _write_corpus(
    data: Dataset, tokens: Tokens, out: Path, progress: bool, describe: Callable[[Item, list[Word], Path], Any] | None
) -> tuple[list[Any], list[str]]:
    """The aligner's corpus and dictionary. A word is written as its phones, so the aligner needs no G2P model."""
    entries: set[str] = set()
    items, left_out = [], []
    with Progress("export", len(data), visible=progress) as shown:
        for number, item in enumerate(data):
            shown.advance(1, item["num_samples"] / data.sample_rate)
            try:
                words = _words_of(item, tokens)
            except Rejected as reason:
                left_out.append(f"left out {item['id']!r}: {reason}")
                continue
            spoken = ["_".join(word.phones) for word in words if not word.is_silent]
            entries.update(spoken)
            path = out / f"mfa_inputs/{number // _GROUP_UTTERANCES}/{key_for(item['id'])}.wav"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(encode_audio("wav", to_pcm(item["audio"]), data.sample_rate))
            path.with_suffix(".lab").write_text(" ".join(spoken), encoding="utf-8")
            if describe:
                items.append(
                    describe(item | {"cleaned": clean(item["text"], tokens.cleaners, item["language"])}, words, path)
                )
    lines = (f"{entry} {entry.replace('_', ' ')}\n" for entry in sorted(entries))
    (out / "mfa_dict.txt").write_text("".join(lines), encoding="utf-8")
    notices = [
        f"wrote {len(data) - len(left_out):,} utterances to {out / 'mfa_inputs'}",
        f"wrote {len(entries):,} words to {out / 'mfa_dict.txt'}",
    ]
    return items, notices + left_out


def _words_of(item: Item, tokens: Tokens) -> list[Word]:
    is_english = item["language"].lower().startswith(("en", UNKNOWN_LANGUAGE))
    if tokens.phonemizer == "cmudict" and not is_english:
        raise Rejected(Reason(Kind.NOT_EXPORTABLE, f"its language is {item['language']}, and CMUdict is English"))
    if looks_like_ipa(item["text"], is_english):
        raise Rejected(Reason(Kind.NOT_EXPORTABLE, "its transcript is phonemes, and an export needs words"))
    words = framed_words(tokens, item["text"], item["language"], item["labels"])
    if all(word.is_silent for word in words):
        raise Rejected(Reason(Kind.NOT_EXPORTABLE, "it has no spoken word"))
    return words


def _natspeech_item(item: Item, words: list[Word], audio: Path) -> dict[str, Any]:
    return {
        "item_name": item["id"],
        "spk_name": item["speaker"],
        "spk_id": item["speaker_id"],
        "txt_raw": item["text"],
        "txt": item["cleaned"],
        "ph": " ".join(phone for word in words for phone in word.phones),
        "word": " ".join(word.text for word in words),
        "ph2word": item["ph2word"].tolist(),
        "ph_gb_word": " ".join("_".join(word.phones) for word in words),
        "ph_token": item["tokens"].tolist(),
        "word_token": item["words"].tolist(),
        "wav_fn": str(audio),
        "wav_align_fn": str(audio),
    }
