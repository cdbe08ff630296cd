"""Cutting long text into pieces of a limited length."""

from collections.abc import Iterator


def cut_at_marks(text: str, limit: int, marks: str, in_bytes: bool = False) -> Iterator[str]:
    """Cut a text into pieces, each of which ends after the last mark that fits, or at the limit.

    Args:
        text: The text to cut. The pieces, joined, are this text.
        limit: The maximum length of a piece.
        marks: The characters after which a piece may end.
        in_bytes: Whether `limit` counts UTF-8 bytes instead of characters.
    """
    start = 0
    while start < len(text):
        piece = text[start : start + limit]
        if in_bytes:
            piece = piece.encode()[:limit].decode(errors="ignore")
        if start + len(piece) < len(text):
            piece = piece[: max(map(piece.rfind, marks)) + 1 or None]
        yield piece
        start += len(piece)
