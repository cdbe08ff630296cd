"""Files that are one document: Word, statutes, Aozora Bunko, HTML and Markdown."""

import io
import zipfile

import docx
import pytest
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given
from hypothesis import strategies as st
from saving_documents import saved, workbook, write

from jbert_recipes import JbertError, load_corpus
from jbert_recipes.corpus.documents import Document, ReadOptions
from jbert_recipes.corpus.files.file import File
from jbert_recipes.corpus.formats.aozora import aozora_content
from jbert_recipes.corpus.formats.markup import html_content, markdown_content
from jbert_recipes.corpus.formats.registry import standard_parts


@pytest.fixture
def read(tmp_path):
    """Return a file's text, and what was left out of it."""

    def read(name, content, **options):
        file = File.at(write(tmp_path, {name: content}) / name)
        parts = standard_parts(file, ReadOptions(**options))
        items = [item for part in parts for item in part.read()]
        text = "\n".join(item.text for item in items if isinstance(item, Document))
        return text, [
            str(item).rpartition(name)[2] for item in items if isinstance(item, Exception)
        ]

    return read


def run(text, style=""):
    return f'<w:r><w:rPr>{style}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def word_with(*paragraphs):
    document = docx.Document()
    for inside in paragraphs:
        document.element.body.sectPr.addprevious(parse_xml(f"<w:p {nsdecls('w')}>{inside}</w:p>"))
    return document


def test_word_gives_paragraphs_and_tables_in_order(read):
    document = docx.Document()
    document.add_heading("賃貸の条件")
    table = document.add_table(3, 2)
    for (row, column), text in {(0, 0): "費目", (0, 1): "額", (1, 1): "八万円"}.items():
        table.cell(row, column).text = text
    table.cell(1, 0).merge(table.cell(2, 0)).text = "家賃"
    table.cell(2, 1).add_table(1, 1).cell(0, 0).text = "駐車場を含む"
    document.add_paragraph("以上の通り\t定める。\n署名")
    text = "賃貸の条件\n費目 額\n家賃 八万円\n駐車場を含む\n以上の通り\t定める。\n署名"
    assert read("a.docx", saved(document)) == (text, [])


FIELD = '<w:r><w:fldChar w:fldCharType="{}"/></w:r>'
BOX = f"<w:txbxContent><w:p>{run('枠の中')}</w:p></w:txbxContent>"


@pytest.mark.parametrize(
    ("paragraphs", "text"),
    [
        (
            [
                f"{run('期間は')}<w:del><w:r><w:delText>一</w:delText></w:r></w:del>"
                f"<w:ins>{run('三')}</w:ins><w:moveFrom>{run('必ず')}</w:moveFrom>{run('年')}"
            ],
            "期間は三年",
        ),
        ([f"<w:pPr><w:rPr><w:del/></w:rPr></w:pPr>{run('前と')}", run("後")], "前と後"),
        (
            [
                f"<w:r><w:ruby><w:rt>{run('かし')}</w:rt><w:rubyBase>{run('瑕疵')}</w:rubyBase>"
                f"</w:ruby></w:r><w:hyperlink>{run('がある')}</w:hyperlink>"
            ],
            "瑕疵がある",
        ),
        (
            [
                FIELD.format("begin")
                + r"<w:r><w:instrText>EQ \* jc2 \o\ad(\s\up 9(かし),瑕疵)</w:instrText></w:r>"
                + FIELD.format("end")
            ],
            "瑕疵",
        ),
        (
            [
                f'{run("本")}<w:r><m:AlternateContent xmlns:m="urn:mc"><m:Choice>{BOX}</m:Choice>'
                f"<m:Fallback>{BOX}</m:Fallback></m:AlternateContent></w:r>{run('文')}"
            ],
            "本文\n枠の中",
        ),
    ],
    ids=["tracked changes", "deleted paragraph end", "ruby", "ruby as a field", "text box"],
)
def test_word_reads_as_it_does_with_changes_accepted(read, paragraphs, text):
    assert read("a.docx", saved(word_with(*paragraphs))) == (text, [])


