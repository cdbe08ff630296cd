"""`jbert dataset`: folders, scripts and downloads."""

import contextlib
import shutil
import tarfile
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import datasets
import pyarrow.parquet as pq
import pytest
import yaml
from huggingface_hub import DatasetCard
from saving_documents import DOCUMENTS, write
from test_cli import error_of, snapshot

from jbert_recipes import JbertError, dataset, load_corpus, pretrain, tokenize
from jbert_recipes.cli.main import main
from jbert_recipes.corpus.sources.scripts import Script, script_paths

FILES = {f"{name}.txt": text for name, text in DOCUMENTS.items()}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stock_rows(folder, **options):
    return list(datasets.load_dataset(folder, split="train", cache_dir="cache", **options))


def test_stock_load_dataset_never_gives_an_earlier_build():
    for text in ("一度目。", "二度目。", "一度目。"):
        write(Path("texts"), {"a.txt": text})
        dataset("texts", out="mine")
        assert (
            stock_rows("mine") == stock_rows("mine", streaming=True) == [{"id": "a", "text": text}]
        )
        assert len(list(Path("mine").rglob("*.*"))) == 2
    before = snapshot(Path("mine"))
    dataset("texts", out="mine")
    assert snapshot(Path("mine")) == before


def test_a_dataset_folder_is_the_corpus_that_it_came_from(sample):
    assert dataset("sample")["documents"] == len(sample)
    columns = ["id", "text", "label", "entities"]
    expected = [{name: row[name] for name in columns} for row in sample]
    assert (
        stock_rows("sample")
        == load_corpus("./sample").select_columns(columns).to_list()
        == expected
    )
    assert DatasetCard.load("sample/README.md").data.license == "apache-2.0"
    assert pretrain(corpus="./sample", out="model", steps=1)["synthetic"]


@pytest.mark.parametrize("moment", ["reading", "writing", "switching"])
def test_a_build_that_fails_or_is_stopped_leaves_the_earlier_one(moment, monkeypatch):
    dataset(write(Path("texts"), FILES), out="mine")
    before, replace = stock_rows("mine"), Path.replace

    def stop(*_):
        raise KeyboardInterrupt

    write(Path("texts"), {"new.txt": "新。"} | ({"bad.json": "{"} if moment == "reading" else {}))
    with monkeypatch.context() as patch, pytest.raises((JbertError, KeyboardInterrupt)):
        if moment == "writing":
            patch.setattr("pyarrow.parquet.ParquetWriter.write_table", stop)
        patch.setattr(
            Path, "replace", lambda a, b: stop() if b.name == "README.md" else replace(a, b)
        )
        dataset("texts", out="mine")
    assert stock_rows("mine", streaming=True) == before
    assert len(load_corpus("mine")) == 3
    assert dataset("texts", out="mine", skip_bad=True)["documents"] == len(stock_rows("mine")) == 4
    assert len([path for path in Path("mine").rglob("*") if path.is_file()]) == 2


def test_nothing_else_is_ever_replaced(pretrained, capsys):
    write(Path(), {"a/1.txt": "甲。", "b/1.txt": "乙。", "sample/notes.txt": "控え"})
    dataset("a", out="first")
    tokenize("a", model=pretrained, out="ids")
    before = snapshot(Path())
    for arguments in ("sample", "b --out first", "sample --out first", "a --out ids", "a --out b"):
        assert "already holds something else" in error_of(capsys, "dataset", *arguments.split())
    assert "would be read with it" in error_of(capsys, "dataset", "a", "--out", "a/inside")
    assert snapshot(Path()) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("wikitext-ja", "did you mean wikitext_ja?"),
        ("wikitext_ja --source . --config feature --out ../x", "did you mean featured?"),
        ("recipes", "may not be redistributed. You can get it from https://www.nii.ac.jp"),
        ("shogi_commentary", "give your copy with --source PATH"),
        ("judgments", "https://www.courts.go.jp/"),
        ("livedoor --source nowhere", "no such file or folder: nowhere"),
        ("sample --source . --out ../x", "takes no path"),
        (".", "say where to write the dataset with --out"),
    ],
)
def test_mistakes_give_one_line(arguments, message, capsys):
    assert message in error_of(capsys, "dataset", *arguments.split())
    assert not list(Path().iterdir())


def test_a_matched_sample_is_seeded_and_as_large_as_the_other_corpus(sample):
    write(Path(), {"other.txt": "あ" * 20_000})
    drawn = []
    for seed in (0, 1, 0):
        counts = dataset("sample", match="other.txt", seed=seed)
        drawn.append([row["id"] for row in stock_rows("sample")])
        assert 19_900 < counts["characters"] <= 20_000
    assert drawn[0] == drawn[2] == sorted(drawn[0])
    assert len(set(drawn[0]) & set(drawn[1])) < 0.4 * len(drawn[0])
    with pytest.raises(JbertError, match="too few to match"):
        dataset("other.txt", match="sample:", out="few")


