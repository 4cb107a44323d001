"""What format 1 stored as bare messages reads as the reasons that today's code gives."""

import dataclasses
import json
import shutil

import msgspec
import numpy as np
import pytest
import soundfile

import shardtts
from shardtts.fields.symbolic import Symbolic
from shardtts.format import legacy
from shardtts.format.index import INDEX_VERSION, read_index
from shardtts.format.manifest import Tally
from shardtts.format.manifest_file import read_manifest
from shardtts.format.rejects import decode_left_out
from shardtts.reasons import Kind, Reason
from shardtts.storage import open_store
from tests.corpora import RATE, ROOT, pack, write_wav

AWKWARD_SYMBOLS = [
    "é",
    "'",
    '"',
    ",",
    " ",
    ")",
    "\\",
    "\n",
    "\x85",
    "😀",
    "\U000e0001",
    "AH0",
    "a', 'b",
    "'\" was dropped",
]


@pytest.mark.parametrize("symbols", [*([symbol] for symbol in AWKWARD_SYMBOLS), AWKWARD_SYMBOLS], ids=ascii)
def test_unknown_symbols_are_recovered_from_their_messages(symbols):
    field, warnings = Symbolic(symbols=("<pad>", "?"), unk="?"), []
    with pytest.raises(shardtts.Rejected) as raised:
        field.look_up(symbols, warnings.append)
    assert raised.value.reason.values == {"symbols": symbols}
    assert legacy.reject_reason(str(raised.value)) == raised.value.reason
    for unknown in ("drop", "map"):
        dataclasses.replace(field, unknown=unknown).look_up(symbols, warnings.append)
    dataclasses.replace(field, unknown="drop", max_symbols=1000).look_up(symbols, warnings.append)
    assert len(warnings) == 2 * len(symbols) + 1
    assert [legacy.warning_reason(str(warning)) for warning in warnings] == warnings


@pytest.mark.parametrize("message", ["unknown symbol: x", r"unknown symbol: '\x'", "unknown symbol", "odd: a: b", ""])
def test_a_users_own_wording_reads_as_it_would_today(message):
    assert legacy.reject_reason(message) == shardtts.Rejected(message).reason
    assert legacy.warning_reason(message) == Reason(Kind.OTHER, message)


def test_an_index_that_the_release_wrote_is_read():
    dataset = ROOT / "tests/fixtures/format_1/dataset"
    indexes = [read_index(open_store(dataset), path.name) for path in dataset.glob("*.idx")]
    assert {index.format_version for index in indexes} == {INDEX_VERSION}


def rewrite_as_format_1(dataset):
    store = open_store(dataset)
    for path in dataset.glob("*.idx"):
        index = read_index(store, path.name)
        index.format_version = 1
        for record in index.records:
            record.audio_warnings = tuple(map(str, record.audio_warnings))
            for member in record.members.values():
                member.warnings = tuple(map(str, member.warnings))
        for reject in index.rejects:
            reject.reason = str(reject.reason)
        path.write_bytes(index.to_bytes())
    manifest = read_manifest(store)
    bare = {message: Tally(tally.count, tally.example) for message, tally in manifest.warnings.items()}
    (dataset / "manifest.json").write_bytes(
        msgspec.structs.replace(manifest, warnings=bare, format_version=1).to_bytes()
    )
    rows = map(json.loads, (dataset / "rejected.jsonl").read_bytes().splitlines())
    lines = [json.dumps({key: row[key] for key in ("id", "source", "reason")}) + "\n" for row in rows]
    (dataset / "rejected.jsonl").write_text("".join(lines))


def contents(dataset):
    store = open_store(dataset)
    indexes = [read_index(store, path.name) for path in sorted(dataset.glob("*.idx"))]
    left_out = [decode_left_out(line) for line in (dataset / "rejected.jsonl").read_bytes().splitlines()]
    return read_manifest(store).warnings, indexes, left_out


@pytest.mark.parametrize("unknown", ["drop", "reject"])
def test_a_dataset_of_format_1_reads_as_todays_and_is_not_computed_again(tmp_path, unknown):
    audio, loud, new, old = write_wav(tmp_path / "a.wav"), tmp_path / "loud.wav", tmp_path / "new", tmp_path / "old"
    soundfile.write(loud, 1.5 * np.sin(np.arange(RATE) / 10), RATE, "FLOAT")
    corpus = [
        shardtts.Utterance(id="loud", audio=loud, text="tea"),
        shardtts.Utterance(id="accent", audio=audio, text="café"),
        shardtts.Utterance(id="gone", audio=tmp_path / "gone.wav", text="tea"),
    ]
    options = {"overrides": {"tokens.unknown": unknown}, "max_rejected": 1}
    pack(corpus, new, **options)
    rewrite_as_format_1(shutil.copytree(new, old))
    assert b'"kind"' not in (old / "manifest.json").read_bytes()
    assert contents(old) == contents(new)
    warnings, _, left_out = contents(old)
    kinds = {each.kind for each in [*warnings.values(), *left_out]}
    assert kinds == {Kind.CLIPPED_SAMPLES, Kind.UNKNOWN_SYMBOL, Kind.MISSING_AUDIO}
    assert pack(corpus, old, **options).computed == {}