def test_word_has_its_footnotes_and_names_what_it_leaves_out(read):
    document = word_with(run("本文") + run("下書き", "<w:vanish/>"))
    document.sections[0].header.paragraphs[0].text = "社外秘"
    document.add_comment(document.paragraphs[0].runs[0], "要確認")
    notes = f"<w:footnotes {nsdecls('w')}><w:footnote><w:p>{run('脚注')}</w:p></w:footnote></w:footnotes>"  # noqa: E501
    part = Part(PackURI("/word/footnotes.xml"), CONTENT_TYPE.WML_FOOTNOTES, notes.encode())
    document.part.relate_to(part, RELATIONSHIP_TYPE.FOOTNOTES)
    assert read("a.docx", saved(document)) == (
        "本文\n脚注",
        [": comments, hidden text, page headers"],
    )


def with_body(xml):
    with (
        zipfile.ZipFile(io.BytesIO(saved(docx.Document()))) as source,
        zipfile.ZipFile(content := io.BytesIO(), "w") as target,
    ):
        for name in source.namelist():
            target.writestr(name, xml if name == "word/document.xml" else source.read(name))
    return content.getvalue()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: b"\xd0\xcf\x11\xe0" + bytes(600), "has a password"),
        (lambda: saved(docx.Document())[:5000], "not a readable Word file"),
        (lambda: b"", "not a readable Word file"),
        (lambda: with_body("<document><p>"), "not a readable Word file"),
        (lambda: with_body('<!DOCTYPE d [<!ENTITY e "x">]><document>&e;</document>'), "DOCTYPE"),
        (lambda: saved(workbook([["text"]])), "another kind of Office file"),
    ],
)
def test_a_bad_word_file_is_named(read, make, message):
    with pytest.raises(JbertError, match=rf"a\.docx .*{message}"):
        read("a.docx", make())


LAW = """<Law Lang="ja">
  <LawNum>令和九年法律第一号</LawNum>
  <LawBody>
    <LawTitle>灯台<Ruby>守<Rt>もり</Rt></Ruby>法</LawTitle>
    <MainProvision><Paragraph Num="1"><ParagraphNum/>
      <ParagraphSentence>
        <Sentence>
          <Ruby>埠<Rt>ふ</Rt></Ruby>頭は十m<Sup>2</Sup>とする。
        </Sentence>
      </ParagraphSentence>
      <Item><ItemTitle>一</ItemTitle><ItemSentence><Sentence>点灯</Sentence></ItemSentence>
        <Subitem1><Subitem1Sentence><Sentence>夜間に限る。</Sentence></Subitem1Sentence></Subitem1>
      </Item>
    </Paragraph></MainProvision>
    <AppdxTable><Table><TableRow><TableColumn><Sentence>別表の欄</Sentence></TableColumn>
      </TableRow></Table><Fig src="a.jpg"/></AppdxTable>
  </LawBody>
</Law>"""
LAW_TEXT = "令和九年法律第一号\n灯台守法\n埠頭は十m2とする。\n一\n点灯\n夜間に限る。\n別表の欄"


@pytest.mark.parametrize("form", ["{}", "<DataRoot><Code>0</Code><Full>{}</Full></DataRoot>"])
def test_a_statute_has_every_sentence_and_no_ruby(read, form):
    assert read("a.xml", form.format(LAW)) == (LAW_TEXT, [": figures"])
    assert read("a.xml", form.format(LAW), spans="required") == ("", [" has no entity labels"])


def test_a_statute_may_have_a_namespace_or_be_only_a_part(read):
    prefixed = LAW.replace("<", "<e:").replace("<e:/", "</e:")
    assert read("a.xml", prefixed)[0] == LAW_TEXT
    part = LAW[LAW.index("<Paragraph ") : LAW.index("</MainProvision>")]
    text, _ = read("b.xml", f"<DataRoot><LawContents>{part}</LawContents></DataRoot>")
    assert text.split("\n") == LAW_TEXT.split("\n")[2:-1]


def test_a_folder_may_mix_the_kinds(tmp_path):
    files = {"a.xml": LAW, "b.xml": "<all><s><place>港</place>を出る。</s></all>", "c.doc": b""}
    corpus = load_corpus(write(tmp_path, files), workers=1)
    assert list(corpus["text"]) == [LAW_TEXT, "港を出る。"]
    assert corpus[0]["title"] == "灯台守法"


