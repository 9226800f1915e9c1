#!/bin/sh
# Installs ghc-inspect for this user, and makes gdb and lldb load it.
# Usage: ./install.sh [--prefix DIR] [--gdb PATH] [--lldb PATH] [--demo | --uninstall]
set -eu

checkout=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd -P)
if [ ! -f "$checkout/ghc_inspect/install/setup.py" ]; then
    echo "install.sh: run the copy that is in a checkout of ghc-inspect" >&2
    exit 2
fi

# The system's Python comes first: it outlasts virtual environments and version managers.
if [ -n "${PYTHON:-}" ]; then candidates=; else candidates="/usr/bin/python3 python3.15 python3 python"; fi
# shellcheck disable=SC2086
for python in ${PYTHON:+"$PYTHON"} $candidates; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null; then
        exec "$python" -I -B -c 'import runpy, sys
sys.path.insert(0, sys.argv.pop(1))
runpy.run_module("ghc_inspect.install")' "$checkout" "$@"
    fi
done
echo "install.sh: Python 3.15 or later is needed, and ${PYTHON:-what is on PATH} is older or does not run." >&2
echo "Install it (for example, with \`uv python install 3.15\`), or name one with PYTHON=/path/to/python3.15" >&2
exit 2
