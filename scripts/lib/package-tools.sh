# shellcheck shell=sh disable=SC2031,SC2034,SC2154 # the caller sets $root and reads the results
# What scripts/package needs: a compiler for glibc 2.17, jemalloc built by it, and Python's tools.
. "$root/scripts/lib/deps.sh"

gcc_version=14.3.0
glibc_version=2.17
jemalloc_version=5.3.0
jemalloc_sha256=2db82d1e7119df3e71b7640219b6dfe84789bc0537983c3b7ac4f7189aecfeaa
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

# A source package lies beside its binary packages, so this needs no deb-src line.
jemalloc_source_recipe() {
    address=$(cd "$scratch" && run_apt download --print-uris libjemalloc-dev | cut -s -d "'" -f 2)
    [ -n "$address" ] && /usr/lib/apt/apt-helper -o "APT::Sandbox::User=$(id -un)" download-file \
        "${address%/*}/jemalloc_$jemalloc_version.orig.tar.bz2" \
        "$1/jemalloc-$jemalloc_version.tar.bz2" "SHA256:$jemalloc_sha256"
}

# Sets $jemalloc_source.
need_jemalloc_source() {
    jemalloc_source=$deps/jemalloc-$jemalloc_version-source/jemalloc-$jemalloc_version.tar.bz2
    fetch "jemalloc-$jemalloc_version-source" jemalloc_source_recipe ||
        cannot_fetch "jemalloc's source" "Copy its release to $jemalloc_source."
    [ "$(sha256sum <"$jemalloc_source")" = "$jemalloc_sha256  -" ] ||
        die "$jemalloc_source is not jemalloc's release: its SHA-256 must be $jemalloc_sha256."
}

# configure would measure this machine's pages and addresses. jemalloc runs on pages up to the
# size it was built for. The profiler is on as in Debian's build, so MALLOC_CONF means the same.
old_jemalloc_recipe() (
    tar -xjf "$jemalloc_source" -C "$scratch" && cd "$scratch/jemalloc-$jemalloc_version" &&
        CC=$triple-gcc CFLAGS='-O2 -g0' ./configure "--host=$triple" "--with-lg-page=$2" \
            --with-lg-hugepage=21 --with-lg-vaddr=48 --enable-prof --disable-cxx || exit 1
    # A first pass compiles everything only to list its names, and needs no optimiser.
    make -s -j "$(nproc)" CC_MM= EXTRA_CFLAGS='-O0 -w -fno-inline' \
        include/jemalloc/internal/private_namespace.h &&
        make -s -j "$(nproc)" CC_MM= lib/libjemalloc_pic.a && cp lib/libjemalloc_pic.a "$1"
)

# need_old_jemalloc ARCHITECTURE: sets $jemalloc_archive. It follows need_toolchain.
need_old_jemalloc() {
    page_bits=12
    [ "$1" != aarch64 ] || page_bits=16
    set -- "jemalloc-$jemalloc_version-glibc-$glibc_version-$1"
    jemalloc_archive=$deps/$1/libjemalloc_pic.a
    [ ! -f "$jemalloc_archive" ] || return 0
    for tool in make bzip2; do
        have "$tool" || die "$tool was not found, and jemalloc's build needs it. Install it."
    done
    need_jemalloc_source
    fetch "$1" old_jemalloc_recipe "$page_bits" ||
        die "jemalloc could not be built (see $deps/fetch.log)."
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
