"""The section of a Python function or class."""

import dataclasses
import dis
import functools
import inspect
import textwrap
import typing
from collections.abc import Collection, Iterator
from inspect import Parameter, Signature
from typing import Any

from manual.explanations import (
    DocumentationError,
    defaults_of,
    docstring_of,
    own_classes,
    require_explained,
)
from manual.markdown import bullets, code, code_block, entry, heading, paragraph, paragraphs, prose
from manual.spelling import default_of, python_type, python_value, types_in
from shardtts.cli.docstrings import Docstring

# Members that shardtts's own modules share, and that users have no use for.
_INTERNAL_MEMBERS = {
    "Field": ("is_fitted", "statistics_over", "scores", "likeness", "gives_way", "needs_transcript", "vocabulary"),
    "Prompts": ("shortest", "longest"),
    "Rejected": ("because", "reason", "detached"),
    # Only transformers calls these, and they follow its releases.
    "TrainerMixin": (
        "get_train_dataloader",
        "get_eval_dataloader",
        "get_test_dataloader",
        "training_step",
        "prediction_step",
        "compute_loss",
        "log",
    ),
}
# These are shown if they have a docstring. Otherwise the class's own docstring says what they do.
_SPECIAL_METHODS = ("__call__", "__iter__", "__len__")
_SIGNATURE_WIDTH = 80


def function_blocks(function: Any, title: str, described: Collection[str]) -> Iterator[str]:
    """All but the heading of a function or method. `described` names the classes that have a section on the page."""
    docstring, signature = docstring_of(function, title), inspect.signature(function)
    signature = signature.replace(parameters=[each for each in signature.parameters.values() if each.name != "self"])
    yield _signature_block(title, signature)
    yield from paragraphs(docstring.paragraphs)
    yield _parameter_list(title, signature, docstring, described)
    if signature.return_annotation is not None and not title.endswith(_SPECIAL_METHODS):
        yield _returns(title, signature.return_annotation, docstring, described)
    for error, cause in docstring.raises.items():
        yield paragraph(f"**Raises** ({python_type(error, described)}): {prose(cause)}")


def class_blocks(cls: type, described: Collection[str], *, is_made_by_users: bool) -> Iterator[str]:
    """All but the heading of a class. Of one that users only receive, the fields are attributes and not parameters."""
    title = cls.__name__
    docstring = docstring_of(cls, title)
    signature = _constructor(cls) if is_made_by_users else Signature()
    if signature.parameters:
        yield _signature_block(title, signature)
    yield from paragraphs(docstring.paragraphs)
    yield _parameter_list(title, signature, docstring, described)

    members = _public_members(cls)
    methods = {name: getattr(cls, name) for name, member in members.items() if _is_method(member)}
    given = signature.parameters if dataclasses.is_dataclass(cls) else ()
    attributes = {name: member for name, member in members.items() if name not in methods and name not in given}
    listed = _attribute_list(cls, attributes, docstring, described)
    if listed:
        yield from ("Attributes:", listed)
    for name, method in methods.items():
        yield heading(4, code(f"{title}.{name}"))
        yield from function_blocks(method, f"{title}.{name}", described)


def _constructor(cls: type) -> Signature:
    if not any("__init__" in vars(base) for base in own_classes(cls)):
        return Signature()
    parameters = dict(inspect.signature(cls).parameters)
    if dataclasses.is_dataclass(cls):  # Its signature has a placeholder for a default that a factory makes.
        for name, default in defaults_of(cls).items():
            if default is not dataclasses.MISSING:
                parameters[name] = parameters[name].replace(default=default)
    return Signature(list(parameters.values()))


def _public_members(cls: type) -> dict[str, Any]:
    """By name, each method, property and attribute. An attribute that only instances have is None."""
    members: dict[str, Any] = {}
    for base in reversed(own_classes(cls)):
        members |= dict.fromkeys([*inspect.get_annotations(base), *_set_by_constructor(base)])
        members |= vars(base)
    return {
        name: member
        for name, member in members.items()
        if name not in _INTERNAL_MEMBERS.get(cls.__name__, ())
        if not name.startswith("_") or (name in _SPECIAL_METHODS and member.__doc__)
    }


def _set_by_constructor(cls: type) -> list[str]:
    constructor = vars(cls).get("__init__")
    if not inspect.isfunction(constructor):
        return []
    return [step.argval for step in dis.get_instructions(inspect.unwrap(constructor)) if step.opname == "STORE_ATTR"]


def _is_method(member: object) -> bool:
    return inspect.isfunction(member) or isinstance(member, classmethod | staticmethod)


def _attribute_list(cls: type, attributes: dict[str, Any], docstring: Docstring, described: Collection[str]) -> str:
    explanations, hints = dict(docstring.attributes), typing.get_type_hints(cls)
    for name, member in attributes.items():
        if isinstance(member, property | functools.cached_property):
            getter: Any = member.fget if isinstance(member, property) else member.func
            explanations[name] = " ".join(docstring_of(getter, f"{cls.__name__}.{name}").paragraphs)
            hints[name] = inspect.signature(getter).return_annotation
    require_explained(cls.__name__, attributes, explanations, "Attributes")

    entries = []
    for name, explanation in explanations.items():
        hint = hints.get(name, Any)
        if typing.get_origin(hint) is typing.ClassVar:  # A subclass may set it.
            default = default_of(name, python_value(attributes[name]))
            details = [_shown_type(typing.get_args(hint)[0], described), default]
        else:
            details = [_shown_type(hint, described)]
        entries.append(entry(name, details, explanation))
    return bullets(entries)


def _signature_block(title: str, signature: Signature) -> str:
    """The call without its annotations, which the list of parameters has."""
    words: list[str] = []
    for parameter in signature.parameters.values():
        if parameter.kind is Parameter.KEYWORD_ONLY and not any(word.startswith("*") for word in words):
            words.append("*")
        default = "" if parameter.default is Parameter.empty else f"={python_value(parameter.default)}"
        words.append(_starred_name(parameter) + default)
    call = f"{title}({', '.join(words)})"
    return code_block("python", textwrap.wrap(call, _SIGNATURE_WIDTH, subsequent_indent="    ", break_on_hyphens=False))


def _parameter_list(title: str, signature: Signature, docstring: Docstring, described: Collection[str]) -> str:
    parameters = {_starred_name(parameter): parameter for parameter in signature.parameters.values()}
    require_explained(title, parameters, docstring.args, "Args")
    entries = []
    for name, parameter in parameters.items():
        details = [_shown_type(parameter.annotation, described)]
        if parameter.default is not Parameter.empty:
            details.append(default_of(name, python_value(parameter.default)))
        entries.append(entry(name, details, docstring.args[name]))
    return bullets(entries)


def _starred_name(parameter: Parameter) -> str:
    if parameter.kind is Parameter.VAR_KEYWORD:
        return f"**{parameter.name}"
    return f"*{parameter.name}" if parameter.kind is Parameter.VAR_POSITIONAL else parameter.name


def _returns(title: str, hint: Any, docstring: Docstring, described: Collection[str]) -> str:
    if not docstring.returns:
        raise DocumentationError(f"{title} does not say what it returns under `Returns:`")
    shown = _shown_type(hint, described)
    return paragraph("**Returns**" + (f" ({shown})" if shown else "") + f": {prose(docstring.returns)}")


def _shown_type(hint: Any, described: Collection[str]) -> str:
    """Empty for a type that tells the reader nothing."""
    is_generic = any(isinstance(each, typing.TypeVar) for each in types_in(hint))
    return "" if is_generic or hint in (Any, object, typing.Self) else python_type(hint, described)
