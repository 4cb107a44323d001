"""The manual's pages, and the blocks of code in them."""

import re

from tests.corpora import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TUTORIALS = sorted(ROOT.glob("docs/tutorials/*.md"))
# The language, the mark of a block that is not run, and the code.
BLOCK = re.compile(r"^```(\w*)( untested)?\n(.*?)^```", re.MULTILINE | re.DOTALL)
