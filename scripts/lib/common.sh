# shellcheck shell=sh
# Messages and small tests for the scripts.

say() {
    printf 'memweir: %s\n' "$*" >&2
}

die() {
    say "$@"
    exit 1
}

have() {
    command -v "$1" >/dev/null 2>&1
}

# is_at_least MINIMUM COMMAND...: the command works and prints a version of MINIMUM or later.
is_at_least() (
    minimum=$1
    shift
    text=$("$@" 2>/dev/null) || exit 1
    version=$(printf '%s\n' "$text" | grep -oE '[0-9]+(\.[0-9]+)+' | head -n 1)
    [ -n "$version" ] && printf '%s\n' "$minimum" "$version" | sort -C -V
)

# logged LOG WHAT COMMAND...: runs the command quietly, and shows the end of its output if it fails.
logged() (
    log=$1 what=$2
    shift 2
    "$@" >"$log" 2>&1 && exit 0
    tail -n 30 "$log" >&2
    die "$what failed. The whole output is in $log"
)
