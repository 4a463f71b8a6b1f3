# shellcheck shell=bash
# Runs servers for the length of a suite. Source this file; they stop when the script ends.

scratch=$(mktemp -d)
service_pids=()

stop_services() {
    local status=$?
    kill "${service_pids[@]}" 2>/dev/null || true
    wait
    if [ "$status" -ne 0 ]; then
        tail -n 20 "$scratch"/*.log || true
    fi
    rm -rf "$scratch"
}
trap stop_services EXIT

# start NAME COMMAND...: runs a server, with its output in $scratch/NAME.log.
start() {
    "${@:2}" >"$scratch/$1.log" 2>&1 &
    service_pids+=($!)
}

free_port() {
    python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# wait_for URL: returns once it answers with success, or fails after three minutes.
wait_for() {
    curl --silent --fail --output /dev/null --retry 180 --retry-delay 1 --retry-all-errors "$1"
}
