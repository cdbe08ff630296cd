"""KNP files and inline XML."""

from collections import Counter
from itertools import accumulate

import pytest
import rhoknp
from hypothesis import given, settings
from hypothesis import strategies as st
from saving_documents import write

from jbert_recipes import JbertError
from jbert_recipes.corpus.ambiguity import AmbiguousInput
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.reading import stream_documents
from jbert_recipes.corpus.sources.resolve import find_source


def read(path):
    return list(stream_documents(find_source(path, True), ReadOptions(spans="required")))


def spans(document):
    return [(entity["start"], entity["end"], entity["label"]) for entity in document.entities]


def knp(name, *phrases):
    """A sentence. Each phrase is its features and its words."""
    lines = [f"# S-ID:{name} KNP:5.0", "* -1D"]
    for features, words in phrases:
        lines.append(f"+ -1D {features}".strip())
        lines += [f"{word} {word} {word} 名詞 6 普通名詞 1 * 0 * 0 NIL <自立>" for word in words]
    return "\n".join([*lines, "EOS\n"])


WORDS = st.lists(
    st.sampled_from(["京", "都", "𠮷田", "*", "+", "#", "EOS"]), min_size=1, max_size=3
)
LABELS = st.sampled_from([None, "PERSON", "LOCATION"])
SENTENCES = st.lists(st.lists(st.tuples(WORDS, LABELS), min_size=1, max_size=4), min_size=1)


@settings(max_examples=60)
@given(
    SENTENCES, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.sampled_from(["\n", "\r\n"])
)
def test_any_knp_reads_back_equal(tmp_path_factory, sentences, encoding, newline):
    content, text, expected = "", "", []
    for number, sentence in enumerate(sentences):
        phrases = []
        for words, label in sentence:
            quote = "".join(words)
            phrases.append((f"<NE:{label}:{quote}>" if label else "", [*words, "の"]))
            expected += [(len(text), len(text) + len(quote), label)] if label else []
            text += f"{quote}の"
        content, text = content + knp(f"d-{number}", *phrases), text + "\n"
    folder = write(tmp_path_factory.getbasetemp(), {"any.knp": content}, encoding, newline)
    (document,) = read(folder / "any.knp")
    assert (document.id, document.text, spans(document)) == ("d", text[:-1], expected)


def test_knp_has_the_entities_of_rhoknp_and_those_inside_a_word(tmp_path):
    content = knp(
        "a-1",
        ("<NE:LOCATION:奈良>", ["奈良", "の"]),
        ("", ["奈良"]),
        ("<NE:ORGANIZATION:奈良大学>", ["大学", "で", "\\␣"]),
        ("<NE:LOCATION:仏>", ["仏語"]),
        ("<NE:DATE:明日>", ["を"]),
    )
    sentence = rhoknp.Sentence.from_knp(content)
    theirs = [
        (entity.morphemes[0].span[0], entity.morphemes[-1].span[1], entity.category.value)
        for entity in sentence.named_entities
    ]
    (document,) = read(write(tmp_path, {"a.txt": content}))
    assert (document.text, spans(document)) == (sentence.text, [*theirs, (9, 10, "LOCATION")])
    assert document.notes == ["entities whose text is not in their sentence, left out"]


def test_lists_of_ids_give_the_splits(tmp_path, capsys):
    files = {f"knp/{n}.knp": knp(f"{n}-1", ("<NE:LOCATION:堺>", ["堺"])) for n in "abcd"}
    write(tmp_path, files | {"id/train.id": "a\n", "id/dev.id": "b\n", "id/test.id": "c\n"})
    assert {d.id: d.split for d in read(tmp_path)} == {"a": "train", "b": "validation", "c": "test"}
    assert "d, which is in no split's list" in capsys.readouterr().err
    with pytest.raises(AmbiguousInput, match=r"the split of a could be test .* or train"):
        read(write(tmp_path, {"id/test.id": "a\nc\n"}))


