# Has PHPUnit write a JUnit report, and keeps it.
case "$real $*" in
    *--log-junit* | *--version* | *--list-*) exec "$real" "$@" ;;
    */phpunit\ * | *[/\ ]phpunit | *[/\ ]phpunit.phar*) ;;
    *) exec "$real" "$@" ;;
esac
if { echo "$*"; cat phpunit*.xml*; } 2>/dev/null | grep -Eq -e '--stop-on-|stopOn[A-Za-z]+="true"'; then
    echo '{"runner": "phpunit", "fails_fast": true}' >>"$folder/records"
fi
PATH=$without_us "$real" "$@" --log-junit "$folder/phpunit-$$.xml"
status=$?
"$folder/keep" phpunit "$folder/phpunit-$$.xml"
exit $status
