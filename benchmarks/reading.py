"""How fast each kind of file is read, and how reading scales. docs/performance.md has the figures.

    python benchmarks/reading.py CORPUS [--pdfs FOLDER] [--dump FILE] [--only readers scale dump]

CORPUS is saved again in each format. Run it on Linux, on an otherwise idle machine.
"""

import argparse
import bz2
import csv
import html
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import openpyxl
import pandas as pd
import psutil

import jbert_recipes

Texts = list[str]


def run(scratch: Path, *arguments: object) -> tuple[float, float]:
    """A whole command's seconds on a cold cache, and its processes' peak memory in MB."""
    with tempfile.TemporaryDirectory(dir=scratch) as home:
        start, peak = time.perf_counter(), 0
        child = psutil.Popen(
            [sys.executable, "-m", "jbert_recipes", *map(str, arguments)],
            cwd=home,
            env=os.environ | {"HF_HOME": home},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        while child.poll() is None:
            try:
                peak = max(peak, sum(p.memory_info().rss for p in (child, *child.children(True))))
            except psutil.Error:
                continue
            time.sleep(0.05)
        if child.returncode:
            raise SystemExit(f"failed: jbert {' '.join(map(str, arguments))}")
        return time.perf_counter() - start, peak / 1e6


def each_file(suffix: str, form: Callable[[str], str] = str) -> Callable[[Texts, Path], None]:
    def write(texts: Iterable[str], folder: Path) -> None:
        for number, text in enumerate(texts):
            (folder / f"{number}{suffix}").write_text(form(text), "utf-8")

    return write


def cp932_csv(texts: Texts, folder: Path) -> None:
    with (folder / "a.csv").open("w", encoding="cp932", errors="replace", newline="") as file:
        csv.writer(file).writerows([["id", "text"], *enumerate(texts)])


def excel(texts: Texts, folder: Path) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for text in ["text", *texts]:
        printable = openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.sub("", text)
        for start in range(0, len(printable), 30_000):  # a cell's limit
            sheet.append([printable[start : start + 30_000]])
    book.save(folder / "a.xlsx")


def frame(texts: Texts) -> pd.DataFrame:
    return pd.DataFrame({"text": texts})


WRITERS: dict[str, Callable[[Texts, Path], object]] = {
    "text": each_file(".txt"),
    "Markdown": each_file(".md"),
    "HTML": each_file(".html", lambda t: "<p>" + html.escape(t).replace("\n", "<p>")),
    "JSON": lambda t, f: frame(t).to_json(f / "a.json", orient="records", force_ascii=False),
    "JSON Lines": lambda t, f: frame(t).to_json(
        f / "a.jsonl", orient="records", lines=True, force_ascii=False
    ),
    "CSV in cp932": cp932_csv,
    "Excel": excel,
    "Parquet": lambda t, f: frame(t).to_parquet(f / "a.parquet"),
}


def report(name: str, **figures: float) -> None:
    print(json.dumps({"of": name} | {k: round(v, 2) for k, v in figures.items()}), flush=True)


def readers(texts: Texts, pdfs: Path | None, scratch: Path) -> None:
    """MB of text, as UTF-8, for each second of `jbert dataset`."""
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    for name, write in WRITERS.items():
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            write(texts, Path(folder))
            seconds, _ = run(scratch, "dataset", folder, "--out", "out")
            report(name, mb_a_second=megabytes / seconds)
    if pdfs:
        copies = 300
        for number in range(copies):
            shutil.copytree(pdfs, scratch / "pdfs" / str(number), copy_function=shutil.copyfile)
        own = sum(len(text.encode()) for text in jbert_recipes.load_corpus(pdfs)["text"])
        seconds, _ = run(scratch, "dataset", scratch / "pdfs", "--out", "out")
        report("PDF", mb_a_second=copies * own / 1e6 / seconds)


def scale(texts: Texts, scratch: Path) -> None:
    for name in ("text", "JSON Lines"):
        measured = []
        for times in (1, 10):
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                WRITERS[name](
                    [f"{n}\n{text}" for n in range(times) for text in texts], Path(folder)
                )
                measured.append(
                    [run(scratch, "dataset", folder, "--out", "out"), run(scratch, "audit", folder)]
                )
        for command, (seconds, peak), larger in zip(("dataset", "audit"), *measured, strict=True):
            ratios = {"time_ratio": larger[0] / seconds, "memory_ratio": larger[1] / peak}
            report(f"{command} on {name}", seconds=seconds, peak_mb=peak, **ratios)


def dump(fragment: Path, scratch: Path, copies: int = 30) -> None:
    """The fragment's pages, repeated. Its share of marked articles is above Wikipedia's."""
    head, start, rest = bz2.decompress(fragment.read_bytes()).partition(b"<page>")
    pages = (start + rest).rpartition(b"</page>")[0] + b"</page>\n"
    path = scratch / "dump.xml.bz2"
    path.write_bytes(
        bz2.compress(head) + bz2.compress(pages) * copies + bz2.compress(b"</mediawiki>")
    )
    megabytes, began = copies * len(pages) / 1e6, time.perf_counter()
    with bz2.open(path) as stream:
        while stream.read(2**21):
            pass
    report("decompressing", mb_a_second=megabytes / (time.perf_counter() - began))
    for script in ("wikitext_ja", "wikipedia_ja"):
        seconds, peak = run(scratch, "dataset", script, "--source", path)
        report(script, mb_a_second=megabytes / seconds, peak_mb=peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--pdfs", type=Path)
    parser.add_argument("--dump", type=Path, help="the start of a dump, as .xml.bz2")
    parser.add_argument("--only", nargs="+", default=["readers", "scale", "dump"])
    options = parser.parse_args()
    texts = list(jbert_recipes.load_corpus(options.corpus)["text"])
    with tempfile.TemporaryDirectory() as scratch:
        if "readers" in options.only:
            readers(texts, options.pdfs, Path(scratch))
        if "scale" in options.only:
            scale(texts, Path(scratch))
        if "dump" in options.only and options.dump:
            dump(options.dump, Path(scratch))


if __name__ == "__main__":
    main()
