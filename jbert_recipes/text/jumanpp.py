"""The Juman++ analyser (version 2), run through pyknp."""

import os
import re
import shutil
import signal
import subprocess
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import Any

from jbert_recipes.errors import JbertError, require
from jbert_recipes.text.analyser import Analyser
from jbert_recipes.text.cutting import cut_at_marks

MAX_BYTES = 4096  # Juman++ answers a longer line with an error and no words
TIMEOUT_SECONDS = 60
_INSTALL = "build version 2 from https://github.com/ku-nlp/jumanpp and put `jumanpp` on PATH"
# A word's line has the number of its part of speech in the fifth field. That tells the words `@`,
# `#` and `EOS` from other readings, comments and the end, where pyknp's own parser goes wrong.
_WORD = re.compile(r"^([^ \n]+) [^ \n]+ [^ \n]+ [^ \n]+ [0-9]+ [^ \n]+ [0-9]+ ", re.MULTILINE)
# An empty line also ends an answer. Otherwise pyknp would read a dead process until the timeout.
_END = r"^(EOS)?$"
_REFUSAL = "# ERROR"  # the answer to a line that it cannot analyse


def parse_words(output: str) -> list[str]:
    """Return the words in Juman++'s `output` for one sentence."""
    return _WORD.findall(output)


def _split_by_lengths(piece: str, words: list[str]) -> str | None:
    """Put spaces into `piece` at the lengths of `words`, or return None if they do not add up.

    The words themselves are not used, because some releases print `"`, `<` and `>` in full width.
    """
    runs = piece.split()
    text = "".join(runs)
    sizes = [len(part) for word in words if word != "\\␣" for part in word.split()]
    if sum(sizes) != len(text):
        return None
    ends = sorted({0, *accumulate(sizes), *accumulate(map(len, runs))})
    return " ".join(text[start:end] for start, end in pairwise(ends))


class Jumanpp(Analyser):
    """Splits sentences with the `jumanpp` program on PATH, and restarts it once if it fails."""

    def __init__(self) -> None:
        command = shutil.which("jumanpp")
        if command is None:
            raise JbertError(f"Juman++ is not installed: {_INSTALL}")
        self._command, self._version = command, _version(command)
        if re.search(r"(?i)juman\+\+\D*[01]\.", self._version):
            raise JbertError(f"{command} is {self._version}, which finds other words: {_INSTALL}")
        with warnings.catch_warnings(action="ignore"):
            # pyknp imports pkg_resources and distutils, which only these releases still provide.
            self._pyknp = require("pyknp", 'pyknp "setuptools<81"')
        self._running: Any = None
        self._started_by = os.getpid()

    def segment(self, sentence: str) -> str:
        """Return `sentence` with spaces between its words."""
        # Full-width spaces come back as they are, and cannot make a line a comment (`# …`).
        line = "\u3000".join(sentence.split())
        # As in JLBERT, a long line is cut at commas, or else at the limit.
        pieces = (piece.strip() for piece in cut_at_marks(line, MAX_BYTES, "、，", in_bytes=True))
        return " ".join(self._analyse(piece) for piece in pieces if piece)

    def _analyse(self, piece: str) -> str:
        for _ in range(2):
            juman, is_healthy = self._juman(), False
            try:
                with _restoring_alarm():
                    output = juman.juman_lines(piece)
                segmented = _split_by_lengths(piece, parse_words(output))
                is_healthy = segmented is not None or output.startswith(_REFUSAL)
                problem = "stopped or left text out"
            except subprocess.TimeoutExpired:
                problem = f"gave no answer in {TIMEOUT_SECONDS} seconds"
            except (OSError, UnicodeError, subprocess.CalledProcessError) as error:
                problem = f"failed ({error})"
            finally:
                # After Ctrl-C too, or the next sentence would get this one's answer.
                if not is_healthy and juman is self._running:
                    self._stop()
            if is_healthy:
                return segmented or self._analyse_halves(piece)
        raise JbertError(f"Juman++ {problem}, even after a restart, on: {piece[:40]}")

    def _analyse_halves(self, piece: str) -> str:
        """Analyse a refused line in two halves. Juman++ still runs, so a restart would not help."""
        if len(piece) == 1:
            raise JbertError(f"Juman++ cannot analyse {piece} (U+{ord(piece):04X})")
        halves = (half.strip() for half in cut_at_marks(piece, (len(piece) + 1) // 2, "、，"))
        return " ".join(self._analyse(half) for half in halves if half)

    def _juman(self) -> Any:
        # pyknp keeps one process running only where SIGALRM can time it out. Elsewhere it has to
        # start one for each line.
        alarm = _can_use_alarm()
        # A forked worker must not share its parent's pipes.
        if alarm and self._running and self._started_by == os.getpid():
            return self._running
        with warnings.catch_warnings(action="ignore"):
            juman = self._pyknp.Juman(
                self._command, timeout=TIMEOUT_SECONDS, pattern=_END, multithreading=not alarm
            )
        if alarm:
            self._running, self._started_by = juman, os.getpid()
        return juman

    def _stop(self) -> None:
        if child := self._running.analyzer.subprocess:
            child.process.kill()
            child.process.communicate()  # closes the pipes, even with input still unsent
        self._running = None

    def versions(self) -> dict[str, str]:
        """Return the version of Juman++."""
        return {"jumanpp": self._version}


def _can_use_alarm() -> bool:
    return hasattr(signal, "SIGALRM") and threading.current_thread() is threading.main_thread()


@contextmanager
def _restoring_alarm() -> Iterator[None]:
    """Put back the program's SIGALRM handler and timer, which pyknp replaces for each line."""
    if not _can_use_alarm():
        yield
        return
    handler, started = signal.getsignal(signal.SIGALRM), time.monotonic()
    delay, interval = signal.setitimer(signal.ITIMER_REAL, 0)
    try:
        yield
    finally:
        if handler is not None:  # Python cannot put back a handler that C code installed
            signal.signal(signal.SIGALRM, handler)
        if delay:
            remaining = delay - (time.monotonic() - started)
            signal.setitimer(signal.ITIMER_REAL, max(remaining, 1e-6), interval)


def _version(command: str) -> str:
    try:
        # Some releases exit with status 1 even when all is well.
        done = subprocess.run(
            [command, "--version"], input=b"", capture_output=True, timeout=TIMEOUT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise JbertError(f"{command} does not run ({error}): {_INSTALL}") from None
    return " ".join(done.stdout.decode(errors="replace").split())
