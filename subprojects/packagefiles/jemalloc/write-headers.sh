#!/bin/sh
# Usage: write-headers.sh SOURCE_FOLDER BUILD_FOLDER ARCHITECTURE PAGE_BITS COMPILER...
set -eu
cd "$2"
# configure splits paths at spaces.
ln -sfn "$1" source
architecture=$3 page_bits=$4
export COMPILER="$5"
shift 5
# Not a link: a compiler may go by the name or the folder that it is called by.
cat >compiler <<'END'
exec "$COMPILER" "$@"
END
AR=$(ln -sf "$AR" ar && echo ./ar) NM=$(ln -sf "$NM" nm && echo ./nm)

# The profiler is on as in Debian's build, so MALLOC_CONF means the same in both.
CC="sh compiler $*" CFLAGS=-O0 CPPFLAGS='' LDFLAGS='' sh source/configure \
    "--host=$architecture-linux-gnu" "--with-lg-page=$page_bits" --with-lg-hugepage=21 \
    --with-lg-vaddr=48 --enable-prof --disable-cxx >configure.log 2>&1 ||
    { tail configure.log && exit 1; }
: >configured.h
