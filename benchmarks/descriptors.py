"""Time `mcpconf validate` beside check-jsonschema, which must be on PATH, and time the fuzzing of a validator."""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

from timing import MCPCONF, seconds

from pytest_mcpconf.descriptors.schema import TRANSPORT
from pytest_mcpconf.validators.fuzzing import fuzz
from pytest_mcpconf.validators.properties import PROPERTIES
from pytest_mcpconf.validators.validator import Validator


def compare(folder: Path, peer: str, count: int, rounds: int) -> None:
    descriptors = [{"type": "stdio", "command": f"server-{n}", "args": ["-v"], "env": {"A": "b"}} for n in range(count)]
    data, schema = folder / "data.json", folder / "schema.json"
    data.write_text(json.dumps(descriptors if count > 1 else descriptors[0]))
    schema.write_text(json.dumps({"type": "array", "items": TRANSPORT} if count > 1 else TRANSPORT))
    ours, theirs = seconds([[MCPCONF, "validate", str(data)], [peer, "--schemafile", str(schema), str(data)]], rounds)
    print(f"{count:>11,}  {ours:7.3f} s  {theirs:14.3f} s  {theirs / ours:5.2f}")


def fuzzing_rate() -> float:
    start = time.perf_counter()
    with Validator("py:pytest_mcpconf.descriptors.validation:validate_descriptor") as validator:
        for name in PROPERTIES:
            fuzz(validator, name, seed=0, examples=200)
        return validator.inputs_judged / (time.perf_counter() - start)


def main() -> None:
    peer = shutil.which("check-jsonschema") or sys.exit("Install check-jsonschema, in an environment of its own.")
    print("descriptors    mcpconf  check-jsonschema  ratio")
    with tempfile.TemporaryDirectory() as folder:
        for count, rounds in [(1, 31), (1_000, 3), (5_000, 3), (10_000, 3)]:
            compare(Path(folder), peer, count, rounds)
    print(f"fuzzing a py: validator: {fuzzing_rate():.0f} distinct descriptors a second")


if __name__ == "__main__":
    main()
