"""The demo, and publishing its model to the tests' loopback stand-in for the Hub."""

import shutil
from collections.abc import Iterator
from importlib import import_module

from benchmarks.inputs import Bench
from benchmarks.stock import hub as plain
from benchmarks.tables import Row, figure, versus
from benchmarks.timing import COMMAND, PYTHON


def publishing(bench: Bench) -> Iterator[Row]:
    demo = bench.run("-m", "jbert_recipes", "demo", "--out", out := bench.fresh())
    folder, stand_in = out / "pretrained", import_module("tests.hub_stand_in")
    copy, server = shutil.copytree(folder, out / "copy"), stand_in.Hub()
    bench.environment = {"HF_ENDPOINT": server.url, "HF_TOKEN": stand_in.TOKEN}
    bench.environment |= {"HF_HUB_DISABLE_TELEMETRY": "1", "no_proxy": "127.0.0.1"}
    try:
        card = bench.call(plain.card, folder=copy)
        push = bench.call(plain.push, folder=copy, repo_id="me/stock")
        for via in (COMMAND, PYTHON):
            ours = bench.ours("card", via, folder=folder)
            yield {"Work": "`card`", "Through": via, **versus(card, ours)}
            ours = bench.ours("push", via, folder=folder, repo_id=f"me/{via}")
            yield {"Work": "`push`", "Through": via, **versus(push, ours)}
    finally:
        bench.environment = {}
        server.stop()
    yield {"Work": "`demo`", "Through": COMMAND, "Ours": f"{figure(demo.seconds)} s"}
