#!/bin/sh
# Usage: add-to-dist.sh CHECKOUT MESON...
# Unpacks jemalloc into the tree that `meson dist` is about to pack.
set -eu
cache=$MESON_DIST_ROOT/subprojects/packagecache
mkdir -p "$1/subprojects/packagecache"
ln -s "$1/subprojects/packagecache" "$cache"
shift
"$@" subprojects download --sourcedir "$MESON_DIST_ROOT" jemalloc
rm "$cache"
test -f "$MESON_DIST_ROOT/subprojects/jemalloc-5.3.0/meson.build"
