# Has `dotnet test` write TRX reports. Microsoft.Testing.Platform would refuse the option.
[ "$1" = test ] && ! grep -qs Microsoft.Testing.Platform global.json /src/global.json || exec "$real" "$@"
case "$*" in *[\ :=]trx*) exec "$real" "$@" ;; esac
shift
PATH=$without_us exec "$real" test --logger trx "$@"
