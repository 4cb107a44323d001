import shlex
import tomllib
from typing import Literal

import pytest

import shardtts
from shardtts.cli.arguments import bind
from shardtts.cli.main import COMMANDS
from shardtts.recipes.recipe import load_recipe


def tables_for(flags):
    return load_recipe(overrides=bind(COMMANDS["recipe"], shlex.split(flags)).keywords["overrides"]).to_tables()


@pytest.mark.parametrize(
    ("key", "typed", "value"),
    [
        ("phones.textgrids", "2024", "2024"),
        ("phones.textgrids", "2024-01-31", "2024-01-31"),
        ("phones.silence", "0", "0"),
        ("phones.tier", "true", "true"),
        ("ssl.model", "1e3", "1e3"),
        ("dvector.file", "1_0", "1_0"),
        ("tokens.punctuation", "[]", "[]"),
        ("tokens.punctuation", "{}", "{}"),
        ("tokens.ignore", "0", ["0"]),
        ("tokens.ignore", "[]", []),
        ("tokens.ignore", '["1", ","]', ["1", ","]),
        ("tokens.brace_prefix", '"0"', "0"),
        ("tokens.phonemized", "true", True),
        ("audio.channel", "1", 1),
        ("mel.fmax", "1e3", 1000.0),
    ],
)
def test_a_setting_that_is_text_takes_the_text_as_typed(key, typed, value):
    table, name = key.split(".")
    assert tables_for(f"--{key} {shlex.quote(typed)}")[table][name] == value


def test_so_does_a_setting_of_a_users_field(register_field):
    @register_field("mark")
    class Mark(shardtts.Field):
        year: str | None = None
        edition: Literal["1", "2"] = "1"
        names: dict[str, str]
        count: int | str = 0

        def compute(self, text):
            return len(text)

    tables = tables_for("--mark.year 2024 --mark.edition 2 --mark.names.a 0x10 --mark.count 3")
    assert tables["mark"] == {"year": "2024", "edition": "2", "names": {"a": "0x10"}, "count": 3}


def test_a_factorys_checkpoint_is_text_and_its_arguments_keep_their_types():
    table = tables_for("--own.checkpoint 100 --own.factory a:b --own.needs mel --own.arguments.size 3")["own"]
    assert (table["checkpoint"], table["arguments"]) == ("./100", {"size": 3})


def test_a_list_of_the_wrong_items_is_still_refused():
    with pytest.raises(shardtts.UsageError, match=r"tokens.ignore is \[1, 2\]"):
        tables_for("--tokens.ignore [1,2]")


def test_a_command_reads_textgrids_from_a_folder_named_as_a_number(corpus, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    bind(COMMANDS["recipe"], ["--phones.textgrids", "2024"])()
    assert tomllib.loads(capsys.readouterr().out)["phones"]["textgrids"] == "2024"
    with pytest.raises(shardtts.UsageError, match=r"no \.TextGrid file under 2024"):
        bind(COMMANDS["pack"], [str(corpus), "out", "--fields", "phones", "--phones.textgrids", "2024"])()
