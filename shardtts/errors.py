"""Every error that a user can cause or meet. Any other exception is a bug."""

import difflib
import shlex
import sys
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

from shardtts.reasons import Reason

_CHOICES_SHOWN = 20


class Error(Exception):
    """The base of all errors that come from input, settings or surroundings.

    The message says what is wrong and what to do about it, so it can be shown to a user as it is.
    """


class UsageError(Error, ValueError):
    """A flag, argument or recipe key is unknown or has an impossible value.

    It is also a `ValueError`.
    """


class CorpusError(Error):
    """A corpus as a whole cannot be read."""


class StorageError(Error):
    """A file cannot be read or written.

    For a URL, it is raised when the server's answer is final or the retries are used up.
    """


class MissingFileError(StorageError):
    """A file is not there."""


class DamageError(Error):
    """A stored file does not hold what the dataset says it holds.

    `shardtts verify` lists all of a dataset's damage, and says how to mend it.
    """


class UnknownIdError(Error, KeyError):
    """A dataset has no utterance with this id."""

    __str__ = Error.__str__  # KeyError would quote the message.


class Rejected(Error):
    """One utterance is unusable: the build leaves it out, records why, and goes on.

    Raise it in your own field's `compute`, as in `raise shardtts.Rejected("too quiet: the peak is 0.001")`.

    Args:
        *args: The message, written as `"kind: details"`. Summaries count rejects by the part before the first colon.
    """

    # shardtts passes a `Reason` in place of the message. This is on the class, as a subclass need not call `__init__`.
    _given: Reason | None = None

    def __init__(self, *args: object) -> None:
        if len(args) == 1 and isinstance(args[0], Reason):
            self._given = args[0]
            args = (self._given.message,)
        super().__init__(*args)

    @classmethod
    def because(cls, kind: str, details: str | None = None, /, **values: Any) -> Self:
        """Make a reject with the message "kind: details".

        Args:
            kind: A few words by which summaries count such rejects.
            details: What is wrong with this utterance. None makes the kind the whole message.
            **values: Small JSON values that are stored with the reject, for programs to read.

        Returns:
            The exception, ready to be raised.
        """
        return cls(Reason.of(kind, details, **values))

    @cached_property
    def reason(self) -> Reason:
        """Why the utterance was rejected: the kind, the message and any values."""
        return self._find_reason()

    def detached(self) -> "Rejected":
        """Copy the reject without its traceback, which would keep audio and tensors alive.

        Returns:
            A plain `Rejected` with the same reason.
        """
        return Rejected(self._find_reason())  # A user's subclass may use the name `reason` for something else.

    def _find_reason(self) -> Reason:
        if self._given is not None:
            return self._given
        message = str(self)
        return Reason(message.partition(":")[0], message)


def require_booleans(**flags: object) -> None:
    """Refuse each flag that is not True or False, since a text such as "no" would pass for true."""
    for name, flag in flags.items():
        require(isinstance(flag, bool), name, flag, "True or False")


def unknown_name(what: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(name, choices, n=1)
    if nearest:
        hint = f"did you mean {nearest[0]!r}?"
    elif choices:
        shown = choices if len(choices) <= _CHOICES_SHOWN else [*choices[:_CHOICES_SHOWN], "..."]
        hint = f"choose from {', '.join(shown)}"
    else:
        hint = "there are none"
    return UsageError(f"unknown {what} {name!r}; {hint}")


def how_to_install(extra: str) -> str:
    """How to add an extra, whether shardtts came from a clone, a wheel or a git URL.

    pip takes the installed shardtts for the one that is asked for, and adds only the extra's libraries. The command
    names this Python, because the pip of another environment would look for shardtts in a registry, which lacks it.
    """
    return f"run `{shlex.quote(sys.executable)} -m pip install 'shardtts[{extra}]'`"


def require(holds: bool, name: str, value: object, rule: str) -> None:
    """Refuse the setting `name` unless it `holds`. `rule` completes "it must be"."""
    if not holds:
        raise UsageError(f"{name} is {value!r}; it must be {rule}")
