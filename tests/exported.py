"""Datasets to export, and each export's lists read in the way of its trainer."""

import csv
import json

import shardtts
from tests.corpora import pack, write_wav

LISTED = ("ljspeech", "piper", "f5", "xtts", "styletts2", "matcha", "gpt_sovits")
KINDS = (*LISTED, "huggingface")


def pack_clips(folder, clips, recipe="coqui_vits", **options):
    """`clips` are an utterance's arguments by its id, with its `seconds` in place of its audio."""
    corpus = []
    for number, (name, clip) in enumerate(clips.items()):
        values = {"text": "A red fox.", "language": "en"} | clip
        audio = write_wav(folder / f"corpus/{number}.wav", values.pop("seconds", 0.7 + number / 100), number)
        corpus.append(shardtts.Utterance(id=name, audio=audio, **values))
    pack(corpus, folder / "dataset", recipe, **{"fields": ["audio"]} | options)
    return folder / "dataset"


def export(kind, dataset, out, *filters, **options):
    return shardtts.export(kind, dataset, out, *filters, **{"workers": 0} | options)


def split_at_pipes(path):
    """At anything that Python takes for the end of a line."""
    return [line.split("|") for line in path.read_text(encoding="utf-8").splitlines()]


def read_as_csv(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter="|"))


def listed(kind, folder):
    """Each row's audio file and text."""
    if kind == "ljspeech":
        return [(folder / f"wavs/{name}.wav", text) for name, _, text in split_at_pipes(folder / "metadata.csv")]
    if kind == "piper":
        return [(folder / row[0], row[-1]) for row in read_as_csv(folder / "metadata.csv")]
    if kind == "f5":
        return [(folder / path, text) for path, text in read_as_csv(folder / "metadata.csv")[1:]]
    if kind == "xtts":
        return [(folder / path, text) for file in folder.glob("*.csv") for path, text, _ in read_as_csv(file)[1:]]
    if kind == "styletts2":
        return [(folder / path, text) for file in folder.glob("*.txt") for path, text, _ in split_at_pipes(file)]
    if kind == "matcha":
        return [(folder / row[0], row[-1]) for file in folder.glob("*.txt") for row in split_at_pipes(file)]
    return [(folder / path, text) for path, _, _, text in split_at_pipes(folder / "metadata.list")]


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
