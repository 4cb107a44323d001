"""An optional library that cannot be imported is explained, whether it is absent or broken."""

import shlex
import sys

import pytest

import shardtts
from shardtts import extras


@pytest.fixture
def library(tmp_path, monkeypatch):
    """Where the source of an optional library would lie."""
    monkeypatch.setitem(extras._OPTIONAL, "some_library", ("some-library", "models"))
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path / "some_library.py"


def test_an_absent_library_is_named_with_a_command_for_this_environment(library, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/my env/bin/python")
    with pytest.raises(shardtts.Error, match=r"^this needs some-library; run `") as raised:
        extras.optional_import("some_library")
    command = str(raised.value).split("`")[1]
    assert shlex.split(command) == ["/my env/bin/python", "-m", "pip", "install", "shardtts[models]"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [("import some_lib", "No module named 'some_lib'"), ("raise ImportError('no libgomp.so')", "no libgomp.so")],
)
def test_a_library_that_is_installed_and_fails_shows_the_cause(library, source, cause):
    library.write_text(source)
    with pytest.raises(shardtts.Error, match=rf"some-library, which cannot be imported \({cause}\)"):
        extras.optional_import("some_library")
