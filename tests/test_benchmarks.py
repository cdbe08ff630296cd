"""The benchmarks' machinery. Nothing here depends on how long anything takes."""

import json
import lzma
import subprocess
import sys

import pytest
from conftest import CHECKOUT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks are for Linux")


def test_a_part_rewrites_its_own_table_and_one_that_fails_leaves_its_alone(
    tmp_path, pretrained, sample
):
    (tmp_path / "vocabularies").mkdir()
    (tmp_path / "vocabularies/tohoku_v3").symlink_to(pretrained)
    rows = "".join(json.dumps({"text": row["text"]}) + "\n" for row in sample[:200])
    (tmp_path / "wikipedia_kyoto.jsonl.xz").write_bytes(lzma.compress(rows.encode()))
    others = "Between.\n<!-- bench: dump -->\nkept\n<!-- end -->\n"
    (page := tmp_path / "page.md").write_text(
        f"<!-- bench: batches -->\nold\n<!-- end -->\n{others}"
    )
    command = [
        sys.executable,
        "-m",
        "benchmarks",
        tmp_path,
        "--page",
        page,
        "--only",
        "dump",
        "batches",
    ]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 1
    assert "jawiki_dump_cut_short.xml.bz2 is missing" in done.stderr
    table, rest = page.read_text().split("<!-- end -->\n", 1)
    assert rest == others
    assert [line.split(" | ")[0] for line in table.splitlines()[3:]] == ["| At 128", "| At 512"]


def test_the_manual_has_a_place_for_every_usual_part():
    listing = "from benchmarks.__main__ import USUAL; print(*(part.__name__ for part in USUAL))"
    names = subprocess.check_output(
        [sys.executable, "-c", listing], cwd=CHECKOUT, text=True
    ).split()
    page = (CHECKOUT / "docs/performance.md").read_text("utf-8")
    assert [page.count(f"<!-- bench: {name} -->") for name in names] == [1] * len(names) != []