SENTENCE = knp("a-1", ("<NE:LOCATION:堺>", ["堺"]))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.knp", SENTENCE.removesuffix("EOS\n"), "line 4: no EOS"),
        ("a.knp", SENTENCE.replace(" 名詞 6", ""), "line 4: expected a KNP line"),
        ("a.tsv", "#FORMAT=WebAnno TSV 3.2\n\n#Text=堺\n1-1\t0-1\t堺\tLOC\n", "INCEpTION.*CoNLL"),
        (
            "a.xml",
            "<doc>検査は<p>保留</p>、投薬も<p>保留</p>。\n<p>続く<d>頭痛</d></p></doc>",
            "line 2: <p> could be an entity or a paragraph",
        ),
    ],
    ids=["cut short", "fields missing", "WebAnno", "two roles"],
)
def test_what_cannot_be_read_one_way_stops(tmp_path, name, content, message):
    with pytest.raises(JbertError, match=f"{name}.*{message}"):
        read(write(tmp_path, {name: content}))


@pytest.mark.parametrize("prefix", ["", "t:"])
def test_paragraphs_that_only_some_documents_have_are_not_entities(tmp_path, prefix):
    content = (
        '<all><doc xml:id="a"><p><d>喘息</d>の疑い</p><p>経過は良い</p></doc>'
        '<doc xml:id="b">昨年に<NE type="d">骨折</NE>した。</doc></all>'
    )
    for name in ("p", "NE"):
        content = content.replace(f"<{name}", f"<{prefix}{name}")
        content = content.replace(f"</{name}", f"</{prefix}{name}")
    documents = read(write(tmp_path, {"a.xml": content}) / "a.xml")
    assert [(document.id, document.text, document.entities) for document in documents] == [
        ("a", "喘息の疑い\n経過は良い", [{"start": 0, "end": 2, "label": "d"}]),
        ("b", "昨年に骨折した。", [{"start": 3, "end": 5, "label": "d"}]),
    ]


@pytest.mark.parametrize("wanted", ["unused", "kept", "required"])
def test_a_file_with_no_entity_gives_its_prose_and_no_settings(tmp_path, capsys, wanted):
    form = "<doc><date>2031</date><text>{}</text></doc>"
    files = {
        "a.xml": form.format("<d>喘息</d>の疑いがある。"),
        "b.xml": form.format("目立った異常はない。"),
        "c.xml": "<config><port>8080</port><name>検査室</name></config>",
    }
    source = find_source(write(tmp_path, files), wanted != "unused")
    texts = [document.text for document in stream_documents(source, ReadOptions(spans=wanted))]
    assert texts == ["喘息の疑いがある。", "目立った異常はない。"]
    assert "c.xml has no entity tags" in capsys.readouterr().err


def test_paragraphs_and_ruby_are_not_entities(tmp_path):
    content = """<all><case>所見<para>朝から<d><ruby>眩暈<rt>めまい</rt></ruby></d>がある。</para>
        </case><case><para><d>頭痛</d>は<p>保留</p>。</para></case><case><d>発熱</d></case></all>"""
    assert [(d.text, spans(d)) for d in read(write(tmp_path, {"a.xml": content}))] == [
        ("所見\n朝から眩暈がある。", [(6, 8, "d")]),
        ("頭痛は保留。", [(0, 2, "d"), (3, 5, "p")]),
        ("発熱", [(0, 2, "d")]),
    ]


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.text("熱𠮷<&a", min_size=1, max_size=3), LABELS), max_size=6),
    st.sampled_from(["{}", "前置き<p>{}</p>"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_inline_xml_reads_back_equal(tmp_path_factory, pieces, form, newline):
    pieces = [("京都", "LOCATION"), ("と\n", None), *pieces, ("。", None)]
    before = "前置き\n" if "<p>" in form else ""
    edges = list(accumulate((len(text) for text, _ in pieces), initial=len(before)))
    escaped = [(text.replace("&", "&amp;").replace("<", "&lt;"), tag) for text, tag in pieces]
    body = "".join(f"<{tag}>{text}</{tag}>" if tag else text for text, tag in escaped)
    content = f"<?xml version='1.0'?>\n<doc>\n  {form.format(body)}\n</doc>"
    folder = write(tmp_path_factory.getbasetemp(), {"any.xml": content}, newline=newline)
    (document,) = read(folder / "any.xml")
    assert document.text == before + "".join(text for text, _ in pieces)
    assert spans(document) == [(*edges[n : n + 2], tag) for n, (_, tag) in enumerate(pieces) if tag]


def test_the_wikipedia_annotated_corpus(real_data):
    documents = read(real_data / "labelled/wikipedia_annotated_knp.tar.xz")
    assert Counter(d.split for d in documents) == {"train": 3679, "validation": 100, "test": 200}
    # Its phrases have 16,280 tags, and one of those quotes text that is not there.
    assert sum(len(document.entities) for document in documents) == 16_279
