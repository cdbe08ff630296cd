"""Downloading a corpus's source into the cache, whole or not at all."""

import http.client
import os
import posixpath
import string
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Sequence
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from sys import version_info

from jbert_recipes.errors import JbertError
from jbert_recipes.progress import bar, say
from jbert_recipes.storage.cache import cache_folder, cached

_TIMEOUT_SECONDS, _BLOCK_BYTES = 60, 2**18
_CONTACT = "JBERT_CONTACT"


def is_url(text: str) -> bool:
    """Return whether `text` is an HTTP or HTTPS address."""
    return text.lower().startswith(("http://", "https://"))


def download(urls: Sequence[str]) -> Path:
    """Download `urls`, and return the file, or a folder if there are several.

    They are fetched only once, and later releases use them too.
    """

    def fetch_all(folder: Path) -> None:
        for url in urls:
            _fetch(url, folder / _file_name(url))

    if (folder := cache_folder("download", list(urls), lasting=True)).exists():
        say(f"Using the earlier download in {folder}; delete it to download again.")
    cached("download", list(urls), fetch_all, lasting=True)
    return folder / _file_name(urls[0]) if len(urls) == 1 else folder


def _file_name(url: str) -> str:
    name = posixpath.basename(urllib.parse.unquote(urllib.parse.urlsplit(url).path))
    return name.replace("\\", "_").lstrip(".") or "download"


def _user_agent() -> str:
    """Return the User-Agent header, in the form that Wikimedia's policy asks for.

    Its contact is the e-mail address or URL in the environment variable `JBERT_CONTACT`.
    """
    contact = urllib.parse.quote(os.environ.get(_CONTACT, "").strip(), f"{string.punctuation} ")
    client = f"jbert-recipes/{version('jbert-recipes')} ({contact or 'corpus download'})"
    return f"{client} Python-urllib/{version_info.major}.{version_info.minor}"


def _fetch(url: str, path: Path) -> None:
    request = urllib.request.Request(
        urllib.parse.quote(url, safe=":/?&=%#+@,;"), headers={"User-Agent": _user_agent()}
    )
    advice = "try again, or download it yourself and give it with --source"
    try:
        with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
            size = response.length
            is_page = response.headers.get_content_type() == "text/html"
            if is_page and not path.suffix.lower().startswith(".htm"):
                raise JbertError(f"{url} gave a web page instead of the file; {advice}")
            with path.open("wb") as file, bar(path.name, size, "B", unit_scale=True) as progress:
                while block := response.read(_BLOCK_BYTES):
                    progress.update(file.write(block))
                if size is not None and file.tell() < size:
                    raise JbertError(
                        f"{url} was cut off at {file.tell():,} of {size:,} bytes; {advice}"
                    )
    except http.client.IncompleteRead:
        raise JbertError(f"{url} was cut off; {advice}") from None
    except (OSError, http.client.HTTPException, ValueError) as error:
        is_refused = getattr(error, "code", 0) in (
            HTTPStatus.FORBIDDEN,
            HTTPStatus.TOO_MANY_REQUESTS,
        )
        if is_refused and not os.environ.get(_CONTACT):
            advice = f"set {_CONTACT} to your e-mail address for the server's owners and {advice}"
        raise JbertError(f"cannot download {url}: {error}; {advice}") from None
