"""Finds the turnseal program to start."""

import os
from importlib.metadata import distributions
from pathlib import Path

_NAME = "turnseal.exe" if os.name == "nt" else "turnseal"


def default_program() -> str:
    """`$TURNSEAL_BIN`, else the script of this package's wheel, else the name for the path."""
    return os.environ.get("TURNSEAL_BIN") or _packaged() or "turnseal"


def _packaged() -> str | None:
    # The scripts' folder is not on the path unless the environment was activated.
    site = Path(__file__).parent.parent
    for distribution in distributions(name="turnseal", path=[str(site)]):
        recorded = [site / file for file in distribution.files or [] if file.name == _NAME]
        # `pip install --target` moves scripts after it has recorded them.
        for script in [site / "bin" / _NAME, *recorded]:
            if script.is_file():
                return os.path.normpath(script)
    return None
