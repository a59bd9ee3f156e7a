import json

import pytest
from click.testing import CliRunner

from ptlint.cli.trace import trace


@pytest.fixture
def run_trace(tmp_path):
    """Write entries as JSON Lines, and return what `ptlint trace` finds in them."""

    def run(entries, *options):
        capture = tmp_path / "entries.jsonl"
        capture.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
        result = CliRunner().invoke(trace, [str(capture), "--output-format=json", *options], catch_exceptions=False)
        found = json.loads(result.stdout)
        assert result.exit_code == int(bool(found))
        return found

    return run
