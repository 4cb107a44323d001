import inspect
import os
import pty
import re
import shutil
import subprocess
import sys
import termios
import tomllib

import numpy as np
import pytest
import safetensors.numpy

import shardtts
from shardtts.cli import packing
from shardtts.cli.arguments import bind
from shardtts.cli.main import COMMANDS
from shardtts.cli.recipe_toml import recipe_as_toml
from shardtts.format.manifest import Split
from shardtts.format.manifest_file import read_manifest
from shardtts.recipes.recipe import load_recipe
from shardtts.storage import open_store
from tests.corpora import cli, flip_byte, make_corpus, manifest, pack, python, tar_paths, write_wav


def test_pack_says_what_it_made_and_what_it_left_out(tmp_path):
    corpus = make_corpus(tmp_path / "2024", 12)
    (corpus / "wavs/u003.wav").unlink()
    flags = ["--fields", "audio,tokens,mel,mulaw,prior", "--val=2", "--max-rejected", "0.5", "--mel.dtype", "float16"]
    result = python("-m", "shardtts.pack", "2024", "1e3", *flags, "--mulaw.bits=8", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    for expected in (
        "jsonl layout",
        "prior (derived when read)",
        "1 x missing audio, such as u003",
        "1e3/rejected.jsonl",
    ):
        assert expected in result.stdout
    assert result.stderr.startswith("pack: 12/12, 0.00 h of audio, 1 rejected, ")
    assert "\r" not in result.stderr
    item = shardtts.Dataset(tmp_path / "1e3")["u000"]
    assert (item["mel"].dtype, item["mulaw"].dtype) == (np.float16, np.uint8)


def test_a_terminal_gets_a_bar(corpus, tmp_path):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 120))
    subprocess.run(
        [sys.executable, "-m", "shardtts.pack", corpus, tmp_path, "--fields", "audio"], stderr=theirs, check=True
    )
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    for expected in ("100%|", "h of audio", "x real time", "left"):
        assert expected in shown


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("pack {corpus} out --recipie vits", 2, "did you mean '--recipe'"),
        ("pack {corpus} out --mel.band 3", 2, "did you mean 'mel.bands'"),
        ("pack {corpus} out --workers many", 2, "--workers is 'many'; it must be a whole number"),
        ("pack {corpus} out --val", 2, "--val needs a value"),
        ("pack {corpus} out --val 1.5", 2, "val is 1.5"),
        ("pack {corpus} out --val 60", 2, "hold out fewer"),
        ("pack {corpus} out --layout lj", 2, "unknown layout"),
        ("pack {corpus} out --encoding latin-99", 2, "unknown encoding"),
        ("pack {corpus} out -w 2", 2, "unknown flag '-w'"),
        ("pack {corpus} out extra", 1, "no corpus at out"),
        ("info {packed} __class__", 2, "unexpected argument"),
        ("pack {corpus} out --limit 0", 2, "limit is 0"),
        ("extract_mel {packed} --speaker ana", 2, "--speaker describes a corpus"),
        ("pack {corpus}", 2, "missing argument: out"),
        ("pack {corpus} nope://x", 1, "Protocol not known"),
        ("pakc", 2, "did you mean 'pack'"),
        ("pack nowhere out", 1, "no corpus at nowhere"),
        ("pack {corpus} {corpus}/metadata.jsonl", 1, "Not a directory"),
        ("info nowhere", 1, "no dataset at nowhere"),
        ("info {packed} --urls dev", 2, "no split 'dev'; it has: train, val"),
        ("show {packed} 007", 1, "no utterance '007'"),
        ("extract_mel {corpus}", 1, "If this is a corpus, give OUT too"),
    ],
)
def test_a_mistake_gets_one_line_and_no_work(corpus, packed, tmp_path, arguments, status, message):
    result = cli(*(word.format(corpus=corpus, packed=packed) for word in arguments.split()), cwd=tmp_path)
    assert (result.returncode, len(result.stderr.splitlines())) == (status, 1), result.stderr
    assert "computed" not in result.stdout
    assert message in result.stderr
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_loads_nothing_heavy(command):
    result = python("-X", "importtime", "-m", "shardtts", *command.split(), "--help")
    assert result.returncode == 0
    assert result.stdout.startswith(f"usage: shardtts {command}")
    assert not {"numpy", "torch"} & {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_the_command_and_the_library_have_the_same_defaults():
    library = {**inspect.signature(shardtts.Corpus).parameters, **inspect.signature(shardtts.pack_corpus).parameters}
    for name, parameter in inspect.signature(packing.pack).parameters.items():
        assert name in ("dry_run", "conditions") or parameter.default == library[name].default


def run(command, *arguments):
    """In this process."""
    bind(COMMANDS[command], list(map(str, arguments)))()


def test_a_printed_recipe_keeps_a_factorys_arguments_whatever_their_keys_and_nesting(tmp_path):
    arguments = {"layers": [{"size": 3}], "drop.rate": 0.5, "two words": {"a": [1, 2]}}
    table = {"factory": "tests.factories:scaled_tokens", "needs": ["tokens"], "arguments": arguments}
    recipe = load_recipe(overrides={f"codes.{key}": value for key, value in table.items()})
    assert tomllib.loads(recipe_as_toml(recipe))["codes"]["arguments"] == arguments


def test_several_corpora_and_their_flags_reach_pack_and_the_tools(tmp_path, capsys):
    corpora = [make_corpus(tmp_path / name, 3) for name in ("2024", "007")]
    flags = ["--limit", 2, "--language", "de", "--workers", 0]
    run("extract_mel", *corpora, tmp_path / "out", *flags)
    run("pack", *corpora, *flags, tmp_path / "out", "--fields", "mel")
    data = shardtts.Dataset(tmp_path / "out")
    assert sorted(data.ids) == ["007/u000", "007/u001", "2024/u000", "2024/u001"]
    assert {item["language"] for item in data} == {"de"}
    assert capsys.readouterr().out.count("mel x 4") == 1


def test_a_dry_run_finds_bad_clips_and_the_size_and_writes_nothing(tmp_path, capsys):
    corpus, out = make_corpus(tmp_path / "c", 40), tmp_path / "out"
    (corpus / "wavs/u003.wav").unlink()
    os.truncate(corpus / "wavs/u004.wav", 1000)
    run("pack", corpus, out, "--dry_run", "--recipe", "coqui_vits")
    said = capsys.readouterr().out
    assert "40 utterances, 3 speakers" in said
    assert f"1 x missing audio, such as {corpus}/metadata.jsonl:4" in said
    assert f"1 x truncated audio, such as {corpus}/metadata.jsonl:5" in said
    with pytest.raises(shardtts.Error, match=r"5\.0% would be rejected"):
        run("pack", corpus, out, "--dry_run", "--recipe", "coqui_vits", "--max_rejected", 0.01)
    assert not out.exists()
    pack(corpus, out)
    megabytes = sum(path.stat().st_size for path in tar_paths(out)) / 1e6
    assert float(re.search(r"about ([\d.]+)MB", said)[1]) == pytest.approx(megabytes, rel=0.1)


def test_packing_wav_files_loads_no_library_that_it_does_not_need(corpus, tmp_path):
    result = python("-X", "importtime", "-m", "shardtts.pack", corpus, tmp_path, "--workers", 0, "--limit", 2)
    assert result.returncode == 0
    assert not {"torch", "pyarrow", "av"} & {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_info_prints_the_current_tars(packed):
    assert "54 utterances" in cli("info", packed).stdout
    assert cli("info", packed, "--urls", "train").stdout.splitlines() == list(map(str, tar_paths(packed, "train")))


def test_show_prints_any_text_as_text_in_any_locale(tmp_path):
    corpus = [shardtts.Utterance(id="007", audio=write_wav(tmp_path / "a.wav"), text="Thé\x1b[2J")]
    pack(corpus, tmp_path / "out")
    result = cli("show", tmp_path / "out", "007", env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert result.returncode == 0
    assert r"Th\xe9\x1b[2J" in result.stdout
    assert "float32 (80, 86)" in result.stdout


def damage_data(out, tar, table):
    flip_byte(tar, int(table["mel.offset"][2]) + 200)


def damage_header(out, tar, table):
    flip_byte(tar, int(table["mel.offset"][2]) - 500)


def cut_between_utterances(out, tar, table):
    os.truncate(tar, int(table["meta.offset"][2]) - 512)


def miscount(out, tar, table):
    content = read_manifest(open_store(out))
    content.splits["train"] = Split(55, content.splits["train"].samples)
    (out / "manifest.json").write_bytes(content.to_bytes())


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (damage_data, "{tar}: the mel of '{id}' fails its checksum"),
        (damage_header, "{tar}: the tar header or padding of the mel of '{id}' is wrong"),
        (cut_between_utterances, "utterances are lost, from '{id}' on"),
        (lambda out, tar, table: flip_byte(tar, -1), "{tar} does not end"),
        (lambda out, tar, table: tar.unlink(), "cannot read {tar}"),
        (lambda out, tar, table: flip_byte(tar.with_suffix(".idx"), 99), ".idx is damaged"),
        (lambda out, tar, table: flip_byte(next(out.glob("table-*")), -1), "fails its checksum"),
        (lambda out, tar, table: flip_byte(next(out.glob("table-*")), 30), "header does not match"),
        (miscount, "totals of the splits"),
    ],
)
def test_verify_names_what_is_damaged(packed, tmp_path, damage, message):
    out = shutil.copytree(packed, tmp_path / "out")
    tar = tar_paths(out)[0]
    damage(out, tar, safetensors.numpy.load_file(out / manifest(out)["table"]["path"]))
    result = cli("verify", out)
    assert result.returncode == 1
    assert len(result.stdout.splitlines()) == 1
    assert message.format(tar=tar, id=shardtts.Dataset(packed).ids[2]) in result.stdout


def test_the_demo_corpus_is_speech_that_packs_whole(tmp_path):
    assert cli("demo", tmp_path / "demo").returncode == 0
    assert pack(tmp_path / "demo", tmp_path / "out", "vits", fields=["audio", "tokens"]).rejected == {}
    data = shardtts.Dataset(tmp_path / "out")
    seconds = [len(item["audio"]) / data.sample_rate for item in data]
    assert (len({item["text"] for item in data}), len(data.speakers)) == (300, 5)
    assert 0.9 < min(seconds) < 1.5
    assert 10 < max(seconds) < 12.5
    assert "not empty" in cli("demo", tmp_path / "demo").stderr
    assert cli("demo", tmp_path / "again", "--utterances", 1).returncode == 0
    first, again = (tmp_path / name / "wavs/alto-0000.wav" for name in ("demo", "again"))
    assert first.read_bytes() == again.read_bytes()


@pytest.mark.parametrize(("layout", "speakers"), [("ljspeech", 1), ("webdataset", 5)])
def test_the_demo_in_another_layout_packs_whole(layout, speakers, tmp_path):
    assert cli("demo", tmp_path / "demo", "--layout", layout, "--utterances", 12).returncode == 0
    assert pack(tmp_path / "demo", tmp_path / "out", "vits", fields=["audio"]).rejected == {}
    data = shardtts.Dataset(tmp_path / "out")
    assert (len(data), len(data.speakers)) == (12, speakers)


def test_the_demos_recordings_lie_beside_their_texts(tmp_path):
    assert cli("demo", tmp_path, "--layout", "recordings", "--utterances", 13).returncode == 0
    lines = {path.stem: len(path.read_text().splitlines()) for path in tmp_path.glob("*.txt")}
    assert lines == {"chapter1": 12, "chapter2": 1}
    assert {path.stem for path in tmp_path.glob("*.wav")} == lines.keys()
