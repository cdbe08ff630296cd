import pickle
import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from saving_documents import saved, workbook

from jbert_recipes import JbertError
from jbert_recipes.inference.hiding import Hider, finds_in, replaced
from jbert_recipes.inference.patterns import Patterns
from jbert_recipes.text.normalising import full_width


def masked(text, entities=(), patterns=()):
    spans = [{"start": s, "end": e, "label": label, "score": 0.9} for s, e, label in entities]
    finds = finds_in(text, {"entities": spans}, None, Patterns(patterns))
    return replaced(text, Hider([text], [finds]).spans()[0])


@pytest.mark.parametrize("width", [str, full_width])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *(
            (f"連絡は{number}まで", "連絡は[電話番号]まで")
            for number in (
                *"03-1234-5678 0312345678 045-123-4567 0466-12-3456 04992-1-2345".split(),
                *"090-1234-5678 09012345678 0120-123-456 0800-123-4567 03ー1234ー5678".split(),
                *"(03)1234-5678 03(1234)5678 090.1234.5678 +81-90-1234-5678".split(),
                *("+81 (0)3 1234 5678", "090 1234 5678", "03 - 1234 - 5678", "03-12\r\n34-5678"),
                "〇三-一二三四-五六七八",
            )
        ),
        ("(090-1234-5678)へ", "([電話番号])へ"),
        ("電話1234-5678、内線1234", "電話[電話番号]、内線[電話番号]"),
        (
            "〒100-0001東京都、〒1000002、郵便番号は1000003",
            "〒[郵便番号]東京都、〒[郵便番号]、郵便番号は[郵便番号]",
        ),
        ("住所は530-0001大阪市", "住所は[郵便番号]大阪市"),
        ("宛先はTaro.Y+a@mail.example.co.jp。", "宛先は[メールアドレス]。"),
        ("宛先はtaro.ya\nmada@example.jp。", "宛先は[メールアドレス]。"),
        ("03-1234-5678\ntaro@example.jp\n以上", "[電話番号]\n[メールアドレス]\n以上"),
        *((text, text) for text in ("2024-01-05 2024-01-06", "500-1000mg", "1,000,000,000円")),
        *((text, text) for text in ("0.5 10 20 30 40", "4901234567894", "第123-4567-8号")),
    ],
)
def test_contact_details_are_found_in_any_width(text, expected, width):
    assert unicodedata.normalize("NFKC", masked(width(text))) == expected


def test_a_string_is_masked_wherever_and_however_it_is_written():
    text = "ヤマダ Ken氏。ﾔﾏﾀﾞ　ＫＥＮ、ヤマ\r\n- 2 -\r\nダken、ヤマタ\u3099\u200bKen、ヤマタKen"
    assert masked(text, [(0, 7, "人名")]) == "[人名]氏。[人名]、[人名]、[人名]、ヤマタKen"
    assert masked("葛城と葛\U000e0100城\U000e0100㍿", [(0, 2, "人名")]) == "[人名]と[人名]㍿"


def test_overlapping_entities_become_one_and_each_is_masked_elsewhere():
    entities = [(0, 2, "人名"), (0, 4, "施設"), (3, 5, "役職")]
    assert masked("山田病院長の山田", entities) == "[施設]の[人名]"


@given(st.text("山田ｶカがａA \n𠮷㍿", max_size=25), st.data())
def test_no_masked_string_is_left_and_other_text_is_untouched(text, data):
    edge = st.integers(0, len(text))
    pairs = data.draw(st.lists(st.tuples(edge, edge).map(sorted), max_size=3))
    entities = [(start, end, "#") for start, end in pairs if text[start:end].strip()]
    pieces = masked(text, entities).split("[#]")
    assert not any(text[start:end] in piece for start, end, _ in entities for piece in pieces)
    assert re.fullmatch("(?s)" + ".+".join(map(re.escape, pieces)), text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp932", "utf-16"])
def test_a_list_has_words_and_expressions_and_is_named_after_its_class(tmp_path, encoding):
    lines = ["山田 太郎", "", " 髙橋さくら ", r"/カルテ(?P<mask>\d{4})/", "/Ｋ－[０-９]+/"]
    (path := tmp_path / "患者.TXT").write_bytes("\r\n".join(lines).encode(encoding))
    text = "山田太郎と髙橋さくら、ｶﾙﾃ１２３４(1234)、Ｋ－５６"
    assert masked(text, patterns=[path]) == "[患者]と[患者]、ｶﾙﾃ[患者]([患者])、[患者]"


def test_a_table_or_a_dict_gives_each_pattern_its_class(tmp_path):
    (path := tmp_path / "名簿.xlsx").write_bytes(
        saved(workbook([["text", "label"], ["山田", "医師"], ["佐藤", None], [12345, "番号"]]))
    )
    sources = [path, {"病室": re.compile(r"\d+号室"), "地名": ["港区"]}]
    text = "山田、佐藤、12345、３号室、港区"
    assert masked(text, patterns=sources) == "[医師]、[名簿]、[番号]、[病室]、[地名]"
    (patterns := Patterns(sources)).find(text)
    assert pickle.loads(pickle.dumps(patterns)).find(text) == patterns.find(text)


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.txt", "佐藤\n/山田(/", "line 2: the regular expression is not valid"),
        ("a.txt", r"山田\d+", "line 1: this looks like a regular expression"),
        ("a.txt", "人名\t山田", "holds a tab"),
        ("a.txt", "\n", "holds no"),
        ("a.csv", "山田,1\n佐藤,2\n", "needs a column named text"),
        ("a.yaml", "人名: 山田", "neither a .txt file"),
    ],
)
def test_a_list_that_would_hide_nothing_is_refused_and_not_quoted(tmp_path, name, content, said):
    (tmp_path / name).write_text(content, "utf-8")
    with pytest.raises(JbertError, match=said) as caught:
        Patterns([tmp_path / name])
    assert "山田" not in str(caught.value)
