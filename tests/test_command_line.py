"""The command line, as it is made from the Python functions."""

import inspect
import re
from importlib.metadata import version

import pytest
from conftest import CHECKOUT

import jbert_recipes as jbert
from jbert_recipes.cli.main import main
from jbert_recipes.cli.parser import COMMANDS, parse

FUNCTIONS = [getattr(jbert, name) for name in jbert.__all__ if name.islower()]


def changed_arguments(line):
    """The command's name, and the arguments that differ from its Python defaults."""
    function, arguments = parse(line.split())
    defaults = {name: p.default for name, p in inspect.signature(function).parameters.items()}
    return function.__name__, {
        name: value for name, value in arguments.items() if value != defaults.get(name, False)
    }


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("demo", {}),
        ("demo --out d", {"out": "d"}),
        ("audit c --json --skip-bad", {"corpus": "c", "json": True, "skip_bad": True}),
        ("audit \udc83c", {"corpus": "\udc83c"}),  # a file name that is not UTF-8
        (
            "pretrain --set a.b=[1,2] plain --corpus a --corpus=b --out o --set c=x=y --epochs .5",
            {"recipe": "plain", "corpus": ["a", "b"], "out": "o", "epochs": 0.5}
            | {"settings": {"a.b": [1, 2], "c": "x=y"}},
        ),
        (
            "ner --model m --data d --out o --attribute a --offsets utf16 --seed 0",
            {"model": "m", "data": "d", "out": "o", "attributes": ["a"], "offsets": "utf16"}
            | {"seed": 0},
        ),
        (
            "predict m a --no-text - --text -1度 b -- --c",
            {"model": "m", "files": ["a", "-", "b", "--c"], "texts": ["-1度"], "with_text": False},
        ),
        (
            "study --out o --input a=b=c --text-column t",
            {"out": "o", "inputs": {"a": "b=c"}, "text_column": "t"},
        ),
        ("push d a/b --allow x", {"folder": "d", "repo_id": "a/b", "allow": ["x"]}),
    ],
)
def test_options_become_python_arguments(line, expected):
    assert changed_arguments(line) == (line.split()[0], expected)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("pretain", "Did you mean 'pretrain'?"),
        ("ner --modle m", "there is no option --modle: did you mean --model?"),
        ("ner --model m --data d", "Missing option '--out' (see `jbert ner --help`)"),
        ("ner --model m --data a --data b --out o", "--data is given twice"),
        ("ner --model m --data d --out o --callbacks c", "there is no option --callbacks"),
        ("pretrain --out o", "--corpus"),
        ("pretrain --corpus c --out", "'--out' requires an argument"),
        ("pretrain --corpus c --out --skip-bad", "--out needs a value"),
        ("pretrain --corpus c --out o --steps 0", "'--steps'"),
        ("pretrain --corpus c --out o --size huge", "'tiny', 'mini', 'small', 'base'"),
        ("pretrain --corpus c --out o --steps 1 --minutes 1", "only one of minutes and steps"),
        ("study --out o --steps 1 --minutes 1", "only one of minutes and steps"),
        ("study --out o --input a", "expected NAME=PATH"),
        ("audit a b", "extra argument"),
    ],
)
def test_a_wrong_command_line_gives_one_line_and_status_2(line, message, capsys):
    assert main(line.split()) == 2
    captured = capsys.readouterr()
    [error] = captured.err.splitlines()
    assert error.startswith("jbert: error: ") and message in error and not captured.out


def test_the_version_and_the_list_of_commands(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"{version('jbert-recipes')}\n"
    assert main([]) == 0
    listed = re.findall(r"^  (\w+) ", capsys.readouterr().out.partition("Commands:")[2], re.M)
    assert set(listed) == {function.__name__ for function in FUNCTIONS} - {"load", "load_corpus"}


@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_argument_is_described_for_python(function):
    described = re.findall(r"^    (\w+): (?!None$)", function.__doc__, re.M)
    assert described == list(inspect.signature(function).parameters)


def test_help_has_the_words_of_the_docstring(capsys):
    assert main(["ner", "--help"]) == 0
    for text in (capsys.readouterr().out, jbert.ner.__doc__):
        assert "The encoding of text files, such as cp932." in " ".join(text.split())
        assert "ner, ner-paper, or a YAML file." in text


@pytest.mark.parametrize("function", COMMANDS)
def test_the_manual_names_only_options_that_exist(function, capsys):
    page = (CHECKOUT / "docs/commands.md").read_text("utf-8")
    [synopsis] = re.findall(rf"^jbert {function.__name__} .*(?:\n +.*)*", page, re.M)
    main([function.__name__, "--help"])
    options = re.findall(r"^  (--[a-z-]+)", capsys.readouterr().out, re.M)
    assert set(re.findall(r"--[a-z-]+", synopsis)) <= set(options)


def test_help_names_every_bundled_script_and_study():
    for function, pattern in (
        (jbert.dataset, "dataset_scripts/[!_]*.py"),
        (jbert.study, "recipes/studies/*.yaml"),
    ):
        names = {path.stem for path in CHECKOUT.glob(pattern)}
        assert names and names <= set(re.findall(r"[\w-]+", function.__doc__))
