"""How many ids a layout makes of an utterance, in a form that the table can answer and a state can hold."""

from msgspec import Struct


class Term(Struct, frozen=True, omit_defaults=True):
    """What one field adds to the length."""

    field: str  # As the dataset names it, also if it is the prompt's.
    ids_per_frame: int = 1
    without_repeats: bool = False  # A frame whose first code is that of the frame before does not count.
    of_prompt: bool = False

    def __str__(self) -> str:
        name = f"the prompt's {self.field}" if self.of_prompt else self.field
        return f"{self.ids_per_frame} * {name}{' without repeats' if self.without_repeats else ''}"


class SequenceSize(Struct, frozen=True):
    fixed: int  # The ids that every sequence has.
    terms: tuple[Term, ...]

    def __str__(self) -> str:
        """States hold this text, and are compared by it."""
        return " + ".join(map(str, [self.fixed, *self.terms]))
