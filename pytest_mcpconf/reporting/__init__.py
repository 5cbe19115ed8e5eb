"""The reports. Each file is a function of the data in `report.json`."""

from pathlib import Path

from .. import __path__ as _roots

REPORT_FILES = ("report.json", "report.html", "summary.md", "badge.svg")


def template(name: str) -> str:
    return Path(_roots[-1], "reports", "templates", name).read_text(encoding="utf-8")
