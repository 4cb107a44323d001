"""The reference is current and complete, and the site's build fails on what a reader could not follow."""

import shutil

import pytest
from markdown_it import MarkdownIt

import shardtts
from manual import markdown
from manual.explanations import DocumentationError
from manual.reference import FOLDER, generate_reference, outdated_pages, write_reference
from shardtts.building.options import BuildResult, RunOptions
from shardtts.cli.arguments import command_parameters
from shardtts.cli.main import COMMANDS
from shardtts.fields.batched import Latent
from shardtts.fields.builtin.spectra import Mel
from shardtts.loading.collates.general import Crop
from shardtts.recipes.recipe import recipe_keys
from tests.corpora import ROOT, python


def test_the_committed_reference_is_current():
    assert outdated_pages(FOLDER) == [], "run `make docs`, and commit the result"


def test_a_changed_docstring_and_a_missing_or_stray_page_are_outdated(monkeypatch, tmp_path):
    folder = shutil.copytree(FOLDER, tmp_path / "reference")
    monkeypatch.setattr(Mel, "__doc__", Mel.__doc__.replace("in Hz", "in kHz"))
    (folder / "commands.md").rename(folder / "stray.md")
    assert outdated_pages(folder) == ["commands.md", "fields.md", "stray.md"]
    write_reference(folder)
    assert outdated_pages(folder) == []


def test_a_list_in_a_docstring_stays_a_list():
    assert "\n- `warn` is a function" in (FOLDER / "python.md").read_text()


def test_the_reference_has_every_flag_and_recipe_key():
    text = "".join(path.read_text() for path in FOLDER.glob("*.md"))
    parameters = [each for command in COMMANDS.values() for each in command_parameters(command).values()]
    flags = {each.name for each in parameters if each.kind is each.KEYWORD_ONLY} - {"overrides"}
    assert [flag for flag in flags if f"**`--{flag}`**" not in text and f"**`--{flag} VALUE`**" not in text] == []
    # The keys that go with `factory` are the same for every field, and are listed once.
    spellings = {key: (key, f"NAME.{key.partition('.')[2]}") for key in recipe_keys()}
    assert [key for key, names in spellings.items() if not any(f"**`{name}`**" in text for name in names)] == []


@pytest.mark.parametrize(
    ("documented", "old", "new", "message"),
    [
        (COMMANDS["pack"], "append: ", "", "the command pack does not explain append"),
        (COMMANDS["log"], "Args:\n", "Args:\n{indent}colour: Red.\n", "the command log explains colour"),
        (RunOptions, "device: ", "", "RunOptions does not explain device"),
        (shardtts.Loader, "seed: ", "", "Loader does not explain seed under `Args:`"),
        (shardtts.Loader, "stats: ", "", "Loader does not explain stats under `Attributes:`"),
        (shardtts.Loader.set_epoch, "epoch: ", "number: ", "Loader.set_epoch does not explain epoch"),
        (shardtts.Loader.state_dict, "Returns:", "", "Loader.state_dict does not say what it returns"),
        (BuildResult, "notices: ", "", "BuildResult does not explain notices"),
        (Crop, "frames: ", "", "the collate crop does not explain frames"),
        (Latent, "precision: ", "", r"\[codes\] \(Codec\) does not explain precision"),
    ],
)
def test_what_is_not_explained_is_named(monkeypatch, documented, old, new, message):
    (line, *_) = [line for line in documented.__doc__.splitlines(keepends=True) if line.lstrip().startswith(old)]
    indent = line[: line.index(old)]
    changed = line.replace(old, new.format(indent=indent + "    "))
    monkeypatch.setattr(documented, "__doc__", documented.__doc__.replace(line, changed))
    with pytest.raises(DocumentationError, match=message):
        generate_reference()


@pytest.mark.parametrize(
    ("owner", "name", "value", "message"),
    [
        (shardtts, "__all__", [*shardtts.__all__, "speak"], "the reference lacks speak"),
        (shardtts.Dataset, "speak", lambda self: None, "Dataset.speak has no docstring"),
        (shardtts.Dataset, "hours", property(lambda self: 0), "Dataset.hours has no docstring"),
        (Mel, "__doc__", "Mel(*, bands: int = 80)", "the field mel has no docstring"),
    ],
)
def test_a_public_name_without_a_docstring_is_named(monkeypatch, owner, name, value, message):
    monkeypatch.setattr(owner, name, value, raising=False)
    with pytest.raises(DocumentationError, match=message):
        generate_reference()


def test_a_docstrings_text_stays_text_wherever_its_lines_break():
    text = 'A tag such as <sad>, 2**bits or 2**8, "_" or "_", from 0 to 1. Then - or + and > too.'
    for length in range(120):
        padded = f"{'x' * (length + 1)} {text}"
        _, inline, _ = MarkdownIt().parse(markdown.paragraph(markdown.prose(padded)))
        assert "".join(" " if each.type == "softbreak" else each.content for each in inline.children) == padded
        assert {each.type for each in inline.children} <= {"text", "softbreak"}


def build_site(folder, pages):
    readme = "# Home\n\n## Manual\n\n### First steps\n\n- [Begin here](docs/guide.md)\n"
    for name, text in {"README.md": readme, "examples/train.py": "", **pages}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return python("-m", "sphinx", "--conf-dir", ROOT / "manual", "--fail-on-warning", folder, folder / "build")


def test_the_site_has_the_readmes_navigation_and_the_files_that_pages_link(tmp_path):
    guide = "# Guide\n\n## `set_epoch`\n\n[Here](#set_epoch), [home](../README.md#manual), [code](../examples/train.py)"
    built = build_site(tmp_path, {"docs/guide.md": guide})
    assert built.returncode == 0, built.stderr
    page = (tmp_path / "build/docs/guide.html").read_text()
    assert "First steps" in page
    assert "Begin here" in page
    assert (tmp_path / "build/index.html").exists()
    assert list(tmp_path.glob("build/_downloads/*/train.py"))


def test_the_site_fails_on_broken_links_and_on_a_page_outside_the_navigation(tmp_path):
    links = ["absent.md", "#nowhere", "../README.md#elsewhere", "../examples/gone.py"]
    guide = "# Guide\n\n" + " ".join(f"[Link]({link})" for link in links)
    built = build_site(tmp_path, {"docs/guide.md": guide, "docs/tutorials/forgotten.md": "# Forgotten"})
    assert built.returncode != 0
    assert [word for word in ("absent", "nowhere", "elsewhere", "gone", "forgotten") if word not in built.stderr] == []
