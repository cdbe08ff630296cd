"""The light install, threads, pickles and the HTTP example."""

import json
import os
import pickle
import re
import runpy
import shutil
import socket
import subprocess
import sys
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from importlib.metadata import packages_distributions, requires

import pytest
import uvicorn
from conftest import CHECKOUT
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from jbert_recipes import evaluate, load
from jbert_recipes.inference.predictor import Predictor
from jbert_recipes.text.handling import Handling

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))

# This runs commands in a Python from which all but the light install's packages are hidden.
LIGHT = """
import json, os, sys
from importlib.machinery import PathFinder

hidden, commands = map(json.loads, sys.argv[1:])

class Finder(PathFinder):
    @classmethod
    def find_spec(cls, name, *others):
        if name == "onnxruntime" and os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
            sys.exit("ONNX Runtime would start with its telemetry")
        return None if name in hidden else super().find_spec(name, *others)

sys.meta_path[sys.meta_path.index(PathFinder)] = Finder
from jbert_recipes.cli.main import main

for words in commands:
    main(words)
    print("\\0", flush=True)
"""


def light_packages():
    waiting, found = list(map(Requirement, PROJECT["dependency-groups"]["light"])), set()
    for wanted in waiting:
        if wanted.marker is None or wanted.marker.evaluate({"extra": ""}):
            found.add(canonicalize_name(wanted.name))
            waiting += map(Requirement, requires(wanted.name) or [])
    return found


def test_the_light_install_predicts_and_scores(exported, foreign, tagger, sample, jsonl):
    assert set(PROJECT["dependency-groups"]["light"]) < {
        *PROJECT["project"]["dependencies"],
    }
    packages = light_packages() | {"jbert-recipes"}
    hidden = [
        module
        for module, names in packages_distributions().items()
        if packages.isdisjoint(map(canonicalize_name, names))
    ]
    assert {"torch", "transformers", "datasets", "scipy", "pandas"} <= set(hidden)
    data = jsonl({key: row[key] for key in ("text", "entities")} for row in sample[:5])
    commands = [
        ["predict", exported, data],
        ["predict", foreign[1], data],
        ["evaluate", exported, data, "--json", "--errors", data.with_suffix(".html")],
        ["predict", tagger, data],
        ["ner", "--model", tagger, "--data", data, "--out", data.with_name("out")],
    ]
    done = subprocess.run(
        [sys.executable, "-c", LIGHT, json.dumps(hidden), json.dumps(commands, default=str)],
        env={name: value for name, value in os.environ.items() if not name.startswith("ORT_")},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    outputs = done.stdout.split("\0\n")
    for model, output in zip((exported, foreign[1]), outputs, strict=False):
        assert list(map(json.loads, output.splitlines())) == load(model)(data)
    scores = evaluate(exported, data)
    assert json.loads(outputs[2]) == {name: scores[name] for name in scores if name != "seqeval"}
    assert len(re.findall("error: .* the light install", done.stderr)) == 2


@pytest.mark.parametrize("name", ["exported", "tagger"])
def test_a_pickle_needs_no_folder_and_threads_share_it(name, request, texts, tmp_path):
    folder = shutil.copytree(request.getfixturevalue(name), tmp_path / "copy")
    predictor = load(folder)
    expected = list(map(predictor, texts[:12]))
    shutil.rmtree(folder, ignore_errors=True)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(pickle.loads(pickle.dumps(predictor)), texts[:12])) == expected


def test_threads_take_turns_at_an_analyser(exported, texts, jumanpp):
    loaded = load(exported)
    vocabulary = loaded.vocabulary.with_handling(Handling("nfkc", "jumanpp", None))
    first, second = (Predictor(loaded.task, vocabulary, loaded.run_model) for _ in range(2))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda n: (first, second)[n % 2](texts[n]), range(24)))
    assert found == list(map(first, texts[:24]))


def test_the_http_example_answers(exported, texts, monkeypatch):
    started = {}
    monkeypatch.setattr(uvicorn, "run", lambda app, **options: started.update(options, app=app))
    monkeypatch.setattr(sys, "argv", ["service.py", str(exported)])
    runpy.run_path(str(CHECKOUT / "examples/service.py"), run_name="__main__")
    assert started["host"] == "127.0.0.1"
    server = uvicorn.Server(uvicorn.Config(started["app"], log_config=None))

    def post(body, **headers):
        connection = HTTPConnection(*listening.getsockname(), timeout=60)
        headers["Content-Type"] = "application/json"
        connection.request("POST", "/predict", json.dumps(body), headers)
        with connection.getresponse() as response:
            return response.status, response.read()

    with socket.create_server(("127.0.0.1", 0)) as listening:
        (thread := threading.Thread(target=server.run, args=[[listening]])).start()
        try:
            status, answer = post({"texts": texts[:3]})
            assert (status, json.loads(answer)) == (200, load(exported)(texts[:3]))
            assert post({"texts": []}) == (200, b"[]")
            assert post({"text": "一"})[0] == post({"texts": ["\ud800"]})[0] == 422
            assert post({}, **{"Content-Length": "1000001"})[0] == 413
        finally:
            server.should_exit = True
            thread.join()
