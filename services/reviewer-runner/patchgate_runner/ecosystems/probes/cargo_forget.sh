# Removes what was built from the checkout's own files, and leaves the dependencies.
# A vendored crate is among those files, and Cargo would not notice an edit to it.
own=$(cargo metadata --offline --format-version 1 --all-features |
    grep -oE '"(id|manifest_path)":"[^"]*"' | grep -B1 '^"manifest_path":"/src/' | grep '^"id"' | cut -d'"' -f4)
set -- $(printf '%s\n' "$own" | sort -u | sed 's/^/--package=/')
# The compiler's own cache goes by what files hold, so it can stay.
mv target/debug/incremental target/incremental 2>/dev/null
[ -n "$own" ] && cargo clean --offline "$@" && cargo clean --offline --release "$@" || exit
[ ! -d target/incremental ] || mv target/incremental target/debug/
