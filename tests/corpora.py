"""Small generated corpora, and short ways to pack and inspect them."""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile

import shardtts

ROOT = Path(__file__).parents[1]
RATE = 22050
ALL_FIELDS = ["audio", "tokens", "mel", "linear", "mulaw", "quantized", "prior"]
WORDS = ["red", "fox", "old", "map", "tin", "cup", "wet", "day"]


def voice(seconds, seed=0, rate=RATE):
    """A noisy tone as int16, different for each seed."""
    random = np.random.default_rng(seed)
    time = np.arange(round(seconds * rate)) / rate
    signal = 0.3 * np.sin(2 * np.pi * random.uniform(100, 400) * time) + 0.05 * random.standard_normal(len(time))
    return (signal * 32767).astype(np.int16)


def write_wav(path, seconds=1.0, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, voice(seconds, seed), RATE)
    return path


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def read_rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def make_corpus(folder, count, seed=0):
    """Clips u000, u001, ... of 0.5 to 2 s, listed in metadata.jsonl."""
    random = np.random.default_rng(seed)
    rows = []
    for number in range(count):
        name = f"wavs/u{number:03d}.wav"
        write_wav(folder / name, random.uniform(0.5, 2), [seed, number])
        text = " ".join(random.choice(WORDS, random.integers(1, 5))).capitalize() + "."
        rows.append({"audio": name, "text": text, "speaker": ["ana", "bo", "cy"][number % 3]})
    write_rows(folder / "metadata.jsonl", rows)
    return folder


def pack(corpus, out, recipe="coqui_vits", **options):
    """In this process and with nothing held out, unless asked otherwise."""
    return shardtts.pack_corpus(corpus, out, recipe, **{"workers": 0, "val": 0, **options})


def manifest(out):
    return json.loads((out / "manifest.json").read_text(encoding="utf-8"))


def content_of(out):
    """The manifest less its record of when, how and from where it was made."""
    return {key: value for key, value in manifest(out).items() if key not in ("version", "provenance", "checksum")}


def tar_paths(out, split=None):
    return [out / shard["path"] for shard in manifest(out)["shards"] if split in (None, shard["split"])]


def tar_bytes(out):
    return {path.name: path.read_bytes() for path in tar_paths(out)}


def snapshot(folder):
    """Every file's content and identity, which a rewrite with equal bytes would change."""
    return {path: (path.read_bytes(), path.stat().st_ino) for path in folder.rglob("*") if path.is_file()}


def rejects(out):
    return {row["id"]: row["reason"] for row in read_rows(out / "rejected.jsonl")}


def flip_byte(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False, **options)


def cli(*arguments, **options):
    return python("-m", "shardtts", *arguments, **options)


def pack_lengths(folder, seconds, *, fields=("audio",), shards=1, prefix="u", recipe_keys=None, **columns):
    """A tiny dataset at 1 kHz with utterances of these lengths. `columns` has a value for each, such as speakers."""
    folder.mkdir(parents=True, exist_ok=True)
    soundfile.write(folder / "long.wav", voice(max(seconds) + 1, rate=1000), 1000)
    corpus = [
        shardtts.Utterance(
            id=f"{prefix}{number}",
            audio=folder / "long.wav",
            start_seconds=number % 1000 / 1000,
            seconds=float(length),
            **{name: values[number] for name, values in columns.items()},
        )
        for number, length in enumerate(seconds)
    ]
    grid = {
        "audio.sample_rate": 1000,
        "stft.n_fft": 32,
        "stft.window_samples": 32,
        "stft.hop_samples": 8,
        "mel.bands": 4,
    }
    overrides = grid | (recipe_keys or {})
    pack(corpus, folder / "out", fields=fields, overrides=overrides, shard_hours=sum(seconds) / shards / 3600)
    return folder / "out"


def batch_ids(batches):
    return [batch["id"] for batch in batches]


def all_ids(batches):
    return sorted(name for batch in batches for name in batch["id"])


def digest(batches):
    """Equal only for equal batches."""
    plain = [
        {name: value.tolist() if hasattr(value, "tolist") else value for name, value in b.items()} for b in batches
    ]
    return hashlib.sha256(json.dumps(plain).encode()).hexdigest()


def add(field, dataset, recipe=None, /, *, device="cpu", workers=0, max_rejected=0.1, **keys):
    """`add_field` in this process, with the field's recipe keys as arguments."""
    overrides = {key if "." in key else f"{field}.{key}": value for key, value in keys.items()}
    options = {"device": device, "workers": workers, "max_rejected": max_rejected}
    return shardtts.add_field(field, dataset, recipe, overrides=overrides, **options)


def write_piper_config(path, voice, symbols, **keys):
    id_map = {symbol: [number] for number, symbol in enumerate(["_", "^", "$", *sorted(symbols)])}
    config = {"audio": {"sample_rate": RATE}, "espeak": {"voice": voice}, "phoneme_id_map": id_map}
    path.write_text(json.dumps(config | keys))
    return path
