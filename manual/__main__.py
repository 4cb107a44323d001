"""`python -m manual` writes the reference."""

import sys

from manual.explanations import DocumentationError
from manual.reference import FOLDER, write_reference

try:
    write_reference(FOLDER)
except DocumentationError as error:
    sys.exit(f"error: {error}")
