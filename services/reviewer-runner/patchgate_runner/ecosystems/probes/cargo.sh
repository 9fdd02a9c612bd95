# Narrows `cargo test` to the tests that are asked for.
case " $* " in
    *" test "*" -- "* | *" test -- "*) eval "set -- \"\$@\" $selection" ;;
    *" test "*) eval "set -- \"\$@\" -- $selection" ;;
esac
PATH=$without_us exec "$real" "$@"
