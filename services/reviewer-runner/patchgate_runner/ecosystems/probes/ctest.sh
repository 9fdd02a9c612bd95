# Has CTest write a JUnit report, which it can from version 3.21, and keeps it.
case " $* " in *\ --output-junit* | *\ -N\ * | *\ --show-only* | *\ --version\ * | *\ -S\ *) exec "$real" "$@" ;; esac
"$real" --help | grep -q -e --output-junit || exec "$real" "$@"
eval "set -- $selection \"\$@\""
touch "$folder/started"
PATH=$without_us "$real" "$@" --output-junit "$folder/ctest-$$.xml"
status=$?
"$folder/keep" ctest "$folder/ctest-$$.xml"
# A repeat starts with this folder, and must not find there what the tests wrote.
[ $status = 0 ] || [ ! -d cmake-build ] || find cmake-build -type f -newer "$folder/started" -exec rm -f {} +
exit $status
