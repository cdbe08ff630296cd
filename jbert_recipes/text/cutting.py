"""Cutting text that is too long for what comes next."""

from collections.abc import Iterator


def cut(text: str, limit: int, marks: str, in_bytes: bool = False) -> Iterator[str]:
    """Pieces of up to `limit` characters or UTF-8 bytes.

    Each ends after the last of `marks` that fits, or else at the limit.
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
