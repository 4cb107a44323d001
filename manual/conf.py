"""Sphinx's configuration for the manual as a site. Its source folder is the repository, and the README is its home."""

import re
import shutil

from sphinx.application import Sphinx

from shardtts.version import __version__

project = "shardtts"
release = __version__

extensions = ["myst_parser"]
root_doc = "README"
include_patterns = ["README.md", "docs/**.md"]
exclude_patterns = [".*", "build", "data", "out"]  # Large folders, which need not be searched.

myst_enable_extensions = ["html_image"]
myst_heading_anchors = 6  # Links name a heading as they do on GitHub.
smartquotes = False  # They would turn the start of a flag into a dash.

html_theme = "furo"
html_title = f"{project} {release}"
html_copy_source = False
html_show_copyright = False

_MANUAL_SECTION = re.compile(r"^## Manual\n(.*?)(?=^## |\Z)", re.MULTILINE | re.DOTALL)
_GROUP_TITLE = re.compile(r"^### (.*)\n", re.MULTILINE)
_LINK_TO_A_PAGE = re.compile(r"\[([^]]+)\]\((docs/[^)#]+)\.md\)")


def setup(app: Sphinx) -> None:
    app.connect("source-read", _add_navigation)
    app.connect("build-finished", _add_index)


def _add_navigation(app: Sphinx, docname: str, source: list[str]) -> None:
    """Make the navigation from the README's section "Manual". Sphinx then warns of any page that is not in it."""
    if docname != root_doc:
        return
    section = "".join(_MANUAL_SECTION.findall(source[0]))
    _, *titles_and_texts = _GROUP_TITLE.split(section)
    for title, text in zip(titles_and_texts[::2], titles_and_texts[1::2], strict=True):
        pages = [f"{' '.join(name.split())} <{page}>" for name, page in _LINK_TO_A_PAGE.findall(text)]
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", f":caption: {title}", "", *pages, "```", ""])


def _add_index(app: Sphinx, error: Exception | None) -> None:
    """Web servers look for the home page under this name."""
    if error is None:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")
