import json
from pathlib import Path

import pytest

from pytest_mcpconf.descriptors.flaws import COMMAND, FLAWS
from pytest_mcpconf.descriptors.schema import TRANSPORT
from pytest_mcpconf.validators.fuzzing import fuzz
from pytest_mcpconf.validators.properties import PROPERTIES
from pytest_mcpconf.validators.validator import Validator

OURS = "py:pytest_mcpconf.descriptors.validation"


@pytest.fixture(autouse=True)
def _broken_is_importable(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)


def finding(spec, name, examples=1, seed=0, **options):
    with Validator(spec, **options) as validator:
        return fuzz(validator, name, seed, examples).finding


@pytest.mark.parametrize(("function", "wrap"), [("validate_descriptor", False), ("validate_description", True)])
def test_nothing_is_found_in_ours(function, wrap):
    with Validator(f"{OURS}:{function}", wrap=wrap) as validator:
        assert [fuzz(validator, name, 0, 10).finding for name in PROPERTIES] == [None] * len(PROPERTIES)


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_validator_that_overlooks_one_flaw_is_caught(flaw):
    assert finding(f"py:broken:lax.{flaw.replace('-', '_')}", flaw).outcome.verdict == "accepted"


def test_a_generated_finding_is_shrunk_and_comes_back_under_its_seed():
    first, again = (finding("py:broken:refuses_long_args", "accepts-valid", 200, seed=7) for _ in range(2))
    assert first == again
    assert json.loads(first.input) == {"type": "stdio", "command": COMMAND, "args": ["--000000"]}


@pytest.mark.parametrize(
    ("function", "verdict", "how"),
    [
        ("trusts_its_input", "crashed", "raised TypeError"),
        ("aborts_on_null", "crashed", "exit status 70"),
        ("hangs_on_null", "hung", "no verdict within 1 s"),
    ],
)
def test_a_crash_or_a_hang_is_no_rejection_and_the_run_goes_on(function, verdict, how):
    with Validator(f"py:broken:{function}", timeout=1) as validator:
        for name in ("never-crashes", "not-an-object"):
            found = fuzz(validator, name, 0, 1).finding
            assert (found.input, found.outcome.verdict, found.outcome.how) == ("null", verdict, how)
        assert fuzz(validator, "type-null", 0, 1).finding is None


@pytest.mark.parametrize(
    ("function", "problem"),
    [
        ("noisy", "a diagnostic reports missing-member at (root): no defect"),
        ("vague", "no diagnostic reports invalid-value at /type"),
    ],
)
def test_noise_and_a_wrong_place_are_found(function, problem):
    assert finding(f"py:broken:{function}", "locates-defects").problem == problem


def test_a_schema_is_judged_with_its_formats_and_exact_anchors(tmp_path):
    exact = json.dumps(TRANSPORT).replace('{"not": {"pattern": "^$|[^A-Za-z0-9._-]"}}', '{"pattern": "^[-.\\\\w]+$"}')
    assert '"not"' not in exact
    (tmp_path / "exact.json").write_text(exact)
    (tmp_path / "lax.json").write_text(exact.replace('"format"', '"title"'))
    assert finding(f"schema:{tmp_path}/exact.json", "security") is None
    assert finding(f"schema:{tmp_path}/exact.json", "url-malformed") is None
    assert finding(f"schema:{tmp_path}/lax.json", "url-malformed").outcome.verdict == "accepted"
