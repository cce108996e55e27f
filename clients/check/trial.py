"""The folder of one client's run."""

import sys
from dataclasses import dataclass
from pathlib import Path


def module_command(module: str, *arguments: str | Path) -> list[str]:
    """The command that runs a module of this package, in any folder and environment."""
    root = Path(__file__).resolve().parent.parent
    python = ["env", f"PYTHONPATH={root}", sys.executable, "-P"]
    return [*python, "-m", f"{__package__}.{module}", *map(str, arguments)]


@dataclass(frozen=True)
class Trial:
    """Where a run's files lie."""

    root: Path

    @property
    def home(self) -> Path:
        """The client's and turnseal's `HOME`."""
        return self.root / "home"

    @property
    def project(self) -> Path:
        """The repository that the client works in."""
        return self.root / "project"

    @property
    def temp(self) -> Path:
        """The client's temporary files."""
        return self.root / "tmp"

    @property
    def requests(self) -> Path:
        """Every request to the model, for whoever has to follow a change in a client."""
        return self.root / "requests.jsonl"

    @property
    def bill(self) -> Path:
        """The tokens that the model reported for each response."""
        return self.root / "bill.jsonl"

    @property
    def queries(self) -> Path:
        """What the MCP server was asked."""
        return self.root / "queries.txt"

    @property
    def output(self) -> Path:
        """What the client printed."""
        return self.root / "output.txt"

    def mcp_command(self) -> list[str]:
        """How a client starts the MCP server."""
        return module_command("mcp_server", self.queries)

    def configure(self, path: str, text: str) -> None:
        """Writes a file under `home`."""
        file = self.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
