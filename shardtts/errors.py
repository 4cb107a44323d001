"""Every error that a user can cause or meet. Any other exception is a bug."""

import difflib
from collections.abc import Iterable


class Error(Exception):
    """Base of all errors that come from input, settings or surroundings. The message says what to do."""


class UsageError(Error, ValueError):
    """A flag, argument or recipe key is unknown or has an impossible value."""


class CorpusError(Error):
    """A corpus as a whole cannot be read."""


class StorageError(Error):
    """A file cannot be read or written."""


class MissingFileError(StorageError):
    """A file is not there."""


class DamageError(Error):
    """A stored file does not hold what the dataset says it holds."""


class UnknownIdError(Error, KeyError):
    """A dataset has no utterance with this id."""

    __str__ = Error.__str__  # KeyError would quote the message.


class Rejected(Error):
    """One utterance is unusable: the build leaves it out, records why, and goes on.

    Write the message as `"kind: details"`. Summaries count by the part before the first colon.
    """


def unknown_name(what: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(name, choices, n=1)
    hint = (
        f"did you mean {nearest[0]!r}?"
        if nearest
        else f"choose from {', '.join(choices[:20])}{', ...' * (len(choices) > 20)}"
    )
    if not choices:
        hint = "there are none"
    return UsageError(f"unknown {what} {name!r}; {hint}")


def require(holds: bool, name: str, value: object, rule: str) -> None:
    """Refuse the setting `name` unless it `holds`. `rule` completes "it must be"."""
    if not holds:
        raise UsageError(f"{name} is {value!r}; it must be {rule}")
