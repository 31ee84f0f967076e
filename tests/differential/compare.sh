#!/bin/sh
# compare.sh PLAIN LINKED ARGUMENT...: both must print the same digests, and LINKED must have hits.
set -eu
plain=$1 linked=$2
shift 2

expected=$("$plain" "$@")
got=$("$linked" "$@")
echo "$got" | tail -n 1 | grep '"hits": [1-9]'
if [ "$(echo "$got" | grep '^seed')" != "$(echo "$expected" | grep '^seed')" ]; then
    printf 'expected:\n%s\ngot:\n%s\n' "$expected" "$got"
    exit 1
fi
