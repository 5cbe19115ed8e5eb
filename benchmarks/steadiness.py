"""Checks every SDK server twenty times while all cores are busy, and names each verdict that differs.

MCPCONF_SDKS names the folder that tests/interop/install.sh filled. It needs pytest-xdist.
"""

import json
import os
import runpy
import sys
from collections import Counter, defaultdict
from multiprocessing import Process
from pathlib import Path

MATRIX = runpy.run_path(str(Path(__file__).parent.parent / "reports/sdk_matrix.py"))
RUNS = 20


def spin(parent: int) -> None:
    while os.getppid() == parent:
        sum(range(10**6))


def main() -> None:
    Process(target=spin, args=[os.getpid()], daemon=True).start()
    verdicts = defaultdict(Counter)
    for run in range(1, RUNS + 1):
        report = json.loads(MATRIX["judge"](Path(os.environ["MCPCONF_SDKS"]).resolve(), "-n", "auto"))
        for result in report["results"]:
            verdicts[result["target"], result["revision"], result["id"]][result["status"]] += 1
        unsteady = {key: dict(seen) for key, seen in verdicts.items() if max(seen.values()) < run}
        print(f"after run {run}: {len(unsteady)} of {len(verdicts)} verdicts differ", *unsteady.items(), flush=True)
    sys.exit(bool(unsteady))


if __name__ == "__main__":
    main()
