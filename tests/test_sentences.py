import random
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jbert_recipes.text.handling import Handling
from jbert_recipes.text.normalising import nfkc
from jbert_recipes.text.sentences import MAX_SENTENCE_CHARACTERS, SentenceRules, split_sentences

PROSE = [
    "原告は、被告に対し、売買契約に基づいて代金の支払を求めたが、被告はこれを拒んだ。",
    "原審は、契約が成立したとは認められないとして、原告の請求をすべて棄却した。",
    "しかしながら、原審の上記判断は是認することができず、その理由は次のとおりである。",
    "記録によれば、両者は代金の額と引渡しの時期について既に合意していたものと認められる。",
]


def split(text, **rules):
    return split_sentences(text, SentenceRules(**rules))


def wrap(text, width):
    return [text[start : start + width] for start in range(0, len(text), width)]


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("雨だ。風だ。", ["雨だ。", "風だ。"]),
        ("「終わった。」と述べた。", ["「終わった。」と述べた。"]),
        ("甲（以下「乙」という。）は来た。次。", ["甲（以下「乙」という。）は来た。", "次。"]),
        ("見出し\r\n\r\n本文。", ["見出し", "本文。"]),
        ("　　字下げ　　　と空白。", ["字下げ と空白。"]),
        ("径は３．５ｃｍで，硬い．転移はない．", ["径は３．５ｃｍで，硬い．", "転移はない．"]),
        ("径は３ｃｍ．硬く，動かない．", ["径は３ｃｍ．", "硬く，動かない．"]),
        ("１．はじめに\n結果は，良い．", ["１．はじめに", "結果は，良い．"]),
        ("ジョン．スミスが来た。帰った。", ["ジョン．スミスが来た。", "帰った。"]),
        ("前\0後。", ["前後。"]),
        (" \n　\n", []),
    ],
)
def test_sentence_rules(text, sentences):
    assert split(text) == sentences


def test_the_papers_rules_can_be_had():
    lines = wrap("".join(PROSE), 37)
    assert split("\n".join(lines), unwrap=False, split_at_stops=False) == lines


@pytest.mark.parametrize("width", [20, 30, 37, 45, 60])
def test_wrapped_text_is_whole_again_around_headings_and_page_numbers(width):
    lines = [
        "第１　事案の概要",
        *wrap("　" + "".join(PROSE * 2), width),
        "（１）　結論",
        "以上による。",
    ]
    lines[3:3] = ["", "- 2 -", ""]
    assert split("\n".join(lines)) == [
        "第１　事案の概要",
        *PROSE * 2,
        "（１）　結論",
        "以上による。",
    ]


def test_english_words_are_not_glued_at_a_wrap():
    lines = [*wrap("".join(PROSE), 30)[:4], "あ" * 27 + "Supreme", "Courtの判断である。"]
    assert split("\n".join(lines))[-1].endswith("Supreme Courtの判断である。")


@pytest.mark.parametrize(
    "lines",
    [
        ["玉ねぎをみじん切りにして鍋に入れる", "人参を乱切りにしてから鍋に加える"] * 5,
        [
            "・玉ねぎをみじん切りにして鍋に入れる",
            "・人参を乱切りにしてから鍋に加える",
            "以上です。",
        ],
        [
            "契約の成立と代金の支払の時期について",
            PROSE[0],
            "引渡しの時期と危険の負担の範囲について",
            PROSE[1],
        ],
        PROSE,
    ],
)
def test_unwrapped_text_keeps_its_line_breaks(lines):
    assert split("\n".join(lines)) == lines


def test_text_with_no_breaks_is_cut_to_the_limit_without_loss():
    text = "".join(random.Random(0).choices("あいう漢字、", k=25_000)) + "ア" * 25_000
    sentences = split(text)
    assert "".join(sentences) == text
    assert max(map(len, sentences)) <= MAX_SENTENCE_CHARACTERS
    assert sentences[0].endswith("、")


TEXT = st.text(st.sampled_from("あがア漢ｶﾞ㍿a1１。．、「」）#@ 　\t\n\r\0\x1f\x0c𠮷"), max_size=300)


@given(
    st.text(st.sampled_from("かaｶﾞﾟ\u3099\u0301\u0323\u1100\u1161\u11a8㍿Ａ"), max_size=40)
    | st.text()
)
def test_nfkc_in_parts_is_nfkc(text):
    assert nfkc(text) == unicodedata.normalize("NFKC", text)


@given(TEXT)
def test_sentences_lose_nothing_but_whitespace(text):
    sentences = split(text)
    assert "".join("".join(sentences).split()) == "".join(text.replace("\0", "").split())
    assert all(sentence.strip() for sentence in sentences)


@given(TEXT | st.text(max_size=60))
def test_words_joined_are_the_sentence_less_whitespace(text):
    sentences = split(text)
    for sentence, words in zip(sentences, Handling().segment(sentences), strict=True):
        assert words.replace(" ", "") == "".join(unicodedata.normalize("NFKC", sentence).split())
