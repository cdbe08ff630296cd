"""Writing report.json, and from it alone report.html and report.md."""

import json
from base64 import b64encode
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from jbert_recipes.publishing.cards import escape_markdown
from jbert_recipes.storage.disk import replacing
from jbert_recipes.studies.figures import pretraining_figures, task_figures
from jbert_recipes.studies.tables import pretraining_tables, task_tables

_METHOD = (
    "Every arm has the same splits, and its learning rate and epoch are chosen on validation. An "
    "interval includes the variance from the test documents and from the fine-tuning seeds. Each "
    "arm is pretrained once, so the variance from pretraining is not included. A task's verdicts "
    "together have at most about a 5% chance of claiming a difference that is not there. “No "
    "detectable difference” does not mean none: the interval says how large one could be."
)


def write_report(folder: Path, report: dict[str, Any]) -> None:
    """Write `report` into `folder` as JSON, HTML and Markdown, and delete outdated figures."""
    sections: list[dict[str, Any]] = [
        {
            "title": name,
            "tables": task_tables(report, name),
            "figures": [*task_figures(report, name)],
        }
        for name in report["tasks"]
    ]
    if tables := pretraining_tables(report):
        figures = [*pretraining_figures(report)]
        sections.append({"title": "Pretraining", "tables": tables, "figures": figures})
    plots = [figure for section in sections for figure in section["figures"]]
    files = {f"figures/{number}.svg": plot.svg for number, plot in enumerate(plots, 1)}
    runs = [arm["pretraining"] for arm in report["arms"].values() if "pretraining" in arm]
    runs += [arm["runs"][0] for task in report["tasks"].values() for arm in task["arms"].values()]
    devices = sorted({name for run in runs if (name := run.get("training", {}).get("device"))})

    for name in ("report.html", "report.md"):
        is_page = name.endswith(".html")
        environment = Environment(
            loader=FileSystemLoader(Path(__file__).parent),
            autoescape=is_page,
            finalize=None if is_page else escape_markdown,
            undefined=StrictUndefined,
            trim_blocks=True,
            keep_trailing_newline=True,
        )
        environment.filters["base64"] = lambda text: b64encode(text.encode()).decode()
        values = {"sections": sections, "plots": plots, "devices": devices, "method": _METHOD}
        files[name] = environment.get_template(name).render(report | values)
    files["report.json"] = json.dumps(report, ensure_ascii=False, indent=1) + "\n"
    for name, text in files.items():
        with replacing(folder / name) as file:
            file.write(text)
    for old in (folder / "figures").glob("*.svg"):
        if old.stem.isdecimal() and f"figures/{old.name}" not in files:
            old.unlink(missing_ok=True)
