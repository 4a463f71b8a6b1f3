# shellcheck shell=bash
# Runs servers for the length of a suite. Source this file; they stop when the script ends.

scratch=$(mktemp -d)
service_pids=()

# PostgreSQL and OpenSearch refuse to run as root. $as_user runs a command as the owner of $data.
data=$scratch/data
mkdir "$data"
as_user=(env)
if [ "$(id -u)" -eq 0 ]; then
    chmod 755 "$scratch"
    as_user=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups env --chdir "$data")
fi

stop_services() {
    local status=$?
    kill "${service_pids[@]}" 2>/dev/null || true
    if [ -f "$data/postgres/postmaster.pid" ]; then
        "$PG_CTL" stop --mode immediate || true
    fi
    wait
    if [ "$status" -ne 0 ]; then
        tail -n 20 "$scratch"/*.log 2>/dev/null || true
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

# start_postgres BIN: exports POSTGRES_URL, and PG_CTL to stop and start it. It offers TLS, with a
# certificate for 127.0.0.1 from the authority in $data/ca.crt. This hands $data to its user.
start_postgres() {
    local port
    port=$(free_port)
    certificate -subj /CN=authority -keyout "$data/ca.key" -out "$data/ca.crt"
    certificate -subj /CN=server -keyout "$data/server.key" -out "$data/server.crt" \
        -CA "$data/ca.crt" -CAkey "$data/ca.key" \
        -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1
    chown -R "$("${as_user[@]}" id -u)" "$data"
    "${as_user[@]}" "$1/initdb" --no-sync --auth trust --username postgres "$data/postgres" >/dev/null
    printf '%s\n' "listen_addresses = '127.0.0.1'" "port = $port" "unix_socket_directories = ''" \
        "max_connections = 300" "ssl = on" "ssl_cert_file = '$data/server.crt'" \
        "ssl_key_file = '$data/server.key'" >>"$data/postgres/postgresql.conf"
    export PG_CTL=$scratch/pg_ctl POSTGRES_URL=postgres://postgres@127.0.0.1:$port
    printf '#!/usr/bin/env bash\nexec %s "$@"\n' \
        "${as_user[*]@Q} ${1@Q}/pg_ctl --silent --pgdata ${data@Q}/postgres --log ${data@Q}/postgres.log" >"$PG_CTL"
    chmod +x "$PG_CTL"
    "$PG_CTL" start
}

certificate() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "$@" 2>/dev/null
}
