"""The manual's commands and snippets run as they are written, page by page, in a folder that has what they name.

A block that needs a cluster, another program or minutes of training is marked `untested`. Its syntax and flags are
still checked, and the tutorials and examples have tests of their own.
"""

import ast
import json
import re
import shlex
import shutil
import sys

import pytest

import shardtts
from shardtts.building.executors import pool
from shardtts.cli.arguments import bind
from shardtts.cli.main import COMMANDS
from shardtts.reasons import Kind
from shardtts.recipes.recipe import load_recipe
from tests.corpora import ROOT, add, make_corpus, pack, read_rows, write_rows, write_wav
from tests.corpora_of_codes import random_codes, rows_with, write_parquet
from tests.manual_pages import BLOCK, PAGES, TUTORIALS

COMMAND = re.compile(r"(?:shardtts |python -m shardtts[. ]|python tools/)(\w+)(?:\.py)?(.*)")
# Kinds that troubleshooting.md may leave out: they are rare, and their messages say all that there is to say.
RARE_WARNINGS = {Kind.CER_OF_PHONEMES, Kind.CHANGED_FOR_A_LIST, Kind.NO_PREPROCESSOR_CONFIG, Kind.RARE_SYMBOLS}
HUB_MODELS = {"facebook/wav2vec2-base-960h": "ctc", "openai/whisper-tiny": "whisper"}
# For small random models, and to stay quick and on this machine.
STAND_INS = {
    "s3://": "",
    "/scratch/": "scratch/",
    "range(100)": "range(2)",
    "layer 9": "layer 2",
    "cer=0.2": "cer=99",
    '"cer": (None, 0.2)': '"cer": (None, 99)',
}


@pytest.fixture(scope="module")
def furnished(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("manual")
    corpus = make_corpus(folder / "CORPUS", 8)
    rows = read_rows(corpus / "metadata.jsonl")
    for number, row in enumerate(rows):
        row |= {"id": f"LJ001-000{number}", "speaker": ["p225", "p226", "ana"][number % 3], "language": "en"}
        row |= {"snr": 30, "mood": "calm"}
    write_rows(corpus / "metadata.jsonl", rows)
    pack(corpus, folder / "out", fields=["audio", "tokens", "mel"])
    for name in ("DATASET", "one", "two", "small", "bucket/large", "bucket/dataset", "data/demo-shards"):
        shutil.copytree(folder / "out", folder / name)
    add("codes", folder / "DATASET", model=model("dac"))
    for seed, name in enumerate(("MORE", "LJSpeech-1.1", "thorsten"), 1):
        make_corpus(folder / name, 3, seed)
    for name in ("a.wav", "noises/hum.wav", "rirs/hall.wav"):
        write_wav(folder / name)
    write_parquet(folder / "encoded.parquet", rows_with(random_codes(8, codebooks=1)))
    (folder / "suspects.txt").write_text("LJ001-0007\n")
    (folder / "my.toml").write_text(f"[codes]\nmodel = {json.dumps(str(model('dac')))}\n")
    (folder / "configs").mkdir()
    data = {"sampling_rate": 22050, "filter_length": 1024, "hop_length": 256, "win_length": 1024, "add_blank": True}
    data |= {"n_mel_channels": 80, "mel_fmin": 0, "mel_fmax": None, "max_wav_value": 32768}
    (folder / "configs/ljs_base.json").write_text(json.dumps({"data": data | {"text_cleaners": ["english_cleaners2"]}}))
    return folder


def commands_in(block):
    for line in block.replace("\\\n", " ").splitlines():
        if found := COMMAND.match(line):
            yield bind(COMMANDS[found[1]], shlex.split(found[2], comments=True))
        else:
            yield None


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.stem)
def test_a_pages_blocks_run(page, furnished, recogniser, tmp_path, monkeypatch, register_field):
    monkeypatch.chdir(shutil.copytree(furnished, tmp_path / "here"))
    monkeypatch.setattr(pool, "available_cores", lambda: 0)  # Starting workers would take most of the time.
    monkeypatch.setattr(sys, "path", [*sys.path])
    if page.stem == "loading":  # It filters on this. In a report, a random model's rates would make every clip suspect.
        add("cer", "out", **{"heard.model": recogniser("ctc")})
    urls = [str(path) for path in furnished.glob("out/*.tar")]
    names = {"shardtts": shardtts, "DATASET": "DATASET", "urls": urls, "__name__": "manual"}
    for language, untested, block in BLOCK.findall(page.read_text()):
        for old, new in (STAND_INS | {name: str(recogniser(kind)) for name, kind in HUB_MODELS.items()}).items():
            block = block.replace(old, new)
        if language == "sh":
            for command in commands_in(block):
                assert untested or command, f"a line of this block cannot be run:\n{block}"
                untested or command()
        elif language == "python":
            code = compile(block, page.name, "exec")
            if named := re.match(r"# (\w+\.py)\n", block):
                (tmp_path / "here" / named[1]).write_text(block)
            elif not untested:
                exec(code, names)
        elif language == "toml":
            (recipe := tmp_path / "here/recipe.toml").write_text(block)
            load_recipe(recipe) if "factory" in block else pack("CORPUS", "from-recipe", recipe)
        elif language == "json":
            json.loads(block)


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_a_tutorials_commands_have_valid_flags_even_where_they_are_not_run(page):
    blocks = [block for language, _, block in BLOCK.findall(page.read_text()) if language == "sh"]
    assert [command for block in blocks for command in commands_in(block) if command]


@pytest.mark.parametrize("page", ["architecture", "contributing"])
def test_the_modules_that_a_page_names_exist(page):
    named = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / f"docs/{page}.md").read_text())
    folders = [ROOT, ROOT / "shardtts", ROOT / "shardtts/building", ROOT / "shardtts/segmenting"]
    assert named
    assert [path for path in named if not any((folder / path).exists() for folder in folders)] == []


def test_the_guides_mention_every_public_name():
    guides = "".join(page.read_text() for page in PAGES)
    assert [name for name in shardtts.__all__ if not re.search(rf"(`|shardtts\.){name}\b", guides)] == []


def quoted_in_troubleshooting(column):
    """The code spans in the first column of every table where that column has this heading."""
    page = (ROOT / "docs/troubleshooting.md").read_text()
    tables = re.findall(rf"^\| {column} \|.*\n((?:\|.*\n)+)", page, re.MULTILINE)
    first_cells = [row.split("|")[1] for table in tables for row in table.splitlines()]
    return [span for cell in first_cells for span in re.findall(r"`([^`]+)`", cell)]


def strings_in(path):
    """A module's strings, without its docstrings. Parsing joins a message that is written over several lines."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = [node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
    return "\n".join(value for value in constants if isinstance(value, str))


def test_troubleshooting_names_every_kind_of_reject_and_the_common_warnings():
    assert set(quoted_in_troubleshooting("Kind")) == set(Kind) - RARE_WARNINGS - {Kind.OTHER}


def test_troubleshooting_quotes_messages_that_the_source_has():
    modules = [strings_in(path) for path in (ROOT / "shardtts").rglob("*.py")]

    def is_in_one_module(message):
        return any(all(part in strings for part in message.split(" … ")) for strings in modules)

    messages = quoted_in_troubleshooting("Message")
    assert messages
    assert [message for message in messages if not is_in_one_module(message)] == []
