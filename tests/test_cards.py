import json
import re
import shutil

import pytest
from huggingface_hub import DatasetCard, ModelCard
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from jbert_recipes import card, dataset, ner, tokenize
from jbert_recipes.publishing.card_merge import Card
from jbert_recipes.publishing.cards import escape_markdown

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
NASTY = [
    "<img src=x onerror=y>",
    "a|b **c** [d](e) `f`",
    "x: y\n---\nlicense: mit",
    "{{ 7*7 }} {0}",
]


def run_snippets(folder, monkeypatch):
    monkeypatch.chdir(folder)
    snippets = re.findall(r"```python\n(.*?)```", (folder / "README.md").read_text("utf-8"), re.S)
    assert snippets
    for snippet in snippets:
        exec(snippet, {})


def shown_texts(markdown):
    """The stretches that have nothing in them but text."""
    inline = (token.children for token in MARKDOWN.parse(markdown) if token.type == "inline")
    return [
        "".join(t.content for t in parts)
        for parts in inline
        if all(t.type == "text" for t in parts)
    ]


@pytest.mark.parametrize("model", ["pretrained", "classifier", "tagger"])
def test_a_models_card_in_both_languages(request, model, tmp_path, monkeypatch, capsys):
    folder = shutil.copytree(request.getfixturevalue(model), tmp_path / "model")
    metrics = json.loads((folder / "metrics.json").read_text("utf-8"))
    english = (folder / "README.md").read_text("utf-8")
    for language, heading in (("ja", "## 制限事項"), ("en", "## Limits")):
        loaded = ModelCard.load(card(folder, language=language))
        results = {result.metric_type: result.metric_value for result in loaded.data.eval_results}
        assert results == pytest.approx(metrics["test"], abs=1e-4)
        assert (loaded.data.language, loaded.data.license, loaded.data.base_model) == (
            "ja",
            "unknown",
            None,
        )
        assert heading in loaded.text
        assert f"{next(iter(metrics['test'].values())):.4f}" in loaded.text
        assert "<table>" in MARKDOWN.render(loaded.text)
        assert not any("|" in text for text in shown_texts(loaded.text))  # as in a broken table
        capsys.readouterr()
        run_snippets(folder, monkeypatch)
        assert "score" in capsys.readouterr().out
    assert (folder / "README.md").read_text("utf-8") == english


def test_a_users_edits_survive(tagger, tmp_path):
    path = shutil.copytree(tagger, tmp_path / "model") / "README.md"
    text = path.read_text("utf-8").replace("license: unknown", "license: mit\nwidget:\n- text: 例")
    text = text.replace("## Data\n", "## Data\n\n院内の記録です。\n").replace(
        "\n- jbert-recipes", "\n- ours"
    )
    text = re.sub(r"Weights can memorise.*\n", "", text) + "\n## Contact\n\nAsk us.\n"
    path.write_text(text, "utf-8-sig", newline="\r\n")
    for language in ("ja", None, "en", "ja"):
        card(path.parent, language=language)
    loaded = ModelCard.load(path)
    assert (loaded.data.license, loaded.data.tags, loaded.data.widget) == (
        "mit",
        ["ours"],
        [{"text": "例"}],
    )
    assert "## データ\n\n院内の記録です。\n" in loaded.text
    assert loaded.text.count("## Contact\n\nAsk us.") == 1
    assert "記憶" not in loaded.text
    assert "## Limits" not in loaded.text
    assert ModelCard.load(card(path.parent, license="apache-2.0")).data.license == "apache-2.0"


LINES = st.lists(st.sampled_from(["", "a", "b", "c", "d"]), max_size=8).map(
    lambda lines: ["#", *lines, "."]
)


@given(LINES, LINES, st.lists(st.tuples(st.integers(0, 9), st.booleans()), max_size=4))
def test_every_line_that_a_user_adds_is_kept_once(old, new, edits):
    first, second = (Card.generated({}, "\n".join(version)) for version in (old, new))
    lines = list(first.lines)
    for number, (place, replaces) in enumerate(edits):
        lines[place : place + replaces] = [f"mine {number}"]
    edited = Card.parse(str(Card({}, lines, first.wrote)))
    assert first.with_edits_of(edited).lines == lines
    merged = second.with_edits_of(edited).lines
    assert [line for line in merged if "mine" in line] == [line for line in lines if "mine" in line]
    assert edits or merged == second.lines


def test_a_datasets_card_follows_its_rows_and_keeps_its_edits(
    pretrained, jsonl, tmp_path, monkeypatch, capsys
):
    out, rows = (
        tmp_path / "rows",
        [{"text": f"文{n}", "label": name} for n, name in enumerate(NASTY)],
    )
    dataset(jsonl(rows[:2]), out=out, license="cc0-1.0", language="ja")
    path = out / "README.md"
    path.write_text(
        path.read_text("utf-8").replace("## 内容", "私たちの説明。\n\n## 内容"), "utf-8"
    )
    dataset(jsonl(rows), out=out)
    loaded = DatasetCard.load(path)
    assert (loaded.data.license, loaded.data.task_categories) == (
        "cc0-1.0",
        ["text-classification"],
    )
    assert "私たちの説明。" in loaded.text
    assert ("文書 4 件" in loaded.text, "文書 2 件" in loaded.text) == (True, False)
    assert {" ".join(name.split()) for name in NASTY} <= set(shown_texts(loaded.text))
    tokenize(out, model=pretrained, out=tmp_path / "ids")
    for folder in (out, tmp_path / "ids"):
        run_snippets(folder, monkeypatch)
        assert "num_rows: 4" in capsys.readouterr().out


def test_a_card_from_before_the_list_of_lines_loses_nothing(jsonl, tmp_path):
    dataset(jsonl([{"text": "一"}]), out=tmp_path / "rows")
    path = tmp_path / "rows/README.md"
    path.write_text(re.sub("<!--.*-->", "Our note.", path.read_text("utf-8")), "utf-8")
    dataset(jsonl([{"text": "二"}]), out=tmp_path / "rows")
    assert "Our note." in path.read_text("utf-8")


def test_labels_and_corpus_names_stay_text(pretrained, jsonl, tmp_path):
    (script := tmp_path / "own.py").write_text(
        "from jbert_recipes.scripting import About, CorpusBuilder\n"
        f"class Own(CorpusBuilder):\n    ABOUT = About(*{NASTY!r})\n"
    )
    data = jsonl({"text": f"先手{n}。", "label": [[0, 2, NASTY[n % 4]]]} for n in range(20))
    ner(model=pretrained, data=f"{script}:{data}", out=tmp_path / "out", epochs=1)
    loaded = ModelCard.load(tmp_path / "out/README.md")
    plain, shown = [" ".join(name.split()) for name in NASTY], shown_texts(loaded.text)
    assert set(plain) <= set(shown)
    assert "{0} ({2}). Terms: {1}".format(*plain) in MARKDOWN.render(loaded.text).replace(
        "&lt;", "<"
    ).replace("&gt;", ">")
    assert "<img src=x" not in MARKDOWN.render(loaded.text)
    assert loaded.data.license == "unknown"


@given(st.text(st.sampled_from("a1 .-+)*_#<>&[]!|`~\\=:/あ\n"), min_size=1).filter(str.strip))
def test_any_string_stays_text(value):
    plain = " ".join(value.split())
    assert shown_texts(escape_markdown(value)) == [plain]
    assert MARKDOWN.parse(escape_markdown(value))[0].type == "paragraph_open"
    assert shown_texts(f"| h |\n|---|\n| {escape_markdown(value)} |") == ["h", plain]
