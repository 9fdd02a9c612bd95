# Removes what was built from the checkout's own files, and leaves the dependencies.
# A vendored crate is among those files, and Cargo would not notice an edit to it.
own=$(cargo metadata --offline --format-version 1 --all-features |
    grep -oE '"(id|manifest_path)":"[^"]*"' | grep -B1 '^"manifest_path":"/src/' | grep '^"id"' | cut -d'"' -f4)
set -- $(printf '%s\n' "$own" | sort -u | sed 's/^/--package=/')
# Each kept build starts from the one before, and would gather every release that was ever used.
[ -z "$(find target/*/.fingerprint -name invoked.timestamp -mtime +7 2>/dev/null)" ] || exit 1
# The compiler's own cache goes by what files hold, so what this build used of it can stay.
find target/debug/incremental -mindepth 1 -maxdepth 1 ! -newer /src/.git/HEAD -exec rm -rf {} + 2>/dev/null
mv target/debug/incremental target/incremental 2>/dev/null
[ -n "$own" ] && cargo clean --offline "$@" && cargo clean --offline --release "$@" || exit
[ ! -d target/incremental ] || mv target/incremental target/debug/