def test_labels_stay_text_in_the_card(jsonl):
    dataset(jsonl([{"text": "文。", "label": "<b>|[x](y)"}]), out="mine")
    assert "| &#60;b&#62;&#124;&#91;x&#93;(y) | 1 |" in Path("mine/README.md").read_text("utf-8")


@pytest.mark.parametrize("name", sorted(script_paths()))
def test_every_script_is_a_datasets_builder(name):
    assert issubclass(Script(script_paths()[name]).builder_class, datasets.DatasetBuilder)


def test_a_builder_works_by_itself_and_sees_a_changed_source():
    kind = Script(script_paths()["judgments"]).builder_class
    for text in ("前。", "後。"):
        builder = kind(data_dir=write(Path("texts"), {"1.txt": text}), cache_dir="cache")
        builder.download_and_prepare()
        assert builder.as_dataset("train").to_list() == [{"id": "1", "text": text}]


STOCK_SCRIPT = """
import pathlib
import datasets

class Notes(datasets.GeneratorBasedBuilder):
    def _info(self):
        label = datasets.ClassLabel(names=["甲", "乙"])
        features = {"text": datasets.Value("string"), "label": label}
        return datasets.DatasetInfo(features=datasets.Features(features))

    def _split_generators(self, dl_manager):
        return [datasets.SplitGenerator(n, {"split": n}) for n in ("train", "test")]

    def _generate_examples(self, split):
        text = pathlib.Path(self.config.data_dir, f"{split}.log").read_text("utf-8")
        for n, line in enumerate(text.split()):
            yield n, {"text": line, "label": n % 2}
"""
OWN_SCRIPT = """
from dataclasses import replace
from jbert_recipes.scripting import About, CorpusBuilder, standard_parts

def clean(document):
    return None if "下書き" in document.text else replace(document, text=document.text.upper())

class Minutes(CorpusBuilder):
    ABOUT = About("Our minutes", terms="Internal.")

    def parts(self, file, files, options):
        return (part.then(clean) for part in standard_parts(file, options))
"""


def test_a_users_stock_builder_works_like_a_bundled_script(pretrained):
    write(Path(), {"my/notes.py": STOCK_SCRIPT, "logs/train.log": "一。 二。"})
    for text in ("三。", "四。"):
        write(Path("logs"), {"test.log": text})
        assert main(["dataset", "my/notes.py", "--source", "logs"]) == 0
        built = datasets.load_dataset("notes", cache_dir="cache")
        assert list(built["train"]["label"]) == ["甲", "乙"]
        assert list(built["test"]["text"]) == [text]
    assert list(load_corpus("my/notes.py:logs")["text"]) == ["一。", "二。", "四。"]
    tokenize("notes", model=pretrained, out="ids")
    assert datasets.load_dataset("ids", cache_dir="cache").num_rows == {"train": 2, "test": 1}
    Path("logs/test.log").unlink()
    with pytest.raises(JbertError, match=r"notes\.py, line 15: FileNotFoundError"):
        dataset("my/notes.py", source="logs")


def test_a_users_script_gets_the_readers_and_the_workers(monkeypatch, texts):
    monkeypatch.setattr("jbert_recipes.storage.shards.SHARD_BYTES", 5000)
    files = {f"texts/{n:03}.txt": f"{text}abc" for n, text in enumerate(texts[:100])}
    write(Path(), files | {"Qzminutes.py": OWN_SCRIPT, "texts/x.txt": "下書き"})
    assert dataset("Qzminutes.py:texts", out="mine", workers=2)["documents"] == 100
    assert stock_rows("mine")[0]["text"].endswith("ABC")
    pretrain(corpus="Qzminutes.py:texts", out="model", steps=1)
    cards = Path("model/README.md").read_text("utf-8") + Path("mine/README.md").read_text("utf-8")
    assert cards.count("Our minutes") == 2
    assert "Qz" not in cards + Path("model/recipe.yaml").read_text("utf-8")
    write(Path(), {"Qzminutes.py": OWN_SCRIPT.replace("upper", "title")})
    dataset("Qzminutes.py:texts", out="mine")
    assert stock_rows("mine")[0]["text"].endswith("Abc")


