# shellcheck shell=sh disable=SC2031,SC2034,SC2154 # the caller sets $root and reads the results
# The tools that every build needs. Each need_* function takes the system's copy if it is new enough, or
# else fetches one, and dies with one message if it can do neither.
. "$root/scripts/lib/common.sh"
. "$root/scripts/lib/fetch.sh"

meson_version=1.5.2
ninja_version=1.11.1.4

# The environment was made for the user's job, not for this build.
clean_build_environment() {
    unset CFLAGS CPPFLAGS CXXFLAGS LDFLAGS CC_LD LD_PRELOAD LD_AUDIT LD_DEBUG LD_RUN_PATH \
        CPATH C_INCLUDE_PATH MAKEFLAGS GREP_OPTIONS POSIXLY_CORRECT PYTHONINSPECT PYTHONSAFEPATH \
        PYTHONWARNINGS
    have "${AR:-}" || unset AR
    # Environment modules provide Meson through PYTHONPATH.
    if ! have meson || (unset PYTHONPATH PYTHONHOME && meson --version >/dev/null 2>&1); then
        unset PYTHONPATH PYTHONHOME
    fi
}

# shellcheck disable=SC2086 # CC may hold several words
compiler_works() {
    echo '#include <stdlib.h>
int main(void) { return 0; }' | $1 -x c - -o /dev/null >/dev/null 2>&1
}

# Exports CC.
need_compiler() {
    for compiler in "${CC:-cc}" cc gcc clang ''; do
        [ -n "$compiler" ] || die "no working C compiler was found. Install gcc or clang with" \
            "the C library's headers (Debian: gcc libc6-dev), or name one in CC."
        ! compiler_works "$compiler" || break
    done
    [ "$compiler" = "${CC:-$compiler}" ] || say "CC=$CC does not work; using $compiler"
    export CC="$compiler"
    # A conda environment names its own in these variables.
    for tool in "${OBJCOPY:-objcopy}" "${AR:-ar}" "${NM:-nm}"; do
        have "$tool" || die "$tool was not found. Install binutils."
    done
}

# Sets $meson.
need_meson() {
    meson=meson
    ! is_at_least 1.0 meson --version || return 0
    meson=$deps/meson-$meson_version/meson
    fetch "meson-$meson_version" from_pypi_script meson mesonbuild.mesonmain main \
        "meson==$meson_version" ||
        cannot_fetch "Meson 1.0 or later" "Install it, or Python 3.8 or later with pip."
}

ninja_recipe() {
    from_pypi "$1" "ninja==$ninja_version" || from_conda "$1" "ninja=${ninja_version%.*}" ||
        { from_apt "$1" ninja-build && ln -s usr/bin "$1/bin"; }
}

# Exports NINJA, which Meson reads too.
need_ninja() {
    export NINJA=ninja
    ! is_at_least 1.8.2 ninja --version || return 0
    NINJA=$deps/ninja-$ninja_version/bin/ninja
    fetch "ninja-$ninja_version" ninja_recipe ||
        cannot_fetch "Ninja 1.8.2 or later" "Install it (Debian: ninja-build)."
}

need_build_tools() {
    need_compiler
    need_meson
    need_ninja
}
