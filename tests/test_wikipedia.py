"""Wikitext, dumps and WikiText-JA."""

import bz2
import re
from pathlib import Path
from xml.sax.saxutils import escape

import nbformat
import pytest
from conftest import CHECKOUT
from hypothesis import given
from hypothesis import strategies as st
from nbclient import NotebookClient
from saving_documents import write
from test_dataset import here, stock_rows  # noqa: F401 (a fixture)

from jbert_recipes import JbertError, dataset, load_corpus, pretrain
from jbert_recipes.text.wikitext import MATH, to_prose


@pytest.mark.parametrize(
    ("wikitext", "prose"),
    [
        (
            "'''[[京都]]'''は[[日本の都|都]]だ<ref name=a>注</ref><ref name=a />。<!-- 注 -->",
            "京都は都だ。",
        ),
        (
            "面積は{{convert|3.5|km2|sqmi}}、人口は{{formatnum:1200}}人。",
            "面積は3.5km2、人口は1200人。",
        ),
        (
            "{{仮リンク|旧市街|en|Old}}（{{lang|fr|Vieux}}）と{{ruby|祇園|ぎおん}}。",
            "旧市街（Vieux）と祇園。",
        ),
        (
            "{{要出典範囲|[[雨]]が多い。|date=2020}}{{要出典|date=2020}}{{Sfn|甲|2010}}",
            "雨が多い。",
        ),
        ("{{基礎情報 国\n|名 = {{lang|en|x}}\n}}\n国（{{不明|a}}）である。", "国である。"),
        ("[[ファイル:a.jpg|thumb|[[寺]]の図]]寺。[[Category:寺]][[en:Temple]]", "寺。"),
        ("前。\n{| class=x\n|-\n| 表 ||\n{|\n|内\n|}\n|}\n後。", "前。\n後。"),
        (
            "== 空 ==\n== 歴史 ==\n=== 古代 ===\n* 一つ\n#: 二つ<br/>三つ",
            "歴史\n古代\n一つ\n二つ\n三つ",
        ),
        ("本文。\n== 脚注 ==\n注。\n== 付録 ==\n後。", "本文。"),
        ("本文。\n=== 注釈 ===\n注。\n== 現代 ==\n後。", "本文。\n現代\n後。"),
        (
            "式<math>\\frac{{a}}{b}</math>と[http://a.example 頁]&amp;<nowiki>[[x]]</nowiki>",
            f"式{MATH}と頁&[[x]]",
        ),
        ("List<T>は<small>型</small>だ。", "List<T>は型だ。"),
        ("#REDIRECT [[京都]]", ""),
    ],
)
def test_wikitext_becomes_prose(wikitext, prose):
    assert to_prose(wikitext) == prose


MARKS = ["{{", "}}", "[[", "]]", "|", "{|", "|}", "''", "==", "<ref>", "</ref>", "<!--", "\n", "語"]


@given(st.lists(st.sampled_from([*MARKS, "lang", "<math>", "*", ":", "="]), max_size=40))
def test_no_markup_is_left_of_any_wikitext_and_what_came_before_it_stays(pieces):
    prose = to_prose("最初の文。\n\n" + "".join(pieces))
    assert prose.startswith("最初の文。")
    assert not re.search(r"\{\{|\}\}|\[\[|\]\]|<ref|<!--|''", prose)


def dump(*pages, end="</mediawiki>\n"):
    body = "".join(
        f"<page><title>{title}</title><ns>{namespace}</ns><id>{number}</id>"
        f"<revision><id>9</id><text>{escape(text)}</text></revision></page>\n"
        for number, (title, namespace, text) in enumerate(pages, 1)
    )
    return f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.10/">\n{body}{end}'


PAGES = [
    ("秀", 0, "{{Featured article}}A～1 ｶﾞ≥𠮷<math>x</math>*2*。\n:<math>y</math>"),
    ("並", 0, "普通の記事。<!-- {{Good article}} --><math>x</math>を見る。"),
    ("良", 0, "{{good_article}}髙い。"),
    ("Wikipedia:良質", 4, "{{Good article}}案内。"),
    ("転送", 0, "#転送 [[並]]"),
]


