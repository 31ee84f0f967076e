#!/bin/sh
# Usage: package-deps.sh [ARCHITECTURE...]
# Fetches and builds into .deps all that scripts/package needs, for both architectures by default.
# It may be started early, in the background: a second run waits for the first.
set -eu
root=$(CDPATH='' cd -P -- "${0%/*}/../.." && pwd)
. "$root/scripts/lib/package-tools.sh"

[ $# -gt 0 ] || set -- x86_64 aarch64
check_architectures "$@"
clean_build_environment
mkdir -p "$deps"
exec 9>>"$deps/package.lock"
flock 9 2>/dev/null || true

# One architecture's downloads overlap the other's build.
builds=
for architecture; do
    need_toolchain "$architecture"
    need_old_jemalloc "$architecture" &
    builds="$builds $!"
done
need_wheel_tools
for build in $builds; do
    wait "$build"
done
