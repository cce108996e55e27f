"""Running a program with no network, and with none of the caller's environment."""

import subprocess
from collections.abc import Container, Mapping, Sequence
from pathlib import Path

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"

# The namespace of processes ends with its first one, and so takes a client's daemons with it.
ISOLATED = ("unshare", "-rn", "--pid", "--mount-proc", "--kill-child")


class StepError(Exception):
    """A program did not do what it was run for."""


def environment(home: Path, *tools: Path) -> dict[str, str]:
    """The whole environment of a program that lives in `home` and finds `tools` first."""
    return {
        "HOME": str(home),
        "PATH": ":".join([*map(str, tools), SYSTEM_PATH]),
        "SHELL": "/bin/bash",
        "LANG": "C.UTF-8",
    }


def run(
    command: Sequence[str | Path],
    cwd: Path,
    env: Mapping[str, str],
    seconds: int,
    accept: Container[int] = (0,),
) -> str:
    """The output of a command, which has to end in time and with a status in `accept`."""
    words = " ".join(map(str, command))
    try:
        done = subprocess.run(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=seconds,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise StepError(str(error)) from error
    if done.returncode not in accept:
        tail = (done.stdout + done.stderr).strip()[-2000:]
        raise StepError(f"`{words}` ended with status {done.returncode}:\n{tail}")
    return done.stdout
