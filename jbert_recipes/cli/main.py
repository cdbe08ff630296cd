"""The entry point of `jbert` and of the scripts in recipes/."""

import atexit
import io
import json
import os
import sys
from typing import Any, NoReturn

from jbert_recipes.cli.parser import parse
from jbert_recipes.commands.arguments import UsageError
from jbert_recipes.commands.predict import predict
from jbert_recipes.errors import Interrupted, JbertError, printable
from jbert_recipes.garbage import collecting_rarely
from jbert_recipes.host import claim_process
from jbert_recipes.progress import is_first_process


def main(words: list[str]) -> int:
    """Run the command line `words`, print its result or its error, and return its exit status."""
    try:
        if (parsed := parse(words)) is None:
            return 0
        command, arguments = parsed
        as_json = arguments.pop("json", False)
        if command is predict:
            return _predict(arguments)
        result = command(**arguments)
    except (JbertError, OSError) as error:
        print(f"jbert: error: {printable(' '.join(str(error).splitlines()))}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except Interrupted as stop:
        if is_first_process():
            print(f"jbert: interrupted: {printable(str(stop))}", file=sys.stderr)
        return 128 + stop.signal
    except KeyboardInterrupt:
        print("jbert: interrupted", file=sys.stderr)
        return 130

    if not is_first_process():
        return 0
    if as_json:
        is_utf8 = (sys.stdout.encoding or "").lower() == "utf-8"
        print(json.dumps(result, indent=2, ensure_ascii=not is_utf8))
    else:
        from jbert_recipes.cli.results import describe  # which help need not wait for

        print(describe(command.__name__, result, arguments.get("out", "")))
    return 0


def _predict(arguments: dict[str, Any]) -> int:
    """Run `predict`. Its lines are data, so they are UTF-8 whatever the console's encoding is."""
    for stream, encoding in ((sys.stdin, "utf-8-sig"), (sys.stdout, "utf-8")):
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding=encoding, errors="surrogateescape", newline="")
    out = arguments.setdefault("out", "-")
    try:
        count = predict(**arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    if out != "-":
        print(f"documents: {count:,}\nPredictions: {out}")
    return 0


def run(words: list[str] | None = None) -> NoReturn:
    """Take over the process, run the command line `words` (by default `sys.argv`), and exit."""
    status: int | None = None

    @atexit.register  # before the libraries' handlers, so that it runs after them
    def exit_at_once() -> None:
        """Skip the second that Python would spend freeing torch's objects one by one."""
        if status is not None:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)

    claim_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A Western Windows console must not lose a run's scores to a Japanese path.
        sys.stdout.reconfigure(errors="backslashreplace")
    if not sys.stderr.isatty():  # the libraries' bars would fill a log with carriage returns
        for name in ("HF_HUB_DISABLE_PROGRESS_BARS", "HF_DATASETS_DISABLE_PROGRESS_BARS"):
            os.environ.setdefault(name, "1")
    with collecting_rarely():
        status = main(sys.argv[1:] if words is None else words)
    sys.exit(status)
