"""How a function declares a command, and reading that declaration back."""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from types import NoneType
from typing import Annotated, Any, TypeAliasType, get_args, get_origin, get_type_hints

from jbert_recipes.errors import JbertError
from jbert_recipes.host import short_openmp_spin


@dataclass(frozen=True)
class Argument:
    """Marks an argument's type, in `Annotated`, with what its Python type does not tell.

    An argument of a plain type, such as `bool` or `int`, needs no mark.

    Attributes:
        metavar: What help calls the value, such as DIR.
        description: Used wherever a command's docstring does not describe the argument.
        parsed_as: The type that Typer reads. A list may be repeated. None is for Python only.
        flag: The option's name, if that is not the argument's.
        minimum: The lowest number that the command line takes.
        parse_pair: Turns each value into a key and its value. The function gets a dict of them.
    """

    metavar: str | None = None
    description: str | None = None
    parsed_as: Any = str
    flag: str | None = None
    minimum: int | None = None
    parse_pair: Callable[[str], tuple[str, Any]] | None = None


def command[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Declare `function` as a command, and add the shared descriptions to its `Args:` section.

    The command line's help is made from its docstring, without any sentence from "In Python," on.
    Its annotations are evaluated now, so a type that is slow to import needs a `type` alias.
    """
    before, described, after = split_docstring(function)
    lines = []
    for name, argument in arguments_of(function).items():
        text = f"{name}: {described.get(name) or argument.description}"
        lines += textwrap.wrap(text, 96, initial_indent=" " * 4, subsequent_indent=" " * 8)
    function.__doc__ = "\n".join([before, "", "Args:", *lines, "", after]).strip()
    return _explaining_the_light_install()(short_openmp_spin()(function))


@contextmanager
def _explaining_the_light_install() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if find_spec("torch"):
            raise
        raise JbertError(
            f"this needs {error.name}, which is not in the light install; that only predicts and "
            "scores with exported models (see docs/install.md)"
        ) from error


def arguments_of(function: Callable[..., Any]) -> dict[str, Argument]:
    """Return the mark of each argument of `function`, in order."""
    hints = get_type_hints(function, include_extras=True)
    return {name: _mark_of(hint) for name, hint in hints.items() if name != "return"}


def split_docstring(function: Callable[..., Any]) -> tuple[str, dict[str, str], str]:
    """Return the text before the `Args:` of `function`, each description in it, and the rest."""
    before, _, rest = (inspect.getdoc(function) or "").partition("\n\nArgs:\n")
    section, _, after = rest.partition("\n\n")
    items = re.findall(r"^ {4}(\w+): (.*(?:\n {8}.*)*)", section, re.MULTILINE)
    return before, {name: " ".join(text.split()) for name, text in items}, after


def _mark_of(hint: Any) -> Argument:
    if NoneType in get_args(hint):
        [hint] = set(get_args(hint)) - {NoneType}
    if isinstance(hint, TypeAliasType):
        hint = hint.__value__
    if get_origin(hint) is Annotated:
        return next(mark for mark in hint.__metadata__ if isinstance(mark, Argument))
    return Argument("N" if hint in (int, float) else None, parsed_as=hint)
