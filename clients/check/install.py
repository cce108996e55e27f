"""Installing the newest release of a client into a folder of its own."""

import json
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from .sandbox import ISOLATED, StepError, environment, run

NODE_MAJOR = 24
SECONDS = 900

# What an installer needs to reach its registry, and all that it gets of the caller's environment.
NETWORK = re.compile(
    r"(https?|no)_proxy|npm_config_registry|node_extra_ca_certs|ssl_cert_(file|dir)|curl_ca_bundle",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Release:
    """An installed client."""

    version: str
    programs: Path


def find_node(installs: Path) -> Path:
    """The folder of a Node.js that the clients accept: the caller's, or else conda-forge's."""
    prefix = installs / "node"
    env = _online(installs)
    for node in filter(None, [shutil.which("node"), shutil.which("node", path=prefix / "bin")]):
        major = run([node, "-p", "parseInt(process.versions.node)"], installs, env, SECONDS)
        if int(major) >= NODE_MAJOR:
            return Path(node).parent
    micromamba = shutil.which("micromamba")
    if micromamba is None:
        raise StepError(f"put Node.js {NODE_MAJOR} or later, or micromamba, on the PATH")
    create = [micromamba, "create", "-y", "-q", "-p", str(prefix), "-c", "conda-forge"]
    run([*create, f"nodejs>={NODE_MAJOR}"], installs, env, SECONDS)
    return prefix / "bin"


def install(package: str, installs: Path, node: Path) -> Release:
    """Installs the `latest` of an npm package, or brings an earlier install up to that."""
    folder = installs / package.lstrip("@").replace("/", "-")
    folder.mkdir(exist_ok=True)
    env = _online(installs, node)
    npm = ["npm", "--prefix", str(folder), "--no-audit", "--no-fund"]
    # A package's scripts may start the client, so they wait until the network is gone.
    run([*npm, "install", "--ignore-scripts", f"{package}@latest"], folder, env, SECONDS)
    modules = folder / "node_modules"
    manifest = json.loads((modules / package / "package.json").read_bytes())
    if "postinstall" in manifest.get("scripts", {}):
        # A script that misses a binary would otherwise retry the registry for minutes.
        offline = env | {"npm_config_offline": "true"}
        run([*ISOLATED, "npm", "run", "postinstall"], modules / package, offline, SECONDS)
    return Release(manifest["version"], modules / ".bin")


def _online(installs: Path, *tools: Path) -> dict[str, str]:
    home = installs / "home"
    home.mkdir(exist_ok=True)
    network = {name: value for name, value in os.environ.items() if NETWORK.fullmatch(name)}
    return environment(home, *tools) | network