RULE = "-" * 55
NOVEL = f"""海辺の町
無名子

{RULE}
【テキスト中に現れる記号について】

《》：ルビ
（例）渚《なぎさ》
{RULE}

　渚《なぎさ》に白い｜小舟《こぶね》が［＃「が」に傍点］ある。
※［＃「區＋鳥」、第3水準1-94-69］《かもめ》と※［＃「口＋七」、U+20B9F、8-1］と※［＃「謎」、9-2］

底本：「海辺」無名社
　　　1950年発行
入力：某
青空文庫作成ファイル：
このファイルは、青空文庫で作られました。
"""


def test_aozora_loses_its_ruby_notes_legend_and_colophon(read):
    text = "渚に白い小舟がある。\n鷗と𠮟と〓"
    assert read("a.txt", NOVEL.replace("\n", "\r\n").encode("cp932")) == (text, [])
    assert aozora_content(NOVEL).title == "海辺の町 無名子"
    assert read("a.txt", "白い｜小舟《こぶね》と渚《なぎさ》")[0] == "白い小舟と渚"
    assert read("a.txt", NOVEL, verbatim=True)[0] == NOVEL


def test_spaces_at_line_ends_do_not_hide_a_legend_or_front_matter(read):
    assert read("a.txt", NOVEL.replace("\n", " \n")) == read("a.txt", NOVEL)
    assert markdown_content("--- \ntitle: 題 \n--- \n本文 \n").text == "本文"


def test_webanno_is_named_where_labels_do_not_matter_too(read):
    with pytest.raises(JbertError, match="export the documents as CoNLL"):
        read("a.tsv", "#FORMAT=WebAnno TSV 3.2\n\n#Text=堺\n1-1\t0-1\t堺\tLOC\n")


@pytest.mark.parametrize(
    "content",
    [
        "霧《きり》の朝に艀《はしけ》が岬《みさき》を回る。",
        "霧の朝に|艀《はしけ》が岬を回る。",
        "［＃２字下げ］霧の朝に艀が岬を回る。［＃改ページ］",
    ],
)
def test_a_passage_needs_no_legend_to_lose_its_markup(read, content):
    assert read("a.txt", content)[0] == "霧の朝に艀が岬を回る。"


def test_brackets_in_other_text_stay(read):
    text = "絵画《睡蓮》と絵本《あおいとり》を見た。\n底本：不明"
    assert read("a.txt", text)[0] == text


@given(
    st.lists(
        st.tuples(
            st.text("山川あア、", min_size=1, max_size=4),
            st.sampled_from(["{0}", "{0}《よみ》", "｜{0}《よみ》", "{0}［＃「{0}」に傍点］"]),
        )
    )
)
def test_any_aozora_markup_leaves_the_words(words):
    marked = "".join(form.format(word) for word, form in words)
    assert aozora_content(marked).text == "".join(word for word, _ in words)


@pytest.mark.parametrize("tag", ["nav", "select", "noscript", "svg", "template", "textarea"])
def test_an_unclosed_element_does_not_hide_the_rest_of_a_page(tag):
    page = f"<nav>目次</nav><p>前</p><{tag}><p>後</p><nav>戻る</nav>"
    assert html_content(page)[:3] == ("前\n後", None, [])


@pytest.mark.parametrize("opening", ["<script>", "<!--"])
def test_what_a_browser_hides_after_unclosed_markup_is_named(opening):
    hidden = f"all after {opening}, which is never closed"
    assert html_content(f"<p>前</p>{opening} <p>後</p>")[:3] == ("前", None, [hidden])


@pytest.mark.parametrize("tag", ["script", "style", "title", "textarea", "nav", "iframe"])
def test_a_tag_in_a_markdown_sentence_is_a_word(tag):
    lines = [f"まず<{tag}>を書く。", "中身を入れる。", f"最後に</{tag}>で閉じる。"]
    assert markdown_content("\n\n".join(lines)).text == "\n".join(lines)
    assert markdown_content(f"前\n\n<{tag}>\n\n後").text.endswith("\n後")


@pytest.mark.parametrize(("name", "form"), [("a.txt", "{}"), ("a.jsonl", '{{"text": "{}"}}')])
def test_radicals_become_kanji(read, name, form):
    radicals = "\u2ed1\u2f08の\u2ec4\u2f3eと\u2fca\u2ee4(︵)"
    assert read(name, form.format(radicals))[0] == "長人の西戸と黒鬼(︵)"
