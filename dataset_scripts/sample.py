"""Synthetic recipes and shogi commentary, filled in from templates, with classes and entities."""

import random
import re
from collections.abc import Iterator
from typing import override

from jbert_recipes.corpus.builder import CorpusBuilder
from jbert_recipes.corpus.documents import Document, Entity
from jbert_recipes.corpus.read_tasks import Part
from jbert_recipes.corpus.sources.scripts import About

DOCUMENTS = 800

ENTITIES = {
    "食材": "玉ねぎ 人参 じゃがいも 大根 ごぼう 豚肉 鶏もも肉 牛肉 鮭 なす かぼちゃ 白菜 豆腐",
    "調味料": "醤油 みりん 味噌 塩 こしょう 酒 ごま油 だし汁 酢 しょうが",
    "甘味": "砂糖 はちみつ 生クリーム チョコレート あんこ いちご りんご 抹茶 きな粉 バター",
    "道具": "鍋 フライパン ボウル 木べら ざる 耐熱皿 包丁 バット",
    "分量": "大さじ1 大さじ2 小さじ1 小さじ半分 100グラム 200グラム 少々 ひとつまみ",
    "時間": "3分 5分 10分 15分 20分 30分 1時間",
    "手番": "先手 後手 挑戦者 名人",
    "駒": "歩 香 桂 銀 金 角 飛車 馬 竜 と金",
    "位置": "７六 ３四 ２四 ５五 ６五 ８六 ４四 ３三 ７七 ２二 ５三 ８八",
    "戦型": "四間飛車 三間飛車 中飛車 角換わり 相掛かり 横歩取り 棒銀",
    "囲い": "矢倉 美濃囲い 穴熊 銀冠 雁木 舟囲い",
}
_KITCHEN = [
    "{道具}はあらかじめ用意しておきます。",
    "{時間}ほどたったら、一度様子を見てください。",
    "味を見て、足りなければ{調味料}を{分量}足します。",
    "器に盛りつけたら出来上がりです。",
]
_BOARD = [
    "{手番}は{時間}考えて{位置}{駒}と指した。",
    "控室では{位置}{駒}が有力と見られていた。",
    "形勢はまだ互角だろう。",
    "{手番}は「難しい局面だった。」と振り返った。",
]
# Each class has sentences of its own, and shares others with its neighbour.
CLASSES = {
    "おかず": (
        _KITCHEN,
        [
            "{食材}は皮をむき、食べやすい大きさに切ります。",
            "{道具}に油を熱し、{食材}を中火で炒めます。",
            "{調味料}を{分量}加えて、弱火で{時間}煮込みます。",
            "{食材}に火が通ったら、{調味料}で味を調えます。",
            "あくを取りながら、{食材}が柔らかくなるまで煮ます。",
            "{食材}と{食材}に{調味料}をもみ込み、下味をつけます。",
        ],
    ),
    "お菓子": (
        _KITCHEN,
        [
            "{道具}に卵と{甘味}を入れて、白っぽくなるまで泡立てます。",
            "薄力粉をふるい入れ、{甘味}を{分量}加えてさっくり混ぜます。",
            "生地を型に流し、オーブンで{時間}焼きます。",
            "粗熱が取れたら、冷蔵庫で{時間}冷やし固めます。",
            "仕上げに{甘味}と{甘味}を飾ります。",
            "{甘味}は湯せんにかけて、なめらかに溶かします。",
        ],
    ),
    "将棋の序盤": (
        _BOARD,
        [
            "戦型は{戦型}に決まった。",
            "{手番}は{囲い}に組んで、じっくりした駒組みを目指す。",
            "{位置}{駒}は定跡どおりの一手で、前例も多い。",
            "{手番}の{戦型}に対して、{手番}は{囲い}を選んだ。",
            "{駒}を繰り出し、仕掛けの機会をうかがっている。",
            "端歩を突き合って、互いに陣形を整えた。",
        ],
    ),
    "将棋の終盤": (
        _BOARD,
        [
            "{位置}{駒}が厳しい王手で、{手番}の玉に逃げ場がない。",
            "{駒}を捨てたのが決め手となり、{囲い}は崩れた。",
            "持ち駒に{駒}と{駒}があれば、即詰みがある。",
            "{手番}は秒読みに追われながら{位置}{駒}と受けた。",
            "この手を見て{手番}が投了した。",
            "{位置}の{駒}がよく利いていて、寄せ合いは一手勝ちだ。",
        ],
    ),
}


def _documents() -> Iterator[Document]:
    rng = random.Random(0)
    for number in range(DOCUMENTS):
        label = list(CLASSES)[number % len(CLASSES)]
        shared, specific = CLASSES[label]
        templates = rng.sample(shared + specific, rng.randint(4, 9))
        text = ""
        entities = []
        # Splitting on a captured group puts the slots at the odd places.
        for position, piece in enumerate(re.split(r"\{(.+?)\}", "".join(templates))):
            if position % 2:
                name = rng.choice(ENTITIES[piece].split())
                entities.append(Entity(start=len(text), end=len(text) + len(name), label=piece))
                piece = name
            text += piece
        identifier = f"sample-{number:03}"
        yield Document(identifier, text, origin=identifier, label=label, entities=entities)


class Sample(CorpusBuilder):
    """Generates the same 800 documents each time."""

    ABOUT = About(
        description="Synthetic recipes and shogi commentary, filled in from templates",
        terms="Apache-2.0",
        licence="apache-2.0",
    )
    COLUMNS = ("label", "entities")
    # Stands for the text in runs' records, so it is to change when the text does, and only then.
    SYNTHETIC_ID = "5ae0e69de0858f8a23c3cc3e48cbfd0f96de68e5e36c21a9648600a39c4ff031"

    @override
    def generate(self) -> list[Part]:
        return [Part(0, _documents)]
