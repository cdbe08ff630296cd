"""Keeping tokens from crossing the edges of named entities, without a word analyser.

A tokenizer that was learnt from raw Japanese has tokens such as `日本の` and `##スを`, and no tag
can mark an entity that ends inside one. Nearly all such edges lie where the script changes, so the
text is cut there before subwords are looked up. The cut is a pre-tokenizer in tokenizer.json, so
plain transformers applies it.
"""

import json

from jbert_recipes.tokens.hf_tokenizers import FastTokenizer

_KANJI, _HIRAGANA, _KATAKANA = r"\p{Han}", r"\p{Hiragana}", r"\p{Katakana}ーｰﾞﾟ"
_PARTICLES = "のはがをにでともやへか"
_RUNS = (
    # Hiragana stay with the kanji before them, as in 食べる, unless they begin like a particle.
    f"[{_KANJI}]+(?:(?![{_PARTICLES}])[{_HIRAGANA}]+)?",
    f"[{_HIRAGANA}]+",
    f"[{_KATAKANA}]+",
    rf"[^{_KANJI}{_HIRAGANA}{_KATAKANA}\P{{L}}]+",  # other letters
    r"\p{N}+",
    r"[^\p{L}\p{N}]",
)
_SPLIT = {
    "type": "Split",
    "pattern": {"Regex": rf"[▁ ]?(?:(?:{'|'.join(_RUNS)})\p{{M}}*)"},
    "behavior": "Isolated",
    "invert": False,
}


def split_at_script_changes(vocabulary: FastTokenizer) -> FastTokenizer:
    """Return `vocabulary` with the same ids, but cutting text where the script changes."""
    settings = vocabulary.settings()
    first = settings["pre_tokenizer"]
    steps = first.get("pretokenizers", [first]) if first else []
    if _SPLIT in steps:
        return vocabulary
    # Before the step that turns characters into bytes. Also before one that begins every word
    # with `▁`, since a tagger learns better when the runs are marked as words.
    later = (s["type"] == "ByteLevel" or s.get("prepend_scheme") == "always" for s in steps)
    position = next((n for n, is_later in enumerate(later) if is_later), len(steps))
    if any(step.get("add_prefix_space") for step in steps[position:]):
        return vocabulary  # it would put a space before every run
    steps.insert(position, _SPLIT)
    settings["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
    return FastTokenizer.from_json(json.dumps(settings), vocabulary.named_tokens, None)
