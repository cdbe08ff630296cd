"""The entry point of `jbert` and of the scripts in recipes/."""

import atexit
import io
import json
import os
import sys
from typing import Any, NoReturn

import jbert_recipes
from jbert_recipes.cli.arguments import UsageError, parse
from jbert_recipes.cli.results import describe
from jbert_recipes.errors import Interrupted, JbertError, printable
from jbert_recipes.garbage import collecting_rarely
from jbert_recipes.host import claim_process


def main(arguments: list[str]) -> int:
    """Run one command and return its exit status."""
    try:
        options = parse(arguments)
        command, as_json = options.pop("command"), options.pop("json", False)
        if command == "predict":
            return _predict(options)
        result = getattr(jbert_recipes, command)(**options)
    except (JbertError, OSError) as error:
        print(f"jbert: error: {printable(' '.join(str(error).splitlines()))}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except Interrupted as stop:
        from jbert_recipes.progress import say

        say(f"jbert: interrupted: {stop}")
        return 128 + stop.signal
    except KeyboardInterrupt:
        print("jbert: interrupted", file=sys.stderr)
        return 130

    from jbert_recipes.progress import is_first_process

    if is_first_process():
        is_utf8 = (sys.stdout.encoding or "").lower() == "utf-8"
        out = options.get("out", "runs/demo")
        print(
            json.dumps(result, indent=2, ensure_ascii=not is_utf8)
            if as_json
            else describe(command, result, out)
        )
    return 0


def _predict(options: dict[str, Any]) -> int:
    """Its lines are data, and so are UTF-8 whatever the console's encoding is."""
    for stream, encoding in ((sys.stdin, "utf-8-sig"), (sys.stdout, "utf-8")):
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding=encoding, errors="surrogateescape", newline="")
    try:
        count = jbert_recipes.predict(**{"out": "-", **options})
        sys.stdout.flush()
    except BrokenPipeError:  # as under `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    if options.get("out", "-") != "-":
        print(f"documents: {count:,}\nPredictions: {options['out']}")
    return 0


def run(arguments: list[str] | None = None) -> NoReturn:
    status: int | None = None

    @atexit.register  # before the libraries' handlers, so that it runs after them
    def exit_at_once() -> None:
        """Python would now spend a second freeing torch's objects, one by one."""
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
        status = main(sys.argv[1:] if arguments is None else arguments)
    sys.exit(status)
