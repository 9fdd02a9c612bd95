# Process 1 of a sandbox. It evaluates one line at a time from the runner, and answers among the commands'
# output with "$mark WORD ...". Nothing inside can kill process 1, and all else ends with it: when the
# runner dies, the input closes and so does the sandbox.
[ $$ = 1 ] || exit 1
exec 2>/dev/null
nl='
'

# A shell has its background jobs ignore Ctrl-C, which test suites notice.
env --default-signal >/dev/null && launcher='env --default-signal' || launcher=env

say() { printf '%s %s\n' "$mark" "$*"; }

# feed BYTES COMMAND...: pipes that much of our input to a command, whether or not it reads it all.
feed() {
    bytes=$1
    shift
    head -c "$bytes" | { "$@" 2>&1; status=$?; cat >/dev/null; say exit $status; }
}

# stage BYTES: keeps that much of our input for the next command.
stage() {
    head -c "$1" | { cat >/dev/shm/.input; cat >/dev/null; }
    exec 3</dev/shm/.input
    rm -f /dev/shm/.input
}

# start [NAME=VALUE]... COMMAND...
# Each command gets a pipe of its own, which it may open again or make non-blocking as it likes.
start() {
    {
        trap : HUP TERM
        (
            echo 1000 >/proc/self/oom_score_adj
            ulimit -c 0
            ulimit -d "$memory_kib"
            [ -z "$processes" ] || ulimit -u "$processes" || ulimit -p "$processes"
            exec $launcher -- "$@" <&3 3<&- 2>&1
        )
        say exit $? >/proc/self/fd/1
    } | {
        trap '' HUP TERM
        exec cat
    } &
    job=$!
    exec 3</dev/null
}

# Says whether the job lives, then the counts of tasks and of kills for memory, then each disk's blocks.
measure() {
    kills=0
    for events in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
        [ -r $events ] && while read -r name count; do [ "$name" = oom_kill ] && kills=$count; done <$events
    done
    # `command eval` outlives a failure to fork.
    blocks=
    command eval 'blocks=$(stat -f -c "%b %a %S" $disks)'
    set -- /proc/[0-9]*/task/*
    kill -0 "$job" && alive=1 || alive=0
    say usage $alive $# "$kills" $blocks
}

sweep() {
    # Waiting for the subshell also collects orphans.
    while kill -9 -1; do wait; command eval '(:)'; done
    say swept
}

exec 3</dev/null
# Tests expect an orphan to be collected as soon as it ends, so its signal breaks off the read.
trap 'interrupted=1' CHLD
line=
while interrupted= part=; do
    if IFS= read -r part; then
        command eval "$line$part"
        line=
    elif [ -n "$interrupted" ]; then
        line=$line$part
    else
        exit 0
    fi
done
