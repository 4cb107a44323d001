"""Binds command-line arguments to a function with fire, without fire's two traps.

fire would read a folder named `2024` as a number, and report an unknown flag only after the command had run.
"""

import contextlib
import functools
import inspect
import io
import re
import tomllib
import typing
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import fire

from shardtts.errors import UsageError, unknown_name

OVERRIDES = "overrides"  # A command with this parameter takes recipe keys as flags: --mel.bands 100.

_FLAG = re.compile(r"--([^=]+)(?:=(.*))?", re.DOTALL)

Function = TypeVar("Function", bound=Callable[..., None])


class _NoMembers:
    """fire looks a surplus argument up among the members of the result."""

    def __dir__(self) -> list[str]:
        return []


def with_flags_of(settings: type) -> Callable[[Function], Function]:
    """Decorator: the keyword arguments of `settings`, with their docstrings, become the command's `**` flags."""

    def extend(command: Function) -> Function:
        signature = inspect.signature(command)
        own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
        added = [each for each in inspect.signature(settings).parameters.values() if each.kind is each.KEYWORD_ONLY]
        command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        command.__doc__ = str(inspect.getdoc(command)) + str(inspect.getdoc(settings)).partition("Args:")[2]
        return command

    return extend


def bind(command: Callable[..., Any], arguments: Sequence[str]) -> Callable[[], Any]:
    """`command` with its arguments checked, converted to their annotated types and filled in."""
    signature = inspect.signature(command)
    hints = {name: parameter.annotation for name, parameter in signature.parameters.items() if name != OVERRIDES}
    plain, overrides = _sort_flags(arguments, hints, OVERRIDES in signature.parameters)
    plain, surplus = _set_aside_surplus(plain, signature)
    bound: dict[str, Any] = {}

    def collect(*args: Any, **kwargs: Any) -> _NoMembers:
        bound.update(signature.bind(*args, **kwargs).arguments)
        return _NoMembers()

    collect.__signature__ = signature  # type: ignore[attr-defined]
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            fire.Fire(fire.decorators.SetParseFn(str)(collect), plain, serialize=lambda result: None)
    except fire.core.FireExit as stop:
        problem = str(stop.trace.elements[-1].ErrorAsStr())
        problem = problem.replace("The function received no value for the required argument:", "missing argument:")
        raise UsageError(f"{problem.replace('Could not consume arg', 'unexpected argument')}; see --help") from None
    values = {
        name: _convert(name, text, hints[name]) if isinstance(text, str) else text for name, text in bound.items()
    }
    values |= {name: [values[name], *surplus] for name in values if hints[name] == Sequence[str]}
    return functools.partial(command, **values, **({OVERRIDES: overrides} if overrides else {}))


def describe(command: Callable[..., Any], name: str) -> str:
    """The text of --help, from the command's signature and docstring."""
    info = fire.docstrings.parse(inspect.getdoc(getattr(command, "func", command)))
    explanations = {argument.name: argument.description for argument in info.args}
    usage, lines = [name], []
    for parameter in inspect.signature(command).parameters.values():
        if parameter.kind is not parameter.KEYWORD_ONLY:
            shown = parameter.name.upper()
            repeated = "..." if parameter.annotation == Sequence[str] else ""
            usage.append(shown + repeated if parameter.default is parameter.empty else f"[{shown}]")
        else:
            shown = "--TABLE.KEY" if parameter.name == OVERRIDES else f"--{parameter.name}"
        default = "" if parameter.default in (parameter.empty, None, False) else f" (default: {parameter.default})"
        lines.append(f"  {shown:<20}{explanations[parameter.name]}{default}")
    paragraphs = [f"usage: {' '.join(usage)} [flags]", info.summary, info.description, "\n".join(lines)]
    return "\n\n".join(filter(None, paragraphs))


def _sort_flags(
    arguments: Sequence[str], hints: dict[str, Any], takes_overrides: bool
) -> tuple[list[str], dict[str, Any]]:
    """The arguments for fire, with each flag as --name=value, and the recipe keys."""
    plain, overrides = [], {}
    remaining = iter(arguments)
    for argument in remaining:
        flag = _FLAG.fullmatch(argument)
        if flag is None:
            if re.fullmatch(r"-+|-[^\d.].*", argument):
                raise unknown_name("flag", argument, [f"--{name}" for name in hints])
            plain.append(argument)
            continue
        name, value = flag[1].replace("-", "_"), flag[2]
        is_override = takes_overrides and "." in name
        if name not in hints and not is_override:
            raise unknown_name("flag", f"--{flag[1]}", [f"--{known}" for known in hints])
        if value is None:
            value = "true" if hints.get(name) is bool else next(remaining, "--")
            if value.startswith("--"):
                raise UsageError(f"--{name} needs a value")
        if is_override:
            overrides[name] = _toml_value(value)
        else:
            plain.append(f"--{name}={value}")
    return plain, overrides


def _set_aside_surplus(arguments: list[str], signature: inspect.Signature) -> tuple[list[str], list[str]]:
    """As with cp, a parameter that is a `Sequence[str]` takes all the words that the others leave."""
    flags = [argument for argument in arguments if argument.startswith("--")]
    words = [argument for argument in arguments if not argument.startswith("--")]
    unfilled = [
        parameter.annotation
        for name, parameter in signature.parameters.items()
        if parameter.kind is not parameter.KEYWORD_ONLY and not any(flag.startswith(f"--{name}=") for flag in flags)
    ]
    if Sequence[str] not in unfilled:
        return arguments, []
    start = unfilled.index(Sequence[str]) + 1
    end = start + max(0, len(words) - len(unfilled))
    return words[:start] + words[end:] + flags, words[start:end]


def _toml_value(text: str) -> Any:
    """A number, boolean or list as a recipe file spells it; anything else is a string."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return {"True": True, "False": False}.get(text, text)


def _convert(name: str, text: str, hint: Any) -> Any:
    kinds = (hint, *typing.get_args(hint))
    if list[str] in kinds or Sequence[str] in typing.get_args(hint):
        return [item.strip() for item in text.split(",") if item.strip()]
    try:
        if bool in kinds:
            return {"true": True, "false": False}[text.lower()]
        return int(text) if int in kinds else float(text) if float in kinds else text
    except (KeyError, ValueError):
        expected = "true or false" if bool in kinds else "a whole number" if int in kinds else "a number"
        raise UsageError(f"--{name} is {text!r}; it must be {expected}") from None
