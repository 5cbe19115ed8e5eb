"""`mcpconf list`: the catalogue, as a table or as JSON."""

import json
import sys

from ..catalogue import Check, catalogue
from ..jsonvalues import Json


def main(arguments: list[str]) -> int:
    if arguments not in ([], ["--json"]):
        print("usage: mcpconf list [--json]", file=sys.stderr)
        return 0 if arguments in (["-h"], ["--help"]) else 4
    checks = sorted(catalogue().values(), key=lambda check: check.id)
    if arguments:
        print(json.dumps([as_json(check) for check in checks], indent=1))
    else:
        print("\n".join(f"{check.id:42}{check.level:8}{span(check):24}{check.rule}" for check in checks))
    return 0


def span(check: Check) -> str:
    return "..".join(dict.fromkeys([check.since, check.until]))


def as_json(check: Check) -> Json:
    return {
        "id": check.id,
        "role": check.role,
        "level": check.level,
        "revisions": check.revisions,
        "transports": list(check.on),
        "rule": check.rule,
        "fix": check.fix,
        "spec": check.link(),
    }
