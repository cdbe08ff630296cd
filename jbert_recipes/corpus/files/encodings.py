"""The encoding of a text file, chosen as in Firefox, by its detector chardetng."""

import codecs
import re
from typing import IO

import chardetng_py

# The encodings that are read without --encoding: the web's name, and Python's codec for it.
_CODECS = {"UTF-8": "utf-8", "Shift_JIS": "cp932", "EUC-JP": "euc_jp"}
_CODECS |= {"ISO-2022-JP": "iso2022_jp_ext"}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_ENCODING_NAMES = {"utf-8-sig": "utf-8", "euc_jp": "euc-jp", "iso2022_jp_ext": "iso-2022-jp"}
_SAMPLE_BYTES, _LINE_BYTES = 2000, 200_000
_ASCII = bytes(byte for byte in range(128) if byte != 0x1B)  # ISO-2022-JP shows by its escapes

# Banks' and old systems' tables have only half-width kana, whose bytes are also kanji in the other
# encoding. In cp932, a voicing mark (0xDE or 0xDF) follows only the kana that can take it.
_VOICED = re.compile(rb"[\xb3\xb6-\xc4\xca-\xce]\xde|[\xca-\xce]\xdf")
_KANA_IN_CP932 = re.compile(rb"(?:%s|[\0-\x7f\xa6-\xdd])*+" % _VOICED.pattern)
_KANA_IN_EUC = re.compile(rb"(?:[\0-\x7f]|\x8e[\xa1-\xdf])*+\x8e?")


class KanaOrKanji(Exception):
    """The bytes are half-width kana in one encoding and kanji in another, and too few to tell."""


def detect_codec(stream: IO[bytes], encoding: str | None = None) -> str | None:
    """Return the codec to read `stream` with, or None if it has none of the usual encodings.

    `encoding` is the user's choice, which replaces detection. A byte order mark wins over both.
    """
    start = stream.read(3)
    stream.seek(0)
    return (
        _BYTE_ORDER_MARKS.get(start)
        or _BYTE_ORDER_MARKS.get(start[:2])
        or encoding
        or _CODECS.get(_detect(stream))
    )


def encoding_name(codec: str) -> str:
    """Return the name of `codec` as a user would give it to `--encoding`."""
    return _ENCODING_NAMES.get(codec, codec)


def _detect(stream: IO[bytes]) -> str:
    sample, detector = _sample(stream), chardetng_py.EncodingDetector()
    detector.feed(sample, last=len(sample) < _SAMPLE_BYTES)
    guess = detector.guess(allow_utf8=True, tld=b"jp")
    if guess == "EUC-JP" and _KANA_IN_CP932.fullmatch(sample):
        return _if_sure("Shift_JIS", len(_VOICED.findall(sample)) >= 2)
    if guess == "Shift_JIS" and _KANA_IN_EUC.fullmatch(sample):
        return _if_sure("EUC-JP", sample.count(0x8E) >= 4)
    # It also answers Shift_JIS when nothing fits. The sample's last character may be cut.
    is_no_answer = guess == "Shift_JIS" and "\ufffd" in sample.decode("cp932", "replace")[:-1]
    return "" if is_no_answer else guess


def _if_sure(encoding: str, is_sure: bool) -> str:
    if not is_sure:
        raise KanaOrKanji
    return encoding


def _sample(stream: IO[bytes]) -> bytes:
    """Return the first text that is not plain ASCII, wherever in the file it is."""
    if len(sample := stream.read(_SAMPLE_BYTES)) < _SAMPLE_BYTES:
        return sample
    sample = b""
    stream.seek(0)
    while len(sample) < _SAMPLE_BYTES and (line := stream.readline(_LINE_BYTES)):
        if not line.isascii() or b"\x1b" in line:
            sample += line.lstrip(_ASCII)
            if not line.endswith(b"\n"):  # it may end inside a character
                sample += stream.readline(_SAMPLE_BYTES)
    return sample[:_SAMPLE_BYTES]
