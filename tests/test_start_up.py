import subprocess
import sys

import pytest

HEAVY = {"numpy", "pandas", "cv2", "PIL", "onnxruntime", "pydantic", "yaml", "rich", "scipy", "tensorflow"}
HELP = "from beltguard.cli import main; main({!r}, standalone_mode=False)"


@pytest.mark.parametrize("program", ["import beltguard", HELP.format(["--help"]), HELP.format(["predict", "--help"])])
def test_importing_and_help_load_nothing_heavy(program):
    command = [sys.executable, "-c", f"{program}; import sys; print(*sys.modules, file=sys.stderr)"]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())
    assert "beltguard" in loaded and not loaded & HEAVY