def test_a_dump_is_cleansed_as_the_paper_says(monkeypatch):
    monkeypatch.setattr("jbert_recipes.storage.shards.SHARD_BYTES", 150)
    write(Path(), {"a.xml-p1p9.bz2": bz2.compress(dump(*PAGES).encode())})
    dataset("wikitext_ja", source="a.xml-p1p9.bz2", workers=2)
    assert [tuple(row.values()) for row in stock_rows("wikitext_ja")] == [
        (
            "1",
            "Ａ〜１　ガ≧*1*<math-element>＊２＊。\n<math-element>",
            "秀",
            [{"number": 1, "character": "𠮷"}],
        ),
        ("3", "*2*い。", "良", [{"number": 2, "character": "髙"}]),
    ]
    for corpus in ("wikitext_ja", "wikitext_ja:a.xml-p1p9.bz2"):
        assert list(load_corpus(corpus, workers=1)["text"]) == [
            "Ａ〜１　ガ≧𠮷数式＊２＊。",
            "髙い。",
        ]
    for config, title in (("featured", "秀"), ("good", "良")):
        dataset("wikitext_ja", source="a.xml-p1p9.bz2", config=config, workers=1)
        assert [row["title"] for row in stock_rows("wikitext_ja", streaming=True)] == [title]
    dataset("wikipedia_ja", source="a.xml-p1p9.bz2", workers=1)
    texts = [row["text"] for row in stock_rows("wikipedia_ja")]
    assert texts == ["A～1 ｶﾞ≥𠮷数式*2*。", "普通の記事。数式を見る。", "髙い。"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xml", dump(*PAGES, end=""), "cut short"),
        ("a.xml.bz2", bz2.compress(dump(*PAGES).encode())[:-20], "cut short or damaged"),
        ("a.xml", dump(*PAGES).replace("<ns>4", "<ns><4"), "Wikipedia:良質: not XML"),
        ("a.xml", "<articles/>", "not a MediaWiki dump"),
    ],
    ids=["unclosed", "cut", "spoilt", "other"],
)
def test_a_damaged_dump_is_refused(name, content, message):
    with pytest.raises(JbertError, match=message):
        dataset("wikipedia_ja", source=write(Path("dump"), {name: content}))


def released(texts):
    """In the released files' layout, as it is known from code that reads them."""
    first = "=一の*1*=\n*2*野家の話。\n==歴史==\n<block>引用の\n続き。<block>\n<math-element>\n"
    rest = "".join(f"=記事{n}=\n{text}*{n % 3 + 777}*\n" for n, text in enumerate(texts))
    files = {"Featured_Contents.txt": first, "Good_Contents.txt": "=二=\n*1*い。\n" + rest}
    return write(Path("released"), files | {"Exception_F.txt": "*1*\n髙\n*2*\n𠮷\n"})


def test_the_released_files_are_read_with_or_without_a_side_file():
    dataset("wikitext_ja", source=released([]))
    assert [tuple(row.values())[1:] for row in stock_rows("wikitext_ja")] == [
        (
            "*1*野家の話。\n歴史\n引用の\n続き。\n<math-element>",
            "一の髙",
            [{"number": 1, "character": "𠮷"}],
        ),
        ("*2*い。", "二", []),
    ]
    assert list(load_corpus("wikitext_ja")["text"]) == [
        "𠮷野家の話。\n歴史\n引用の\n続き。",
        "〓い。",
    ]
    assert dataset("wikitext_ja", source="released", config="good")["documents"] == 1


def test_symbols_do_not_reach_the_vocabulary(texts):
    dataset("wikitext_ja", source=released(texts))
    pretrain(corpus="wikitext_ja", out="model", steps=1, settings={"vocabulary.min_groups": 1})
    entries = Path("model/vocab.txt").read_text("utf-8").split()
    assert not [entry for entry in entries if re.search(r"77|math|element", entry)]
    assert "CC BY-SA" in Path("model/README.md").read_text("utf-8")


def test_the_notebook_runs(texts, tmp_path):
    dataset("wikitext_ja", source=released(texts[:5]))
    notebook = nbformat.read(CHECKOUT / "examples/wikitext_ja.ipynb", 4)
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    printed = "".join(o.get("text", "") for c in notebook.cells for o in c.get("outputs", []))
    assert "num_rows: 7" in printed
    assert "𠮷野家の話" in printed


def test_the_real_articles(real_data):
    dataset("wikitext_ja", source=real_data / "jawiki_countries.jsonl.xz")
    rows = stock_rows("wikitext_ja")
    assert len(rows) == 3
    cut_short = real_data / "jawiki_dump_cut_short.xml.bz2"
    with pytest.raises(JbertError, match="is cut short"):
        dataset("wikitext_ja", source=cut_short)
    assert stock_rows("wikitext_ja") == rows

    Path("closed.xml").write_bytes(bz2.decompress(cut_short.read_bytes()) + b"</mediawiki>\n")
    dataset("wikitext_ja", source="closed.xml")
    [article] = stock_rows("wikitext_ja")
    assert article["title"] == "桂正和"
    assert article["text"].startswith("桂　正和（かつら　まさかず")
    assert len(article["text"]) > 10_000
    for row in [*rows, article]:
        text = re.sub(r"\*\d+\*|<math-element>", "", row["text"])
        assert not re.search(
            "｛｛|｝｝|［［|］］|＝＝|’’|＜[ａ-ｚ／]|＆[ａ-ｚ]+；|ｔｈｕｍｂ|ファイル：|｜", text
        )
        assert len(text.replace("\n", "").encode("euc-jp")) == 2 * len(text.replace("\n", ""))
