"""Several processes and machines, all on this one, over gloo."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pyarrow as pa
import pytest
import torch
from conftest import CHECKOUT
from test_pretrain import launch, weights
from test_resuming import arguments, assert_same_run, saved_steps

from jbert_recipes import pretrain
from jbert_recipes.storage.shards import Shards, write_shards

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses gloo on Linux's loopback")

SCRIPT = CHECKOUT / "recipes/pretrain.py"


@pytest.fixture
def port(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def first_moments(out):
    """After one step, Adam's and LAMB's first moment is a tenth of the gradient."""
    state = torch.load(out / "checkpoints/step-00000001/training.pt")["optimizer"]["state"]
    return [10 * each["mean"] for each in state.values()]


def test_two_processes_and_accumulation_give_one_processs_gradient(tmp_path, port):
    settings = {"precision": "fp32", "phases.0.batch_size": 9, "phases.1.batch_size": 5}
    settings |= {"phases.0.share": 0.5, "phases.1.share": 0.5, "text.analyser": "mecab"}
    settings |= {"model.dropout": 0, "model.attention_dropout": 0, "test_tokens": 3000}
    settings |= {"checkpoint.steps": 1, "checkpoint.keep": "all"}
    run = {"corpus": "sample", "size": "tiny", "steps": 6}
    one = pretrain("jlbert-sc", out=tmp_path / "one", settings=settings, **run)
    settings["micro_batch_tokens"] = 256
    pretrain("jlbert-sc", out=tmp_path / "accumulated", settings=settings, **run)
    done = launch(
        *("--multi_gpu", "--num_processes", 2, "--main_process_port", port, SCRIPT, "jlbert-sc"),
        *("--out", "two", *(f"--{key}={value}" for key, value in run.items())),
        *(f"--set={key}={value}" for key, value in settings.items()),
        cwd=tmp_path,
    )
    assert done.stdout.count("Held-out scores") == 1
    two = json.loads((tmp_path / "two/metrics.json").read_text())
    assert two["training"]["processes"] == 2
    assert two["training"]["tokens"] == one["training"]["tokens"]
    assert two["test"] == pytest.approx(one["test"], abs=1e-3)
    for out in (tmp_path / "accumulated", tmp_path / "two"):
        expected = first_moments(tmp_path / "one")
        torch.testing.assert_close(first_moments(out), expected, atol=1e-7, rtol=1e-4)
        torch.testing.assert_close(weights(out), weights(tmp_path / "one"), atol=3e-4, rtol=0)


@pytest.mark.slow
def test_the_slurm_example_runs_on_two_machines_stops_and_resumes(tmp_path, port, monkeypatch):
    """`srun` and `scontrol` are stand-ins, and both machines are this one."""
    stand_ins = {
        "scontrol": "echo 127.0.0.1; echo 127.0.0.1",
        "srun": """shift
            SLURM_NODEID=0 "$@" &
            SLURM_NODEID=1 "$@" & echo $! > "$SECOND_MACHINE"
            wait -n && wait -n; status=$?; kill $(jobs -p) 2>/dev/null; wait; exit $status""",
    }
    for name, body in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{body}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{Path(sys.executable).parent}", prepend=":")
    job = {"SLURM_NNODES": 2, "SLURM_GPUS_ON_NODE": 1, "SLURM_JOB_NODELIST": "both"}
    job |= {"MASTER_PORT": port, "SECOND_MACHINE": tmp_path / "pid"}
    for name, value in job.items():
        monkeypatch.setenv(name, str(value))

    def submit(out):
        own = arguments(out, steps=60, checkpoint__steps=7, keep_best=False)[1:]
        command = ["bash", "examples/pretrain.slurm", *own]
        return subprocess.Popen(command, cwd=CHECKOUT, stderr=subprocess.PIPE, text=True)

    def finish(child):
        return child.communicate(timeout=200)[1], child.returncode

    errors, status = finish(submit(tmp_path / "whole"))
    assert status == 0, errors
    child = submit(out := tmp_path / "stopped")
    while child.poll() is None and not saved_steps(out):
        time.sleep(0.01)
    os.kill(int((tmp_path / "pid").read_text()), signal.SIGTERM)  # only one machine hears it
    assert "the same command resumes from it" in finish(child)[0]
    assert "Resuming from step" in finish(submit(out))[0]
    assert_same_run(out, tmp_path / "whole")
    assert json.loads((out / "metrics.json").read_text())["training"]["processes"] == 2


def numbered_shards(folder, count):
    folder.mkdir()
    write_shards(folder, "test", lambda n: pa.table({"n": [n]}), range(count), count, 1)
    return Shards(folder)


def test_each_shard_is_worked_on_once_by_whoever_takes_it(tmp_path):
    shards, taken, both = numbered_shards(tmp_path / tmp_path.name, 12), [], Barrier(2)

    def machine(name):
        def work(table):
            taken.append((name, table["n"][0].as_py()))
            if sum(taker == name for taker, _ in taken) == 1:
                both.wait(60)  # which fails unless the other can start while this one is busy
            return table

        return shards.map("test", None, work, 1).columns("n")["n"].to_pylist()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(machine, "ab")) == [list(range(12))] * 2
    assert sorted(number for _, number in taken) == list(range(12))


def test_a_map_that_died_carries_on_from_its_last_shard(tmp_path):
    shards, seen = numbered_shards(tmp_path / tmp_path.name, 5), []

    def work(table):
        seen.append(table["n"][0].as_py())
        if len(seen) == 4:
            raise MemoryError
        return table

    with pytest.raises(MemoryError):
        shards.map("test", None, work, 1)
    assert shards.map("test", None, work, 1).columns("n")["n"].to_pylist() == [0, 1, 2, 3, 4]
    assert seen == [0, 1, 2, 3, 3, 4]
