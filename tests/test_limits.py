"""Damaged files and input past the stated limits."""

import gzip
import io
import os
import subprocess
import sys
import tarfile
import zipfile

import pytest
from saving_documents import saved, workbook, write

from jbert_recipes import JbertError, audit, load_corpus
from jbert_recipes.storage.cache import cache_root

MEGABYTE = b"a" * 10**6


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def tarred(members):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        for member, data in members:
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


def sparse(path, size, start=b""):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)


def declared_bomb(path):
    member = tarfile.TarInfo("a.txt")
    member.size = 10**12
    path.write_bytes(gzip.compress(member.tobuf() + MEGABYTE))


def far_corner(path):
    book = workbook([["text"], ["文"]])
    book.active["XFD1000000"] = 1
    path.write_bytes(saved(book))


def nested(path):
    content = zipped({"a.txt": "文"})
    for _ in range(3):
        content = zipped({"inner.zip": content})
    path.write_bytes(content)


TOO_MUCH = {
    "a.txt": (lambda path: sparse(path, 10**9), "over the limit of 250 MB"),
    "a.jsonl": (lambda path: sparse(path, 10**9, b'{"text": "'), "line 1 is over the limit of 250"),
    "a.csv": (lambda path: sparse(path, 10**9, b"text\n"), "line 2 is over the limit of 250 MB"),
    "a.html": (lambda path: sparse(path, 10**8), "over the limit of 25 MB"),
    "a.txt.gz": (
        lambda path: path.write_bytes(gzip.compress(MEGABYTE) * 5000),
        "100 times its size",
    ),
    "a.tar.gz": (declared_bomb, "100 times its size"),
    "a.zip": (nested, "packed more than 3 deep"),
    "a.xlsx": (far_corner, "over 20,000,000 cells"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with RLIMIT_DATA")
@pytest.mark.parametrize("name", TOO_MUCH)
def test_too_much_is_refused_within_a_gigabyte(name, tmp_path):
    make, message = TOO_MUCH[name]
    make(tmp_path / name)
    code = (
        "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)); "
        "from jbert_recipes.cli.main import run; run()"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, "dataset", name, "--out", "out"],
        cwd=tmp_path,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert message in done.stderr.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert not list(cache_root().glob("*.partial"))


def test_no_member_is_written_by_its_name(tmp_path):
    outside = tmp_path / "outside.txt"
    link = tarfile.TarInfo("link.txt")
    link.type, link.linkname = (
        tarfile.SYMTYPE,
        str(write(tmp_path, {"secret.txt": "秘"}) / "secret.txt"),
    )
    names = [str(outside), "../../outside.txt", "a/../../outside.txt"]
    files = {"a.zip": zipped(dict.fromkeys(names, "文"))}
    files["b.tar"] = tarred([(link, b""), *((tarfile.TarInfo(n), "文".encode()) for n in names)])
    assert list(load_corpus(write(tmp_path / "x/corpus", files))["text"]) == ["文"] * 6
    assert not [*tmp_path.rglob("outside.txt"), *cache_root().parent.rglob("outside.txt")]


DAMAGED = {
    "1234.txt": "これは正しい日本語の文です。".encode() + b"\xff\xfe\xfd",
    "1234.zip": zipped({"a.txt": "文"})[:-30],
    "1234.txt.gz": gzip.compress("文".encode() * 99)[:-9],
    "1234.txt.bz2": b"BZh9 not really",
    # Cut between two members, where tarfile sees nothing wrong.
    "1234.tar": tarred([(tarfile.TarInfo(f"{n}.txt"), b"a") for n in range(2)])[:1024],
}


@pytest.fixture(scope="module")
def thousands(tmp_path_factory):
    files = {f"{n:04}a.txt": f"文書{n}。" for n in range(2000)}
    return write(tmp_path_factory.mktemp("thousands"), files)


@pytest.mark.parametrize("name", [*DAMAGED, "1234.md"])
def test_one_damaged_file_among_thousands_is_named_and_can_be_left_out(name, thousands):
    if name in DAMAGED:
        write(thousands, {name: DAMAGED[name]})
    else:
        (thousands / name).symlink_to("nowhere")
    try:
        with pytest.raises(JbertError, match=f"^{name}.*--skip-bad"):
            load_corpus(thousands)
        figures = audit(thousands, skip_bad=True)
    finally:
        (thousands / name).unlink()
    assert figures["documents"] == 2000
    [named] = figures["skipped"]["bad input"]
    assert named.startswith(name)
