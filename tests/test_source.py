"""Rules that hold for all of the package's source."""

import ast
import re
from graphlib import TopologicalSorter

from conftest import CHECKOUT

PACKAGE = CHECKOUT / "jbert_recipes"
MODULES = {
    ".".join(path.relative_to(CHECKOUT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_bytes()
    )
    for path in PACKAGE.rglob("*.py")
}
# An override has its parent's docstring. test_command_line.py checks those of commands.
EXEMPT = {"override", "overload", "command"}


def public_definitions(body):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.name.startswith("_"):
            if not EXEMPT & set(map(ast.unparse, node.decorator_list)):
                yield node
            if isinstance(node, ast.ClassDef):
                yield from public_definitions(node.body)


def test_each_public_function_says_what_it_does_and_takes():
    lacking = []
    for module, tree in MODULES.items():
        for node in public_definitions(tree.body):
            docstring = ast.get_docstring(node) or ""
            arguments = ast.walk(node.args) if isinstance(node, ast.FunctionDef) else ()
            names = {arg.arg for arg in arguments if isinstance(arg, ast.arg)} - {
                "self",
                "cls",
                "_",
            }
            unnamed = [name for name in names if not re.search(rf"\b{name}\b", docstring)]
            if unnamed or not docstring:
                lacking.append((module, node.name, unnamed))
    assert not lacking


def test_no_imports_form_a_circle_even_for_types_or_by_a_string():
    def imported(tree):
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value

    inner = MODULES.keys() - {"jbert_recipes"}
    graph = {module: inner.intersection(imported(MODULES[module])) for module in inner}
    assert "jbert_recipes.errors" in graph["jbert_recipes.tasks.registry"]
    TopologicalSorter(graph).prepare()
