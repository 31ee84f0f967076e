#!/bin/sh
# Usage: jemalloc-archive.sh --fetch|--no-fetch COMPILER...
# Prints the path of jemalloc's archive for Meson, or one message for it to show. Under pip the
# source folder is temporary, so the message names no file in it.
set -eu
root=$(CDPATH='' cd -P -- "${0%/*}/../.." && pwd)
. "$root/scripts/lib/deps.sh"

search=find_jemalloc
[ "$1" != --fetch ] || search=find_or_fetch_jemalloc
shift
CC=$*
if "$search" 2>/dev/null; then
    printf '%s\n' "$jemalloc_archive"
    exit
fi
if [ "$search" = find_jemalloc ]; then
    reason="this build may not fetch it"
elif [ -w "$root" ]; then
    reason="it could not be fetched ($(tail -n 1 "$deps/fetch.log"))"
else
    reason="it cannot be fetched into a read-only source folder"
fi
echo "jemalloc 5's libjemalloc_pic.a is not installed, and $reason. Install libjemalloc-dev, or" \
    "build jemalloc and put its lib folder on LIBRARY_PATH. memweir's wheel and tarball need" \
    "neither." >&2
exit 1
