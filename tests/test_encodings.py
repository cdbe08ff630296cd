"""Text files in the encodings that Japanese users have."""

import random

import pytest

from jbert_recipes import JbertError, load_corpus
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.files.file import File

PROSE = "駅前の商店街では、毎週土曜日に朝市が開かれる。"
PROSE += "担当者は在庫を確認し、午後三時までに発注を終えた。"


def read(tmp_path, data, encoding=None):
    (path := tmp_path / "a.txt").write_bytes(data)
    file = File("a.txt", path, 0, len(data), encoding=ReadOptions.of(encoding=encoding).encoding)
    text = file.read_text()
    assert "".join(file.lines()) == text
    return text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp932", "euc-jp", "iso-2022-jp"])
def test_any_piece_of_prose_reads_back(tmp_path, encoding):
    chance = random.Random(0)
    for _ in range(40):
        start, newline = chance.randrange(30), chance.choice(["\n", "\r\n", "\r"])
        text = f"{PROSE[start : start + chance.randrange(8, 20)]}\n" * chance.choice([1, 2, 300])
        assert read(tmp_path, text.replace("\n", newline).encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp932", "euc-jp", "iso-2022-jp"])
@pytest.mark.parametrize("between", ["\n", " "])
def test_japanese_after_much_ascii_is_read(tmp_path, encoding, between):
    text = f"plain words{between}" * 30_000 + PROSE
    assert read(tmp_path, text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-8"])
@pytest.mark.parametrize("given", [None, "cp932"])
@pytest.mark.parametrize("copies", [1, 3000])
def test_a_byte_order_mark_decides(tmp_path, encoding, given, copies):
    text = f"{PROSE}𠮷\n" * copies
    assert read(tmp_path, f"\ufeff{text}".encode(encoding), given) == text


@pytest.mark.parametrize("encoding", ["cp932", "euc-jp"])
@pytest.mark.parametrize("text", ["ﾌﾘｺﾐ ﾃｽｳﾘｮｳ,220\nｶ)ﾐﾄﾞﾘｼｮｳｼﾞ,5000\n", "ﾃﾞﾝｷ,1\nﾃﾞﾝﾜ,2\nｼﾝﾌﾞﾝｼ,3\n"])
def test_a_table_of_half_width_kana_is_read(tmp_path, text, encoding):
    assert read(tmp_path, text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["cp932", "euc-jp"])
def test_a_few_kana_are_read_or_refused_and_never_become_kanji(tmp_path, encoding):
    chance = random.Random(0)
    words = ["ﾔﾁﾝ", "ﾃﾞﾝｷ", "ﾎｹﾝ", "ｶｲﾋ", "ｷｭｳﾖ", "ﾊﾟﾝ", "ﾘｿｸ", "ｾﾞｲｷﾝ", "ﾈﾝｷﾝ", "ｶｰﾄﾞ"]
    for _ in range(100):
        text = "".join(f"{word},1\n" for word in chance.sample(words, chance.randrange(1, 4)))
        try:
            assert read(tmp_path, text.encode(encoding)) == text
        except JbertError as error:
            assert all(word in str(error) for word in ("cp932", "euc-jp", "--encoding"))


@pytest.mark.parametrize(
    ("text", "saved", "given"),
    [
        ("ﾃﾞﾝｷ\n", "cp932", "cp932"),  # these bytes are also two kanji in EUC-JP
        ("ﾃﾞﾝｷ\n", "euc-jp", "EUC-JP"),
        ("①髙島屋\n", "cp932", "Shift_JIS"),
        ("①は済み\n", "euc_jis_2004", "euc_jis_2004"),
        (PROSE, "utf-16-le", "utf-16-le"),
    ],
)
def test_the_option_names_what_no_detector_can_tell(tmp_path, text, saved, given):
    assert read(tmp_path, text.encode(saved), given) == text


def test_a_vendors_kanji_in_euc_jp_is_refused_and_not_changed(tmp_path):
    data = f"{PROSE}\n".encode("euc-jp") + b"\xfc\xe2" + "島屋で会う。".encode("euc-jp")
    with pytest.raises(JbertError, match=r"line 2: .*--encoding"):
        read(tmp_path, data)


def test_damaged_utf8_is_never_read_as_cp932(tmp_path):
    texts = [PROSE.encode(), b"\xe3\x81", "縺".encode(), "寺院".encode()]
    (path := tmp_path / "a.jsonl").write_bytes(b"".join(b'{"text": "%s"}\n' % t for t in texts))
    for skip_bad in (False, True):
        with pytest.raises(JbertError, match=r"a\.jsonl, line 2: .*--encoding"):
            load_corpus(path, skip_bad=skip_bad)
    rows = load_corpus(path, skip_bad=True, encoding="utf-8")
    assert list(rows["text"]) == [PROSE, "縺", "寺院"]
