"""The reference's pages, as text and as files."""

from pathlib import Path

from manual.pages import commands, fields, python, recipe_keys

FOLDER = Path(__file__).parents[1] / "docs/reference"

_PAGES = {
    "commands.md": commands.blocks,
    "python.md": python.blocks,
    "fields.md": fields.blocks,
    "recipe_keys.md": recipe_keys.blocks,
}
_NOTICE = "*`make docs` generates this page from the docstrings and settings in the code.*"


def generate_reference() -> dict[str, str]:
    """The text of each page, by the name of its file."""
    texts = {}
    for name, blocks in _PAGES.items():
        title, *body = filter(None, blocks())
        texts[name] = "\n\n".join([title, _NOTICE, *body]) + "\n"
    return texts


def write_reference(folder: Path) -> None:
    texts = generate_reference()
    folder.mkdir(exist_ok=True)
    for page in folder.glob("*.md"):
        page.unlink()
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")


def outdated_pages(folder: Path) -> list[str]:
    """The names of the pages that are missing from the folder, differ from the code, or are not generated at all."""
    written = {path.name: path.read_text(encoding="utf-8") for path in folder.glob("*.md")}
    generated = generate_reference()
    return sorted(name for name in written | generated if written.get(name) != generated.get(name))
