import csv

import openpyxl
import pytest
from openpyxl.utils.escape import unescape
from saving_documents import pdf

from jbert_recipes import JbertError, evaluate, predict
from jbert_recipes.inference.spreadsheets import entity_table

TEXT = "鍋に油を熱し、玉ねぎを中火で炒めます。"


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_an_entitys_row_has_its_context_columns_and_page(tagger, jsonl, tmp_path):
    (tmp_path / "a.pdf").write_bytes(pdf(["表紙です。"], [], [TEXT]))
    table = jsonl([{"text": TEXT, "担当": "=cmd()"}, {"text": TEXT, "label": "済", "担当": "007"}])
    predict(tagger, [tmp_path / "a.pdf", table], out=tmp_path / "a.csv", format="entities")
    rows = [row for row in rows_of(tmp_path / "a.csv") if row["entity"] == "玉ねぎ"]
    assert [(r["page"], r["担当"], r["input:label"]) for r in rows] == [
        ("3", "", ""),
        ("", "'=cmd()", ""),
        ("", "007", "済"),
    ]
    assert rows[1]["before"] + "玉ねぎ" + rows[1]["after"] == TEXT
    predict(tagger, table, out=tmp_path / "b.csv", format="entities", with_text=False)
    assert not {"担当", "before"} & rows_of(tmp_path / "b.csv")[0].keys()


def test_overlapping_entities_have_a_row_each():
    entities = [
        {"start": 1, "end": 5, "label": "法人", "text": "東京銀行", "attributes": {"否定": "yes"}}
        | {"attribute_scores": {"否定": 0.9}},
        {"start": 1, "end": 3, "label": "地名", "text": "東京"},
    ]
    header, *rows = entity_table([{"id": "1", "entities": entities, "text": "旧東京銀行へ"}], True)
    columns = dict(zip(header, zip(*rows, strict=True), strict=True))
    assert (columns["after"], columns["否定"]) == (("へ", "銀行へ"), ("yes", None))


@pytest.mark.parametrize("model", ["tagger", "classifier"])
def test_other_columns_do_not_spoil_reading_results_back(request, model, jsonl, tmp_path):
    model, out = request.getfixturevalue(model), tmp_path / "a.csv"
    predict(model, jsonl([{"本文": TEXT, "ラベル": "旧", "spans": [], "No": 1}]), out=out)
    assert rows_of(out)[0]["No"] == "1"
    scores = evaluate(model, out)
    assert scores.get("f1", scores.get("accuracy")) == 1


def test_a_workbook_keeps_text_as_text(tagger, classifier, jsonl, tmp_path):
    cells = {"a": "=1+1", "b": "007", "c": "#N/A", "d": "行\r\n\x0b_x000D_"}
    predict(tagger, jsonl([{"text": TEXT, **cells}]), out=tmp_path / "a.xlsx")
    header, row, *_ = openpyxl.load_workbook(tmp_path / "a.xlsx").active.rows
    found = {name.value: cell for name, cell in zip(header, row, strict=True)}
    assert {name: unescape(found[name].value) for name in cells} == cells
    assert {found[name].data_type for name in cells} == {"s"} and found["score"].data_type == "n"
    with pytest.raises(JbertError, match=r"row 2 .* Excel cannot hold"):
        predict(classifier, jsonl([{"text": TEXT, "a": "長" * 40_000}]), out=tmp_path / "b.xlsx")
    assert not (tmp_path / "b.xlsx").exists()
