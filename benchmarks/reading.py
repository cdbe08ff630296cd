"""How fast `jbert dataset` reads each kind of file."""

import bz2
import csv
import html
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import docx
import openpyxl
import pandas as pd

import jbert_recipes
from benchmarks.inputs import Bench
from benchmarks.tables import Row, figure

Texts = list[str]

_PDF_COPIES, _DUMP_COPIES = 100, 10


def file_per_text(suffix: str, form: Callable[[str], str] = str) -> Callable[[Texts, Path], None]:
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


def word(texts: Texts, folder: Path) -> None:
    """A file for each text, with a paragraph for each line."""
    body = (document := docx.Document()).element.body
    for number, text in enumerate(texts):
        body.clear_content()
        for line in openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.sub("", text).split("\n"):
            body.add_p().add_r().add_t(line)
        document.save(str(folder / f"{number}.docx"))


def frame(texts: Texts) -> pd.DataFrame:
    return pd.DataFrame({"text": texts})


WRITERS: dict[str, Callable[[Texts, Path], object]] = {
    "Text files": file_per_text(".txt"),
    "Markdown": file_per_text(".md"),
    "HTML": file_per_text(".html", lambda t: "<p>" + html.escape(t).replace("\n", "<p>")),
    "Word": word,
    "JSON": lambda t, f: frame(t).to_json(f / "a.json", orient="records", force_ascii=False),
    "JSON Lines": lambda t, f: frame(t).to_json(
        f / "a.jsonl", orient="records", lines=True, force_ascii=False
    ),
    "CSV in cp932": cp932_csv,
    "Excel": excel,
    "Parquet": lambda t, f: frame(t).to_parquet(f / "a.parquet"),
}


def formats(bench: Bench) -> Iterator[Row]:
    def speed(folder: Path, texts: Texts) -> str:
        seconds = bench.ours("dataset", name=folder, out=bench.fresh()).seconds
        return figure(sum(len(text.encode()) for text in texts) / 1e6 / seconds)

    row = {"Format": "MB a second"}
    for name, write in WRITERS.items():
        texts = bench.judgments[::5] if write is word else bench.judgments  # it writes slowly
        write(texts, folder := bench.fresh())
        row[name] = speed(folder, texts)
    pdfs, folder = bench.file("formats/pdf"), bench.fresh()
    for number in range(_PDF_COPIES):
        (folder / str(number)).mkdir()
        for path in pdfs.iterdir():
            shutil.copyfile(path, folder / str(number) / path.name)
    yield row | {"PDF": speed(folder, _PDF_COPIES * list(jbert_recipes.load_corpus(pdfs)["text"]))}


def dump(bench: Bench) -> Iterator[Row]:
    """The fragment's pages, repeated. Its fraction of marked articles is above Wikipedia's."""
    fragment, path = bench.file("jawiki_dump_cut_short.xml.bz2"), bench.fresh() / "dump.xml.bz2"
    head, start, rest = bz2.decompress(fragment.read_bytes()).partition(b"<page>")
    pages = (start + rest).rpartition(b"</page>")[0] + b"</page>\n"
    path.write_bytes(
        bz2.compress(head) + bz2.compress(pages) * _DUMP_COPIES + bz2.compress(b"</mediawiki>")
    )

    def row(name: str, seconds: float) -> Row:
        speed = _DUMP_COPIES * len(pages) / 1e6 / seconds
        whole = f"{figure(15_000 / speed / 60)} minutes"
        return {"Work": name, "MB of XML a second": figure(speed), "15 GB at that rate": whole}

    began = time.perf_counter()
    with bz2.open(path) as stream:
        while stream.read(2**21):
            pass
    yield row("Decompressing alone", time.perf_counter() - began)
    for script in ("wikitext_ja", "wikipedia_ja"):
        yield row(f"`{script}`", bench.ours("dataset", name=script, source=path).seconds)
