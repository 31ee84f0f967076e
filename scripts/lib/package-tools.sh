# shellcheck shell=sh disable=SC2031,SC2034,SC2154 # the caller sets $root and reads the results
# What scripts/package needs: a compiler for glibc 2.17, and Python's tools.
. "$root/scripts/lib/deps.sh"

gcc_version=14.3.0
glibc_version=2.17
wheel_tools="auditwheel==6.4.2 meson==$meson_version meson-python==0.18.0 patchelf==0.17.2.4"

check_architectures() {
    for architecture; do
        case $architecture in
        x86_64 | aarch64) ;;
        *) die "there is no package for $architecture. Use x86_64 or aarch64." ;;
        esac
    done
}

# The tests build their C++ cases with this too. As it comes, it writes its own folder into the
# search path of all that it links.
toolchain_recipe() {
    from_conda "$1" "gxx_impl_$2=$gcc_version" "sysroot_$2=$glibc_version" &&
        sed -i 's/%{!static:-rpath [^}]*}//' "$1"/lib/gcc/*/*/specs
}

# need_toolchain ARCHITECTURE: sets $toolchain and $triple, and puts $triple-gcc on PATH.
need_toolchain() {
    triple=$1-conda-linux-gnu
    toolchain=$deps/gcc-$gcc_version-glibc-$glibc_version-$1
    fetch "${toolchain##*/}" toolchain_recipe "linux-${1#x86_}" ||
        cannot_fetch "conda-forge's compiler for glibc $glibc_version" \
            "Put micromamba, mamba or conda on PATH."
    PATH=$toolchain/bin:$PATH
}

# Sets $wheel_path, a folder of Python modules with their programs in bin, and $python.
# shellcheck disable=SC2086 # a list of requirements
need_wheel_tools() {
    find_python 2>/dev/null || die "Python 3.9 or later was not found. Install python3."
    wheel_path=$deps/wheel-tools-$({ echo $wheel_tools && command -v "$python" &&
        "$python" --version; } | cksum | cut -d ' ' -f 1)
    fetch "${wheel_path##*/}" from_pypi $wheel_tools ||
        cannot_fetch "meson-python or auditwheel" "They need Python 3.9 or later with pip."
}
