"""How the release was observed. The records were made with these functions, and the tests look again with them."""

import hashlib
import inspect
import json
import os
import re
import tomllib
from pathlib import Path

import numpy as np

import shardtts
from tests.corpora import ROOT, python, read_rows

RELEASE = "cecd72c"
FIXTURES = ROOT / "tests" / "fixtures" / f"release_{RELEASE}"

# Floats that a reader computes. Their last bits depend on the machine, so some values are recorded instead of a hash.
DERIVED_FLOATS = ("prior", "linear")


def record(name):
    return json.loads((FIXTURES / f"{name}.json").read_text(encoding="utf-8"))


def importing_from(code):
    """The environment of a process that imports the shardtts in the folder `code`, whichever is installed."""
    return os.environ | {"PYTHONPATH": str(code)}


def run_programs(command_lines, cwd=None, code=ROOT):
    """What each command line printed. They start with a module or a script, share a process, and must succeed."""
    command_lines = [[str(word) for word in words] for words in command_lines]
    runner = Path(__file__).with_name("run_programs.py")
    process = python(runner, input=json.dumps(command_lines), cwd=cwd, env=importing_from(code))
    assert process.returncode == 0, process.stderr
    results = json.loads(process.stdout)
    for words, result in zip(command_lines, results, strict=True):
        assert result["status"] == 0, f"{' '.join(words)}\n{result['stdout']}{result['stderr']}"
    return [result["stdout"] for result in results]


def run_commands(commands, cwd=None, code=ROOT):
    """What each command printed. A command is a string such as "verify out"."""
    return run_programs([["shardtts", *command.split()] for command in commands], cwd, code)


def computed(output):
    """The fields that a build says it computed, and how many values of each."""
    lines = re.findall(r"^computed .*", output, re.MULTILINE)
    assert len(lines) == 1, f"a build says once what it computed:\n{output}"
    counts = {name: int(count) for name, count in re.findall(r"(\w+) x (\d+)", lines[0])}
    assert counts or "nothing" in lines[0], lines[0]
    return counts


def tar_identities(folder):
    """Every tar under `folder`, with what tells it from a rewrite that has the same bytes."""
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.rglob("*.tar")}


def describe_array(array):
    checksum = hashlib.sha256(array.tobytes()).hexdigest()[:16]
    return f"{array.dtype} {list(array.shape)} {checksum}"


def describe_utterance(item):
    """An item of a `Dataset` as JSON."""
    return {name: describe_array(value) if isinstance(value, np.ndarray) else value for name, value in item.items()}


def stored_values(dataset):
    """Every utterance by its id, without the derived floats."""
    described = {}
    for item in shardtts.Dataset(dataset):
        stored = {name: value for name, value in item.items() if name not in DERIVED_FLOATS}
        described[item["id"]] = describe_utterance(stored)
    return described


def derived_values(dataset, field):
    """For every utterance, the field's shape, its sum and five values spread over it."""
    described = {}
    for item in shardtts.Dataset(dataset, fields=[field]):
        array = item[field]
        positions = np.linspace(0, array.size - 1, 5).astype(int)
        floats = [array.sum(dtype=np.float64), *array.flat[positions]]
        described[item["id"]] = [*array.shape, *(float(f"{value:.7g}") for value in floats)]
    return described


def describe_dataset(dataset):
    """What `Dataset` says of the whole, as JSON."""
    data = shardtts.Dataset(dataset)
    described = {
        "fields": sorted(data.fields),
        "ids": data.ids,
        "val_ids": shardtts.Dataset(dataset, split="val").ids,
        "sample_rate": data.sample_rate,
        "speakers": data.speakers,
        "languages": data.languages,
        "vocabularies": data.vocabularies,
        "num_classes": data.num_classes,
        "statistics": data.statistics,
        "recipe": data.recipe,
    }
    if "codes" in data.fields:
        described["codebook"] = describe_array(data.codebook())
    return json.loads(json.dumps(described))


def rejected_ids(dataset):
    """The ids in each list of rejects, by the list's path in the dataset."""
    lists = [dataset / "rejected.jsonl", *sorted(dataset.glob("layers/*/rejected.jsonl"))]
    ids = {str(path.relative_to(dataset)): sorted(row["id"] for row in read_rows(path)) for path in lists}
    return {path: listed for path, listed in ids.items() if listed}


def make_loader(case, folder, **place):
    """The loader of a case in LOADERS, on the datasets in `folder`."""
    settings = dict(LOADERS[case])
    datasets = settings.pop("datasets")
    if isinstance(datasets, dict):
        source = shardtts.Mix({str(folder / name): weight for name, weight in datasets.items()})
    else:
        source = folder / datasets
    return shardtts.Loader(source, **{"fields": ["tokens"], "seed": 3, **settings, **place})


