"""Vertical PDFs, written in each of the ways that programs write them."""

import random

import pytest
from saving_documents import drawn_pdf, pdf, shown, write

from jbert_recipes.corpus.files.file import File
from jbert_recipes.corpus.formats.pdf import pdf_content

PARAGRAPHS = [
    "村の水車は去年の秋から止まったままになっている。",
    "修理を頼める職人が近くにいないため、役場は隣の県まで探しに出かけた。",
    "春には再び回る見込みだ。",
]


@pytest.fixture
def read(tmp_path):
    return lambda content: pdf_content(File.at(write(tmp_path, {"a.pdf": content}) / "a.pdf")).text


def at(x, y, text, font="H", size=10):
    return f"BT /{font} {size} Tf {x} {y} Td {shown(text)}ET "


def in_vertical_font(x, y, text, size=10):
    return at(x, y, text, "V", size)


def one_by_one(x, y, text, size=10):
    places = enumerate(text, 1)
    return "".join(at(x - size / 2, y - n * size, letter, "H", size) for n, letter in places)


def columns(paragraphs, height):
    return [text[n : n + height] for text in paragraphs for n in range(0, len(text), height)]


def tier(draw, texts, top=700):
    return [draw(500 - 17 * n, top, text) for n, text in enumerate(texts)]


ways = pytest.mark.parametrize("draw", [in_vertical_font, one_by_one])


@ways
@pytest.mark.parametrize("seed", range(25))
def test_columns_are_read_from_the_right_in_whatever_order_they_are_drawn(read, draw, seed):
    chance = random.Random(seed)
    paragraphs = [
        "".join(chance.choices("山川の水を見るカメラ", k=chance.randint(25, 70))) + "。"
        for _ in range(chance.randint(1, 4))
    ]
    drawn = tier(draw, columns(paragraphs, chance.randint(12, 24)))
    chance.shuffle(drawn)
    assert read(drawn_pdf("".join(drawn))) == "\n".join(paragraphs)


@ways
def test_a_sentence_goes_on_over_tiers_and_pages(read, draw):
    texts = columns(PARAGRAPHS, 10)
    first = "".join(tier(draw, texts[2:5], top=560) + tier(draw, texts[:2]))
    pages = first + at(300, 30, "12"), "".join(tier(draw, texts[5:]))
    assert read(drawn_pdf(*pages)).split("\n") == [*PARAGRAPHS[:2], "12", PARAGRAPHS[2]]


@ways
def test_ruby_is_left_out_and_a_page_header_comes_first(read, draw):
    body = tier(draw, columns(PARAGRAPHS, 15))
    body.insert(1, draw(507.5, 680, "すいしゃ", size=5))
    assert read(drawn_pdf("".join(body) + at(400, 760, "村だより"))).split("\n") == [
        "村だより",
        *PARAGRAPHS,
    ]


@ways
@pytest.mark.parametrize("matrix", ["0 1 -1 0 750 0", "0 -1 1 0 -200 600", ".5 0 0 .5 0 0"])
def test_a_page_may_be_turned_or_scaled(read, draw, matrix):
    drawn = "".join(reversed(tier(draw, columns(PARAGRAPHS, 15))))
    assert read(drawn_pdf(f"{matrix} cm {drawn}")).split("\n") == PARAGRAPHS


@pytest.mark.parametrize("step", [13, 16, 20])
def test_characters_may_be_spaced_out(read, step):
    def spaced(x, y, text):
        return "".join(at(x, y - n * step, letter) for n, letter in enumerate(text))

    page = "".join(tier(spaced, columns(PARAGRAPHS, 12)))
    assert read(drawn_pdf(page)) == "\n".join(PARAGRAPHS)


def test_bold_type_that_is_drawn_twice_is_read_once(read):
    page = "".join(tier(one_by_one, columns(PARAGRAPHS, 12)))
    assert read(drawn_pdf(f"{page}1 0 0 1 0.3 0 cm {page}")) == "\n".join(PARAGRAPHS)


def test_digits_side_by_side_stay_in_their_column(read):
    digits = at(495, 660, "1") + at(500, 660, "2")
    drawn = one_by_one(500, 700, "祭りは") + digits + one_by_one(500, 660, "月に開く。")
    assert read(drawn_pdf(drawn)) == "祭りは12月に開く。"


def test_horizontal_lines_stay_as_they_are(read):
    lines = [*PARAGRAPHS, "甲", "乙", "丙", "丁"]
    assert read(pdf(lines[:1], lines[1:])) == "\n".join(lines)


def test_a_horizontal_table_of_single_characters_keeps_its_rows(read):
    rows = ["甲 男", "乙 女", "丙 男", "丁 女"]
    cells = [at(20, 780 - 12 * n, r[0]) + at(80, 780 - 12 * n, r[2]) for n, r in enumerate(rows)]
    drawn = at(20, 800, "名簿は次の通り。") + "".join(cells)
    assert read(drawn_pdf(drawn)).split("\n") == ["名簿は次の通り。", *rows]


def test_radicals_in_a_pdf_become_kanji(read):
    assert read(pdf(["\u2ed1い\u2f49\u2f47"])) == "長い月日"
