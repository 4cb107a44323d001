import json
import sys
import tomllib

import pytest
from tqdm import tqdm

from shardtts.terminal import printable, printable_output
from tests.corpora import cli, make_corpus, read_rows

CODES = "\x1b[2J\x9b\x07\u202e"
SPELT = r"\x1b[2J\u009b\x07\u202e"


@pytest.mark.parametrize(
    ("text", "shown"),
    [(CODES, SPELT), ("a\r\nb\u2028", r"a\r\nb\u2028"), ("é\t中\u3000a\u200cb\xa0\\", "é\t中\u3000a\u200cb\xa0\\")],
)
def test_only_what_steers_a_terminal_is_spelt_out(text, shown):
    assert printable(text) == printable(shown) == shown


def test_line_breaks_and_progress_bars_pass(capsys):
    with printable_output():
        print(f"a\rb\x1b[A\n{CODES}")
        with tqdm(total=1, desc=CODES, file=sys.stderr), tqdm(total=1, file=sys.stderr):
            pass
    said = capsys.readouterr()
    assert said.out == f"a\\rb\\x1b[A\n{SPELT}\n"
    assert said.err.startswith(f"\r{SPELT}")
    assert "\x1b[A" in said.err


def test_no_command_passes_an_escape_code_on(tmp_path):
    corpus, out = make_corpus(tmp_path / f"c{CODES}", 4), tmp_path / f"out{CODES}"
    rows = [row | {"language": f"x{CODES}", f"mood{CODES}": 1} for row in read_rows(corpus / "metadata.jsonl")]
    (corpus / "metadata.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    for arguments in (
        ["pack", corpus, out, "--fields", "audio", "--dry_run"],
        ["pack", corpus, out, "--fields", "audio,mel", "--workers", 0],
        ["pack", corpus, out, "--fields", "audio", "--workers", 0],
        ["show", out],
        ["clean", out],
    ):
        result = cli(*arguments)
        said = result.stdout + result.stderr
        assert result.returncode == 0, said
        assert SPELT in said
        assert all(line.isprintable() for line in said.split("\n")), said


def test_an_error_is_one_line_of_text():
    result = cli("info", f"a\nb{CODES}")
    assert len(result.stderr.splitlines()) == 1
    assert f"a\\nb{SPELT}" in result.stderr


def test_a_printed_recipe_still_reads_back():
    marks = f"{CODES}\x7f\xa0\u2028"
    printed = cli("recipe", "--tokens.punctuation", marks).stdout
    assert tomllib.loads(printed)["tokens"]["punctuation"] == marks
