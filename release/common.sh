# shellcheck shell=bash disable=SC2034
# What the release scripts share. Each line of `platforms` has a platform's name, which is Node's
# `process.platform` and `process.arch`, then its Rust target, then its wheel's tags.

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
target=${CARGO_TARGET_DIR:-$repository/target}
version=$(sed -n 's/^version = "\(.*\)".*/\1/p' "$repository/Cargo.toml")

fail() {
    echo "error: $*" >&2
    exit 2
}

column_of() {
    awk -v name="$1" -v column="$2" '$1 == name { print $column; found = 1 } END { exit !found }' \
        "$repository/release/platforms" || fail "$1 is not in release/platforms"
}
rust_target() { column_of "$1" 2; }
wheel_tags() { column_of "$1" 3; }
all_platforms() { awk '{ print $1 }' "$repository/release/platforms"; }
this_platform() { node -p 'process.platform + "-" + process.arch'; }
program_name() { if [[ $1 == win32-* ]]; then echo turnseal.exe; else echo turnseal; fi; }

# Copies PLATFORM's program from BINARIES into FOLDER. A download may have lost its mode.
place_program() {
    local platform=$1 binaries=$2 folder=$3
    mkdir -p "$folder"
    install -m 755 "$binaries/$platform/$(program_name "$platform")" "$folder"
}

# Installs Python packages into the target folder, and puts their programs on the path.
use_tools() {
    [ -x "$target/tools/release/bin/pip" ] || python3 -m venv "$target/tools/release"
    "$target/tools/release/bin/pip" install -q --disable-pip-version-check "$@"
    PATH=$(cd "$target/tools/release/bin" && pwd):$PATH
}

# Installs the TypeScript SDK's tools, and puts them on the path.
use_node_tools() {
    local sdk=$repository/sdk/typescript
    [ -d "$sdk/node_modules" ] || (cd "$sdk" && npm ci --ignore-scripts --no-audit --no-fund --silent)
    PATH=$sdk/node_modules/.bin:$PATH
}