def test_shogi_comments_are_read_from_kif_and_ki2():
    record = (
        "#KIF\n棋戦：竜王戦\n手数----指手--\n*対局開始。\n&しおり\n 1 ７六歩(77)\n*角道を開ける。\n"
    )
    record += "**解析 0 評価値 52\n*\n変化：1手\n 1 ２六歩(27)\n*飛車先もある。\n"
    files = {
        "a.kif": record,
        "b.KI2": "▲７六歩　△３四歩\n*同じく開ける。\n",
        "c.kifu": " 1 ７六歩(77)\n",
    }
    counts = dataset("shogi_commentary", source=write(Path("games"), files, "cp932", "\r\n"))
    assert counts["skipped"] == {"other files": ["c.kifu has no comments"]}
    assert stock_rows("shogi_commentary") == [
        {"id": "a", "text": "対局開始。\n角道を開ける。\n飛車先もある。", "title": "竜王戦"},
        {"id": "b", "text": "同じく開ける。", "title": None},
    ]


def test_real_records_and_livedoor(real_data):
    dataset("shogi_commentary", source=real_data / "formats/kif")
    assert {row["id"]: row["text"][:7] for row in stock_rows("shogi_commentary")} == {
        "last_comment": "コメント",
        "ryuou4": "comment",
    }
    dataset("livedoor", source=real_data / "livedoor.tar.xz")
    with tarfile.open(real_data / "livedoor.tar.xz") as archive:
        names = [name.split("/")[-2:] for name in archive.getnames() if name.endswith(".txt")]
    expected = Counter(label for label, name in names if name.startswith(label))
    assert Counter(row["label"] for row in stock_rows("livedoor")) == expected
    assert expected.total() == 7367


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Serves one archive on the loopback interface, in several good and bad ways."""
    article = "http://news.example/1\n2012-01-01\n題\n本文です。"
    folder = write(tmp_path / "served", {"text/a/1.txt": article, "text/b/2.txt": article})
    body = Path(shutil.make_archive(tmp_path / "body", "gztar", folder)).read_bytes()
    state = {"requests": [], "cuts": 1}

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            state["requests"].append(way := self.path.split("/")[1])
            headers, content = {"Content-Length": len(body), "Connection": "close"}, body
            if way == "moved":
                headers["Location"] = "/good/elsewhere"
            elif way == "login":
                headers["Content-Type"] = "text/html"
            elif way == "chunked":
                headers, content = {"Transfer-Encoding": "chunked"}, b"ffff\r\n" + body
            elif way == "cut" and state["cuts"]:
                state["cuts"], content = 0, body[:100]
            self.send_response({"moved": 302, "missing": 404}.get(way, 200))
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.close_connection = True
            with contextlib.suppress(ConnectionError):
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{running.server_port}", state["requests"]
        running.shutdown()


def test_a_public_source_is_downloaded_once_through_a_redirect(server, monkeypatch):
    address, requests = server
    kind = Script(script_paths()["livedoor"]).builder_class
    monkeypatch.setattr(kind, "urls", lambda _: [f"{address}/moved/ldcc.tar.gz"])
    with pytest.raises(JbertError, match="get it with `jbert dataset livedoor`"):
        load_corpus("livedoor")
    for _ in range(2):
        assert dataset("livedoor")["labels"] == {"a": 1, "b": 1}
    assert requests == ["moved", "good"]
    assert dataset("livedoor", source=f"{address}/mirror/")["documents"] == 2


@pytest.mark.parametrize(
    ("way", "message"),
    [
        ("missing", "404: Not Found"),
        ("cut", "was cut off at 100 of"),
        ("chunked", "was cut off"),
        ("login", "gave a web page instead"),
    ],
)
def test_a_failed_download_says_why_and_keeps_nothing(server, capsys, way, message):
    command = ("dataset", "livedoor", "--source", f"{server[0]}/{way}/ldcc.tar.gz")
    assert message in error_of(capsys, *command)
    assert not Path("livedoor").exists()
    assert main(list(command)) == (way != "cut")  # which the server does only once
    assert server[1] == [way, way]


def test_the_first_formats_folders_still_open(pretrained):
    """A folder of ids as format 1 first wrote it, with a key that is not its content's hash."""
    write(Path(), {"a.txt": "先手。"})
    tokenize("a.txt", model=pretrained, out="ids")
    [shard] = Path("ids/data").iterdir()
    pq.write_table(
        pq.read_table(shard), "ids/data/train-0123456789abcdef-00000.parquet", compression="none"
    )
    shard.unlink()
    files = [{"split": "train", "path": "data/train-0123456789abcdef-*.parquet"}]
    header = {"jbert_format": 1, "configs": [{"config_name": "default", "data_files": files}]}
    write(Path("ids"), {"README.md": f"---\n{yaml.safe_dump(header)}---\n"})
    before = snapshot(Path("ids"))
    assert tokenize("a.txt", model=pretrained, out="ids")["documents"] == 1
    assert snapshot(Path("ids")) == before
