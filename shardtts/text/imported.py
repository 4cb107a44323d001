"""A user's own cleaner, phonemizer or model factory, named as `package.module:function`."""

import functools
import pkgutil
from collections.abc import Callable
from typing import Any

from shardtts.errors import UsageError

UNTRUSTED = "untrusted "  # Marks a path that comes from a dataset rather than from the user.


def is_import_path(name: str) -> bool:
    return ":" in name


@functools.cache
def import_function(path: str) -> Callable[..., Any]:
    if path.startswith(UNTRUSTED):
        raise UsageError(
            f"the dataset was made with the function {path.removeprefix(UNTRUSTED)!r}, and nothing "
            "that a dataset names is run; give the recipe that names it"
        )
    try:
        function = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"cannot import {path!r}: {error}") from None
    if not callable(function):
        raise UsageError(f"{path!r} is not a function")
    return function  # type: ignore[no-any-return]
