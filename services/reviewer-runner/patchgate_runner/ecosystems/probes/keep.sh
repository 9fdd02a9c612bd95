#!/bin/sh
# Adds reports to the records. It takes the runner's name, and then the files. A missing one counts as empty.
runner=$1
shift
for file; do
    printf '{"runner": "%s", "path": "%s", "report": "' "$runner" "$(printf %s "$file" | base64 | tr -d '\n')"
    [ ! -f "$file" ] || base64 <"$file" | tr -d '\n'
    echo '"}'
done >>"${0%/*}/records"
