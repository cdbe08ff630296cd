import pytest
from saving_documents import pdf

from jbert_recipes import JbertError
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.formats.vertical import PageLine, join_lines
from jbert_recipes.corpus.in_memory import documents_from

ROW = {"id": "7", "text": "鍋", "Code": " 007", "n": 2.0, "tags": ["和"], "none": None}


def test_other_columns_are_kept_only_when_asked_for():
    def cells(kept):
        return next(documents_from([ROW], ReadOptions(kept_columns=kept))).cells

    assert cells(()) == {}
    assert cells("others") == {"Code": " 007", "n": "2", "tags": '["和"]', "none": ""}
    assert cells(("code",)) == {"Code": " 007"}
    with pytest.raises(JbertError, match=r"no column cost .* --keep-column"):
        cells(("cost",))


def test_a_pdf_says_where_its_pages_start(tmp_path):
    (tmp_path / "a.pdf").write_bytes(pdf(["鍋に油を熱す。", "塩を振る。"], [], ["皿に盛る。"]))
    [document] = documents_from(tmp_path / "a.pdf", ReadOptions())
    starts = {page: offset for offset, page in document.pages}
    assert (starts[1], document.text[starts[3] :]) == (0, "皿に盛る。")


def test_a_sentence_that_runs_over_a_page_number_keeps_its_pages():
    lines = [PageLine("鍋に", 9, True, 1), PageLine("-1-", page=1), PageLine("油。", 9, False, 2)]
    assert join_lines(lines) == ("鍋に油。\n-1-", [(0, 1), (2, 2), (5, 1)])
