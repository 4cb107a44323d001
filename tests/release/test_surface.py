"""Whatever a program could rely on in the release is still there. Additions pass; removals and changes do not."""

import functools

import pytest

import shardtts
from tests.corpora import ROOT
from tests.release import pinned

SURFACE = pinned.record("surface")


def is_positional(parameter):
    return parameter["kind"] in ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def is_optional(parameter):
    return "default" in parameter or parameter["kind"] in ("VAR_POSITIONAL", "VAR_KEYWORD")


def assert_offers(help_text, command):
    """The help names the command's positionals in their order, and all its flags with the same defaults."""
    recorded, found = SURFACE["commands"][command], pinned.describe_help(help_text)
    count = len(recorded["positionals"])
    assert found["positionals"][:count] == recorded["positionals"], command
    assert all(word.startswith("[") for word in found["positionals"][count:]), f"{command} requires a new argument"
    assert not recorded["flags"].keys() - found["flags"].keys(), command
    for flag, default in recorded["flags"].items():
        if default is not None:
            assert found["flags"][flag] == default, f"{command} {flag}"


def test_every_name_is_still_exported():
    assert not set(SURFACE["names"]) - set(shardtts.__all__)


@pytest.mark.parametrize("name", SURFACE["signatures"])
def test_every_call_that_worked_still_means_the_same(name):
    recorded = SURFACE["signatures"][name]
    found = pinned.describe_parameters(functools.reduce(getattr, name.split("."), shardtts))

    recorded_names = {parameter["name"] for parameter in recorded}
    required = {parameter["name"] for parameter in recorded if "default" not in parameter}
    for parameter in found:
        if parameter["name"] in required:  # Every call gave it, so none is changed by a new default.
            parameter.pop("default", None)
    assert [parameter for parameter in found if parameter["name"] in recorded_names] == recorded
    positional = list(filter(is_positional, recorded))
    assert found[: len(positional)] == positional, "a new parameter has moved a positional one"
    assert all(is_optional(parameter) for parameter in found if parameter["name"] not in recorded_names)


def test_every_attribute_of_the_objects_and_results_is_still_there(tmp_path):
    objects = pinned.public_objects(tmp_path)
    for name, attributes in SURFACE["attributes"].items():
        assert [attribute for attribute in attributes if not hasattr(objects[name], attribute)] == [], name


@pytest.mark.parametrize("name", SURFACE["exception_bases"])
def test_every_except_clause_catches_what_it_did(name):
    bases = {base.__name__ for base in getattr(shardtts, name).__mro__}
    assert not set(SURFACE["exception_bases"][name]) - bases


@pytest.mark.parametrize("name", SURFACE["collates"])
def test_every_collate_takes_its_settings_and_gives_the_same_keys_types_and_shapes(name):
    recorded = SURFACE["collates"][name]
    if name == "crop":  # The release left users' fields with a value for each frame uncut, which was wrong.
        recorded["batch"] |= {"rms": "torch.float32 [3, 32]", "codes": "torch.int64 [3, 32]"}
    for collate in (name, shardtts.Collate(name), shardtts.Collate(name, **recorded["settings"])):
        found = pinned.describe_batch(collate)
        assert {key: found.get(key) for key in recorded["batch"]} == recorded["batch"]


def test_every_command_keeps_its_positionals_and_flags():
    commands = list(SURFACE["commands"])
    overview, *helps = pinned.run_commands(["--help", *(f"{command} --help" for command in commands)])
    for command, help_text in zip(commands, helps, strict=True):
        assert command in overview.split()
        assert_offers(help_text, command)


def test_every_script_is_still_its_command():
    programs = {script.removesuffix(".py"): ROOT / "tools" / script for script in SURFACE["tools"]}
    programs["pack"] = "shardtts.pack"
    helps = pinned.run_programs([[program, "--help"] for program in programs.values()])
    for command, help_text in zip(programs, helps, strict=True):
        assert_offers(help_text, command)


def test_every_built_in_recipe_prints_the_keys_and_values_that_it_did():
    printed = pinned.printed_recipes(list(SURFACE["recipes"]))
    for name, recorded in SURFACE["recipes"].items():
        if name == "f5":  # The release's tokens were plain characters, which is not what F5-TTS reads.
            recorded = recorded | {"tokens.phonemizer": "f5"}
        assert {key: printed[name].get(key) for key in recorded} == recorded, name
