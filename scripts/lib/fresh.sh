# shellcheck shell=sh disable=SC3013 # every Linux shell has `test -nt`, and POSIX.1-2024 does
# Says whether build/release needs building. Sourced on every launch: no forks, no plain names.

# __memweir_newer_source ROOT STAMP: leaves a source newer than STAMP in __memweir_source.
# Folders count, so that a deleted file is noticed. Only four have a further level, and looking
# for one elsewhere would cost a failed call for each file.
__memweir_newer_source() {
    for __memweir_source in "$1"/meson.build "$1"/meson_options.txt "$1"/include/* \
        "$1"/src "$1"/src/* "$1"/src/*/* "$1"/src/gpu/*/* "$1"/src/host/*/* \
        "$1"/src/tool/*/* "$1"/src/verdict/*/*; do
        [ "$__memweir_source" -nt "$2" ] && return 0
    done
    return 1
}

# __memweir_is_usable ROOT: the build is whole, and either current or not ours to replace.
__memweir_is_usable() {
    [ -f "$1/build/release/stamp" ] && [ -x "$1/build/release/src/memweir" ] &&
        [ -f "$1/build/release/src/libmemweir.so" ] || return 1
    [ ! -w "$1/build/release" ] || ! __memweir_newer_source "$1" "$1/build/release/stamp"
}
