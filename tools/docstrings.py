"""Reads signatures and docstrings, those of attributes included, through the names that scripts use."""

import ast
import dataclasses
import inspect
import textwrap
from functools import cache, cached_property
from itertools import pairwise
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np


class Entry(NamedTuple):
    """How a name is written in a script, and what it does."""

    usage: str
    description: str
    is_read_only: bool = False


def resolve(path: str) -> Any:
    """The object at `path`; for a property, or with a trailing `()`, the class that it returns."""
    found = _named(path)
    if isinstance(found, property):
        found = found.fget
    elif not path.endswith("()"):
        return found
    returned = inspect.signature(found).return_annotation
    return found.__globals__[returned] if isinstance(returned, str) else returned


def _named(path: str) -> Any:
    """`ps` stands for `pliant.solvers`."""
    return resolve_name("pliant.solvers" + path[2:].rstrip("()") if path.startswith("ps.") else path.rstrip("()"))


def describe(path: str) -> Entry:
    """A function or a class."""
    found = resolve(path)
    is_called = found is _named(path) and not (inspect.isclass(found) and issubclass(found, BaseException))
    return Entry(path + _arguments(found) if is_called else "", _docstring(found))


def describe_member(owner: type, name: str) -> Entry:
    """A method or attribute. An override with no docstring has that of what it overrides."""
    if not has_member(owner, name):
        raise LookupError(f"{owner.__name__} has no member {name!r}. Correct tools/public_names.py.")
    description = next(filter(None, (_own_docstring(base, name) for base in owner.__mro__)), "")
    member = inspect.getattr_static(owner, name, None)
    if isinstance(member, classmethod | staticmethod):
        return Entry(f"{owner.__name__}.{name}{_arguments(getattr(owner, name))}", description)
    if inspect.isfunction(member):
        return Entry(name + _arguments(member), description)
    return Entry(name, description, isinstance(member, property) and member.fset is None)


def has_member(owner: type, name: str) -> bool:
    return any(name in vars(base) or name in inspect.get_annotations(base) for base in owner.__mro__)


def _own_docstring(owner: type, name: str) -> str:
    if literal := _attribute_docstrings(owner).get(name):
        return literal
    member = vars(owner).get(name)
    is_documentable = inspect.isfunction(member) or isinstance(
        member, property | cached_property | classmethod | staticmethod
    )
    return _docstring(member) if is_documentable else ""


def _docstring(thing: Any) -> str:
    text = inspect.cleandoc(thing.__doc__ or "")
    is_generated = dataclasses.is_dataclass(thing) and text.startswith(f"{getattr(thing, '__name__', '')}(")
    return "" if is_generated else text


@cache
def _attribute_docstrings(owner: type) -> dict[str, str]:
    """The string literals that stand right below an assignment or annotation in the class's body."""
    if not owner.__module__.startswith("pliant."):
        return {}
    definition = ast.parse(textwrap.dedent(inspect.getsource(owner))).body[0]
    assert isinstance(definition, ast.ClassDef)
    found = {}
    for statement, below in pairwise(definition.body):
        match statement, below:
            case (
                ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)),
                ast.Expr(value=ast.Constant(value=str(text))),
            ):
                found[name] = inspect.cleandoc(text)
    return found


class _Source(str):
    """A default that a signature shows without quotes."""

    __repr__ = str.__str__


def _arguments(function: Any) -> str:
    """The signature with its defaults, and without annotations or `self`."""
    fields = dataclasses.fields(function) if dataclasses.is_dataclass(function) else ()
    made = {field.name: field.default_factory() for field in fields if callable(field.default_factory)}
    parameters = []
    for name, parameter in inspect.signature(function).parameters.items():
        default = made.get(name, parameter.default)
        shown = default if default is parameter.empty else _Source(as_source(default))
        if name != "self":
            parameters.append(parameter.replace(annotation=parameter.empty, default=shown))
    return str(inspect.Signature(parameters))


def as_source(value: Any) -> str:
    """A default as a script would write it."""
    if isinstance(value, str):
        return f'"{value}"'
    if isinstance(value, np.ndarray):
        is_identity = np.array_equal(value, np.eye(len(value)))
        return f"np.eye({len(value)})" if is_identity else as_source(tuple(value.tolist()))
    if isinstance(value, tuple) and len(value) > 1:
        return f"({', '.join(map(as_source, value))})"
    return f"{value:g}" if isinstance(value, float) else repr(value)
