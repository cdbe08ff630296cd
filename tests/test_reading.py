import gzip
import io
import json
import runpy
import tarfile
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jbert_recipes import JbertError, load_corpus
from jbert_recipes.corpus.documents import ReadOptions
from jbert_recipes.corpus.files.limits import MAX_DOCUMENT_BYTES
from jbert_recipes.corpus.formats.json_files import json_documents
from jbert_recipes.corpus.sources.scripts import script_paths
from jbert_recipes.storage import shards
from jbert_recipes.text.sentences import SentenceRules, split_sentences

FILES = {
    "将棋/一局目.txt": "先手は矢倉に組んだ。\n後手は銀を繰り出した。\n",
    "料理/肉じゃが.txt": "玉ねぎを切ります。\n鍋で十分ほど煮込みます。\n",
}
EXPECTED = [(name[:-4], text, name.split("/")[0]) for name, text in FILES.items()]


def rows(corpus, **options):
    return [(row["id"], row["text"], row["label"]) for row in load_corpus(corpus, **options)]


def write_folder(folder, files, encoding="utf-8", newline="\n"):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.replace("\n", newline).encode(encoding))
    return folder


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932", "euc-jp"])
def test_every_way_of_saving_gives_the_same_documents(tmp_path, encoding, newline):
    assert rows(write_folder(tmp_path / "文書", FILES, encoding, newline)) == EXPECTED
    lines = [
        json.dumps({"ID": i, "本文": t, "Label": c}, ensure_ascii=False) for i, t, c in EXPECTED
    ]
    write_folder(tmp_path, {"行.JSONL": "\n\n".join(lines)}, encoding, newline)
    assert rows(tmp_path / "行.JSONL") == EXPECTED


