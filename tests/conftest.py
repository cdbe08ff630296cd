import json
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile(
    "seeded", derandomize=True, max_examples=150, deadline=None, database=None
)
settings.load_profile("seeded")
os.environ["HF_HUB_OFFLINE"] = "1"

CHECKOUT = Path(__file__).parent.parent


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["HF_HOME"] = str(tmp_path_factory.mktemp("キャッシュ"))


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("JBERT_TEST_DATA", CHECKOUT.parent / "shared" / "data"))
    if not (folder / "judgments.tar.xz").exists():
        pytest.skip("set JBERT_TEST_DATA to a folder with the real corpora")
    return folder


@pytest.fixture(scope="session")
def sample(private_cache):
    from jbert_recipes import load_corpus

    return load_corpus("sample").to_list()


@pytest.fixture(scope="session")
def pretrained(private_cache, tmp_path_factory):
    from jbert_recipes import pretrain

    out = tmp_path_factory.mktemp("事前学習") / "モデル"
    pretrain("demo", corpus="sample", out=out)
    return out


@pytest.fixture
def jsonl(tmp_path):
    def write(rows, name="rows.jsonl"):
        lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        (tmp_path / name).write_text(lines, "utf-8")
        return tmp_path / name

    return write