# The recorded states belong to these settings.
LOADERS = {
    "plain": {"datasets": "plain", "batch_size": 2},
    "appended": {"datasets": "grown", "max_seconds": 2, "fields": ["mel", "mulaw"], "longest_first": True},
    "filters": {
        "datasets": "grown",
        "split": None,
        "max_seconds": 1.4,
        "filters": shardtts.Filter(
            min_seconds=0.33,
            max_tokens=15,
            speakers=["ana", "bo", "di"],
            exclude_ids=["a03"],
            labels={"snr": (12, None), "mood": ["calm", "glad"]},
        ),
    },
    "max_cer": {"datasets": "own", "max_seconds": 1, "filters": shardtts.Filter(max_cer=0.2)},
    "partial_layer": {"datasets": "own", "max_seconds": 1, "fields": ["heard", "peak", "rms", "codes"]},
    "weights": {
        "datasets": "grown",
        "max_seconds": 2,
        "weights": [
            shardtts.Balance("speaker", exponent=0.5, multipliers={"ana": 2}),
            shardtts.Balance("mood", unit="utterances"),
        ],
    },
    "mix": {"datasets": {"grown": 0.6, "plain": 0.4}, "max_seconds": 2},
    "three_ranks": {"datasets": "grown", "max_seconds": 1.5, "quadratic_seconds": 5, "world_size": 3},
}


def rest_of_epoch(case, folder, state, world_size):
    """For each rank, the ids of each batch that follows `state`."""
    by_rank = []
    for rank in range(world_size):
        loader = make_loader(case, folder, rank=rank, world_size=world_size)
        loader.load_state_dict(state)
        by_rank.append([batch["id"] for batch in loader])
    return by_rank


def describe_parameters(function):
    """Each parameter's name, kind and default, in order. A required one has no default."""
    described = []
    for parameter in inspect.signature(function).parameters.values():
        entry = {"name": parameter.name, "kind": parameter.kind.name}
        if parameter.default is not parameter.empty:
            entry["default"] = repr(parameter.default)
        described.append(entry)
    return described


def public_objects(folder):
    """An instance of each public class, and of each class that users are handed. It packs into `folder`."""
    utterance = shardtts.Utterance(id="a", audio=FIXTURES / "corpora/first/wavs/a00.wav", text="Red.")
    recipe = FIXTURES / "recipes/built_in.toml"
    loader = make_loader("plain", FIXTURES)
    return {
        "Balance": shardtts.Balance("speaker"),
        "Collate": shardtts.Collate("pad"),
        "Corpus": shardtts.Corpus(FIXTURES / "corpora/first"),
        "Dataset": shardtts.Dataset(FIXTURES / "plain"),
        "Field": shardtts.Field(),
        "Filter": shardtts.Filter(),
        "Loader": loader,
        "Loader.stats": loader.stats,
        "Mix": shardtts.Mix([FIXTURES / "plain"]),
        "StorageOptions": shardtts.StorageOptions(),
        "Tokenizer": shardtts.Tokenizer.from_dataset(FIXTURES / "plain"),
        "Utterance": utterance,
        "pack_corpus()": shardtts.pack_corpus([utterance], folder / "out", recipe, val=0, workers=0),
        "add_field()": shardtts.add_field("mulaw", folder / "out", workers=0),
        "precompute_field()": shardtts.precompute_field("tokens", [utterance], folder / "ahead", recipe, workers=0),
    }


def describe_batch(collate):
    """The type and shape of everything in the batch that `collate` makes of three utterances."""
    data = shardtts.Dataset(FIXTURES / "own", fields=["audio", "tokens", "mel", "linear", "mulaw", "codes", "rms"])
    items = [data[position] | {"seed": (position,)} for position in range(3)]
    described = {}
    for name, value in data.collate(collate)(items).items():
        is_tensor = hasattr(value, "shape")
        described[name] = f"{value.dtype} {list(value.shape)}" if is_tensor else type(value).__name__
    return described


def describe_help(text):
    """The positional arguments on the usage line, and each flag with the default that its line shows, if any."""
    usage = re.search(r"^usage: .*", text, re.MULTILINE)[0]
    flags = {}
    for flag, explanation in re.findall(r"^ +(--[\w.]+)(.*)", text, re.MULTILINE):
        default = re.search(r"\(default: (.*)\)", explanation)
        flags[flag] = default[1] if default else None
    return {"positionals": [word for word in usage.split() if word.isupper()], "flags": flags}


def flattened(tables, prefix=""):
    """Nested dicts as one, with keys such as `mel.bands`."""
    flat = {}
    for key, value in tables.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def printed_recipes(names):
    """The keys and values that `shardtts recipe` prints for each of `names`."""
    outputs = run_commands([f"recipe {name}" for name in names])
    return {name: flattened(tomllib.loads(output)) for name, output in zip(names, outputs, strict=True)}
