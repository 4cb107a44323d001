"""The manual's pages, and the blocks of code in them."""

import re

from tests.corpora import ROOT

README = ROOT / "README.md"
GUIDES = sorted(ROOT.glob("docs/*.md"))
# The language, the mark of a block that is not run, and the code.
BLOCK = re.compile(r"^```(\w*)( untested)?\n(.*?)^```", re.MULTILINE | re.DOTALL)
