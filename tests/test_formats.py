import csv
import gzip
import shutil

import datasets
import pytest
from hypothesis import given
from hypothesis import strategies as st
from saving_documents import DOCUMENTS, delimited, pdf, saved, ways, workbook, write

from jbert_recipes import JbertError, load_corpus
from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.files.file import File
from jbert_recipes.corpus.formats.delimited import read_delimited
from jbert_recipes.corpus.formats.markup import html_content, markdown_content
from jbert_recipes.storage import shards

WAYS = ways(DOCUMENTS)


def pairs(corpus, **options):
    return [(row["id"], row["text"]) for row in load_corpus(corpus, **options)]


@pytest.mark.parametrize("way", WAYS)
def test_the_same_documents_saved_in_each_way_are_the_same(way, tmp_path, monkeypatch):
    savings = [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp932", "\r\n"), ("euc-jp", "\n")]
    for encoding, newline in [*savings, ("utf-8", "\n")]:
        folder = write(tmp_path / encoding, WAYS[way], encoding, newline)
        assert pairs(folder) == list(DOCUMENTS.items()), encoding

    monkeypatch.setattr(shards, "SHARD_BYTES", 300)  # the path that large files take
    zipped = shutil.make_archive(tmp_path / "outer/文書", "zip", folder)
    nested = shutil.make_archive(tmp_path / "nested", "xztar", tmp_path / "outer")
    compressed = {f"{p.name}.gz": gzip.compress(p.read_bytes()) for p in folder.iterdir()}
    for packed in (zipped, nested, write(tmp_path / "compressed", compressed)):
        assert pairs(packed, workers=1) == list(DOCUMENTS.items()), packed


@given(
    texts=st.lists(
        st.text('あ文。,;|\t"\n a', min_size=1).filter(str.strip), min_size=1, max_size=5
    ),
    separator=st.sampled_from(",;|\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_text_survives_a_csv(tmp_path_factory, texts, separator, quoting):
    rows = [["id", "text"], *enumerate(texts)]
    folder = tmp_path_factory.getbasetemp()
    write(folder, {"any.csv": delimited(rows, delimiter=separator, quoting=quoting)}, "utf-8-sig")
    read = list(read_delimited(File.at(folder / "any.csv"), ReadOptions()))
    assert [item.text if isinstance(item, Document) else item for item in read] == texts


LONG = "患者は三日前から発熱と咳を訴えて来院した。"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", f"{LONG},内科\n{LONG},外科\n", "line 1: this is not a header"),
        ("a.csv", "id,text\n1,はい\n2,はい,いいえ\n", r"line 3: 3 cell\(s\) under a header of 2"),
        ("a.csv", "id,text\n1,一行目\n二行目\n", "line 3: 1 cell.*a line break needs quotes"),
        ("a.csv", 'id,text\n1,はい\n2,"いい\n3,え\n', "line 3: a quote is out of place"),
        (
            "a.csv",
            "id,text\n1,これは正しい行です。\n2,".encode() + b"\xff\xfe\xfd\n",
            "line 3: not text",
        ),
        ("a.json", '[\n{"text": "あ"},\n{"text" "い"}]', "line 3: not JSON"),
        ("a.json", '[{"text": "あ"}, 3]', "item 2: expected an object"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.xlsx", b"PK\x03\x04 broken", "not a readable workbook"),
        ("a.xls", b"\xd0\xcf\x11\xe0", r"save it as plain \.xlsx"),
        ("a.xlsx", saved(workbook([["番号", "科"], [1, "内科"]])), "row 2: no column text"),
        ("a.parquet", b"PAR1", "not readable Parquet"),
        ("a.pdf", b"%PDF-1.4 cut", "not a readable PDF"),
        ("a.pdf", pdf([], ["- 2 -"]), "has no text layer"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_and_can_be_passed_over(tmp_path, capsys, name, content, message):
    write(tmp_path, {name: content, "good.txt": LONG})
    with pytest.raises(JbertError, match=f"{name}.*{message}"):
        load_corpus(tmp_path)
    assert ("good", LONG) in pairs(tmp_path, skip_bad=True)
    assert f"): {name}" in capsys.readouterr().err


def test_the_only_long_column_is_not_an_address_or_a_headline(tmp_path):
    rows = [["URL", "見出し", "内容"], ["https://example.com/" + "a" * 200, LONG, LONG * 5]]
    assert [text for _, text in pairs(write(tmp_path, {"a.csv": delimited(rows)}))] == [LONG * 5]
    assert [text for _, text in pairs(tmp_path, text_column="見出し")] == [LONG]


def test_a_tsv_with_no_quoting_keeps_its_quotes(tmp_path):
    write(tmp_path, {"a.tsv": 'id\ttext\n1\t"棒銀"で攻めた。\n2\t"投了\n'})
    assert pairs(tmp_path) == [("1", '"棒銀"で攻めた。'), ("2", '"投了')]


def test_excel_gives_what_its_owner_sees(tmp_path, capsys):
    rows = [["id", "group", "本文"], [7, "甲", "一行目_x000D_\n二行目"], [1000001, None, "続き"]]
    book = workbook(rows, [["text"], ["隠した下書き"]])
    sheet = book.worksheets[0]
    sheet["A2"].number_format, sheet["A3"].number_format = "00000", "000\\-0000"
    sheet.merge_cells("B2:B3")
    book.worksheets[1].sheet_state = "hidden"
    read = load_corpus(write(tmp_path, {"a.xlsx": saved(book), "~$a.xlsx": b"lock"}))
    assert [(row["id"], row["group"], row["text"]) for row in read] == [
        ("00007", "甲", "一行目\n二行目"),
        ("100-0001", "甲", "続き"),
    ]
    assert "is hidden" in capsys.readouterr().err


def test_parquet_from_datasets_has_its_classes_by_name(tmp_path):
    table = datasets.Dataset.from_dict({"text": ["あ", "い"], "label": ["後", "先"]})
    table.class_encode_column("label").to_parquet(tmp_path / "a.parquet")
    assert list(load_corpus(tmp_path)["label"]) == ["後", "先"]


def test_html_is_what_a_reader_sees():
    source = """<title>題 &amp; 名</title><!-- 注 --><h1>見出し</h1><p>長い文が
        途中で折れ、<b>強調</b>と<ruby>漢<rp>（</rp><rt>かん<rp>）</rp>字<rt>じ</ruby>がある。<br>New
        line<table><tr><td>甲<td>乙<tr><td>丙</table><pre>a\n b</pre>"""
    lines = [
        "見出し",
        "長い文が途中で折れ、強調と漢字がある。",
        "New line",
        "甲 乙",
        "丙",
        "a",
        " b",
    ]
    assert html_content(source)[:2] == ("\n".join(lines), "題 & 名")
    assert html_content("<div>" * 200_000 + "底").text == "底"


def test_markdown_loses_its_marks_and_keeps_its_words():
    source = "## 方法\n\n**強く**[混ぜる](http://a.example)。![図](a.png)\n次の行。\n\n|甲|乙|\n|-|-|\n|1<2|`x`|"
    assert markdown_content(source).text == "方法\n強く混ぜる。\n次の行。\n甲 乙\n1<2 x"


def test_a_model_folder_inside_the_corpus_is_not_read(pretrained, tmp_path):
    write(tmp_path, {"a.txt": LONG})
    shutil.copytree(pretrained, tmp_path / "runs/model")
    assert pairs(tmp_path) == [("a", LONG)]


def test_the_courts_pdfs_give_the_judgments_text(real_data):
    from_text = load_corpus(f"judgments:{real_data / 'judgments.tar.xz'}")
    texts = dict(zip(from_text["id"], from_text["text"], strict=True))
    from_pdfs = pairs(f"judgments:{real_data / 'formats/pdf'}")
    assert len(from_pdfs) == 3

    def lines(text):  # the archive was made with plain PDFium, which loses one paragraph's indent
        return [line.lstrip("\u3000") for line in text.strip().split("\n")]

    same = [lines(text) == lines(texts[name]) for name, text in from_pdfs if name in texts]
    assert same == [True, True]


def test_real_json_and_json_lines(real_data):
    assert len(load_corpus(real_data / "labelled/stockmark_ner.json")) == 5343
    recipes = load_corpus(f"recipes:{real_data / 'youcook2_ja.json.xz'}")
    assert sum(len(text.split("\n")) for text in recipes["text"]) == 10_337
    assert recipes[0]["id"] == "GLd3aX16zBg"
