#!/bin/sh
# Usage: embed.sh NAME FILE OUTPUT    writes C source that defines the string NAME
set -eu
{
    echo "const char $1[] = {"
    od -An -v -tx1 "$2" | sed "s/ \(..\)/'\\\\x\1',/g"
    echo '0};'
} >"$3"
