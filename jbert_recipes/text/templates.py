"""The visible text of Japanese Wikipedia's inline templates."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

MATH = "\ue000"  # stands for a formula until the text is cleaned

# Templates by the positional parameter that they show.
_SHOWS_FIRST = set(
    "仮リンク ill ill2 nowrap nobr small smaller small2 big larger sup sub em strong u "
    "underline del unicode polytonic ipa ipa2 inline-block jis2004フォント jis90フォント "
    "cp932フォント 補助漢字フォント 拡張漢字 読み 読み仮名_ruby ruby ルビ ruby-ja 高線 "
    "下げ核 傍点 mvar code abbr 簡体字 繁体字 ピン音 hebrew 要出典 要検証 独自研究 by 和暦 "
    "西暦 val nihongo ar de el en es fa fr he it ko la nl pl pt ru sv tr vi zh".split()
)
_SHOWS_LAST = {"font color", *"lang rtl-lang transl transliteration fontsize color audio".split()}
_SHOWS_SECOND = {"llang", "interlang", "linktext2"}
_BLOCKS = {"quote", "quotation", "cquote", "bquote", "blockquote", "引用", "indent", "ubl", "hlist"}
_FIXED = {"nbsp": " ", "!": "|", "=": "=", "snd": " – ", "ndash": "–", "mdash": "—", "'": "'"}
_DATES = {"生年月日と年齢", "死亡年月日と没年齢", "start date", "end date", "dts", "birth date"}
_RANGES = {"-", "–", "to", "and", "x", "×", "by", "or", "to(-)"}


def template_text(name: str, values: Mapping[str, Any], render: Callable[[Any], str]) -> str:
    """Return the text that a template shows, or an empty string if it is not a known inline one.

    Args:
        name: The template's name, as written.
        values: Its parameters by name. Positional ones are "1", "2" and so on.
        render: Turns a value into text. It is called only for values that are shown.
    """
    name, colon, argument = name.strip().partition(":")
    name = name.lower()
    count = max((int(key) for key in values if key.isdecimal() and len(key) < 3), default=0)

    def shown(key: int | str) -> str:
        return render(values[str(key)]).strip() if str(key) in values else ""

    if colon:
        return argument.strip() if name == "formatnum" else ""
    if name in ("仮リンク", "ill", "ill2") and "label" in values:
        return shown("label")
    if name.startswith("読み仮名"):
        return f"{shown(1)}（{shown(2)}）"
    if name in _SHOWS_FIRST or name.endswith("範囲") or re.match(r"(lang|ipa)-", name):
        return shown(1)
    if name in _SHOWS_LAST:
        return shown(count)
    if name in _SHOWS_SECOND:
        return shown(count if name == "interlang" else 2)
    if name in _BLOCKS:
        parts: Iterable[int | str] = (
            range(1, count + 1) if name in ("ubl", "hlist") else ("text", "quote", 1)
        )
        return "\v" + "\v".join(map(shown, parts)) + "\v"
    if name in ("convert", "cvt"):
        is_range = shown(2) in _RANGES
        return f"{shown(1)}〜{shown(3)}{shown(4)}" if is_range else shown(1) + shown(2)
    if name in ("frac", "sfrac", "分数"):
        numbers = [shown(n) for n in range(1, count + 1)]
        return " ".join([*numbers[:-2], "/".join(["1", *numbers][-2:])]) if numbers else "/"
    if name in _DATES:
        first = 4 if name.startswith("死亡") else 1
        return "".join(
            shown(first + n) + unit for n, unit in enumerate("年月日") if shown(first + n)
        )
    if name in ("math", "tmath"):
        return MATH
    return _FIXED.get(name, "")