@pytest.mark.parametrize("form", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_a_tar_in_any_order_is_the_folder(tmp_path, form):
    litter = {"__MACOSX/._a.txt": "x", ".DS_Store": "x", "README.txt": "x", "図.png": "x"}
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz", format=form) as archive:
        for name, text in reversed((FILES | litter).items()):
            member = tarfile.TarInfo(f"./コーパス/{name}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    assert rows(tmp_path / "a.tar.gz") == EXPECTED


def test_a_windows_zip_keeps_its_japanese_names(tmp_path):
    # zipfile marks every name that is not ASCII as UTF-8, so the real names are put in afterwards.
    names = {
        chr(ord("Q") + number) * len(name.encode("cp932")): name
        for number, name in enumerate(FILES)
    }
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for placeholder, name in names.items():
            archive.writestr(placeholder, FILES[name].encode("cp932"))
    data = (tmp_path / "a.zip").read_bytes()
    for placeholder, name in names.items():
        data = data.replace(placeholder.encode(), name.encode("cp932"))
    (tmp_path / "a.zip").write_bytes(data)
    assert rows(tmp_path / "a.zip") == EXPECTED


def test_large_compressed_lines_keep_their_order_and_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_BYTES", 600)
    lines = [json.dumps({"text": f"文書{n}。"}) for n in range(200)]
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    assert rows(tmp_path / "a.jsonl.gz", workers=2) == [
        (f"a.jsonl:{n + 1}", f"文書{n}。", None) for n in range(200)
    ]
    lines[150] = "{"
    (tmp_path / "b.jsonl").write_text("\n".join(lines))
    with pytest.raises(JbertError, match=r"b\.jsonl, line 151"):
        load_corpus(tmp_path / "b.jsonl", workers=2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"text": "x"', "not a line of JSON"),
        (b'["x"]', "expected an object"),
        (b'{"body": "x"}', "among body; name one with --text-column"),
        (b'{"text": 3}', "not a string"),
        (b'{"text": "\\ud800"}', "half of a character"),
    ],
)
def test_bad_lines_are_named_or_skipped(tmp_path, capsys, line, message):
    good = '{"text": "これは正しい日本語の行です。"}\n'.encode()
    (path := tmp_path / "a.jsonl").write_bytes(good + line + b"\n" + good)
    with pytest.raises(JbertError, match=rf"a\.jsonl, line 2: .*{message}"):
        load_corpus(path)
    assert len(load_corpus(path, skip_bad=True)) == 2
    assert "Skipped bad input (1): a.jsonl, line 2" in capsys.readouterr().err


def test_a_damaged_archive_is_refused(tmp_path):
    with tarfile.open(tmp_path / "a.tar.xz", "w:xz") as archive:
        archive.add(write_folder(tmp_path / "文書", FILES), "文書")
    (tmp_path / "b.tar.xz").write_bytes((tmp_path / "a.tar.xz").read_bytes()[:-90])
    with pytest.raises(JbertError, match="cannot be unpacked"):
        load_corpus(tmp_path / "b.tar.xz")


def test_a_document_over_the_limit_is_refused(tmp_path):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(MAX_DOCUMENT_BYTES + 1)
    with pytest.raises(JbertError, match=r"huge\.txt is over the limit of 250 MB"):
        load_corpus(tmp_path)


def test_a_changed_file_is_read_again(tmp_path):
    assert rows(write_folder(tmp_path, {"a.txt": "前の文。"})) == [("a", "前の文。", None)]
    assert rows(write_folder(tmp_path, {"a.txt": "後の文。"})) == [("a", "後の文。", None)]


@given(st.text(), st.booleans())
def test_any_json_string_survives(text, escaped):
    line = json.dumps({"text": text, "label": [1.0]}, ensure_ascii=escaped)
    [document] = json_documents([json.loads(line)], "a", ReadOptions())
    assert (document.text, document.label) == (text.replace("\r\n", "\n"), "1")


def test_a_judgments_caption_is_taken_out_of_its_sentence(tmp_path):
    sentence = "上告人は、被上告人との間で、本件建物を建築する旨の請負契約を締結した" * 4 + "。"
    lines = [sentence[start : start + 37] for start in range(0, len(sentence), 37)]
    lines[2:2] = [
        "令和３年（受）第１号 損害賠償請求事",
        "件 ",
        "令和５年１月２日 第一小法廷判決 ",
        "- 2 -",
    ]
    write_folder(
        tmp_path, {"1.txt": "\n".join(["　　主　　　文", *lines, "裁判官　　甲　野　太　郎"])}
    )
    [document] = load_corpus(f"judgments:{tmp_path}")
    assert split_sentences(document["text"], SentenceRules()) == [
        "主文",
        sentence,
        "裁判官 甲野太郎",
    ]


def test_the_samples_spans_point_at_their_entities(sample):
    entities = runpy.run_path(str(script_paths()["sample"]))["ENTITIES"]
    spans = [(row["text"], span) for row in sample for span in row["entities"]]
    assert len(spans) > len(sample)
    assert all(text[s["start"] : s["end"]] in entities[s["label"]].split() for text, s in spans)


def test_working_with_a_loaded_corpus_leaves_it_as_it_was(jsonl):
    path = jsonl([{"text": f"{number}番目の文書。"} for number in range(9)])
    before = list(load_corpus(path))
    load_corpus(path).shuffle(0).map(lambda row: {"text": "別の文書。"})
    assert list(load_corpus(path)) == before


def test_a_bad_line_of_a_large_file_is_named_while_workers_read_other_files(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_BYTES", 2000)
    for number in range(40):
        (tmp_path / f"{number}.txt").write_text("短い文書。", "utf-8")
    (tmp_path / "z.jsonl").write_text('{"text": "a row"}\n' * 200 + "{\n")
    with pytest.raises(JbertError, match=r"z\.jsonl, line 201"):
        load_corpus(tmp_path, workers=2)
    assert len(load_corpus(tmp_path, workers=2, skip_bad=True)) == 240
