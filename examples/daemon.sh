# Sourced by the scripts beside it: starts a daemon on a scratch database, and stops it when the script ends.
scratch=$(mktemp -d)
coproc DAEMON { exec "${COSTATED:-build/costated}" --listen 127.0.0.1:0 --db "$scratch/demo.db" 2>"$scratch/log"; }
daemon=$DAEMON_PID
trap 'kill "$daemon" 2>/dev/null; wait; rm -r "$scratch"' EXIT
read -r _ _ url <&"${DAEMON[0]}" || { cat "$scratch/log" >&2; exit 1; }

# post PATH [CURL OPTIONS]: sends standard input, and prints the reply.
post() {
    curl -sS --noproxy '*' --fail-with-body --data-binary @- "${@:2}" "$url$1"
}
