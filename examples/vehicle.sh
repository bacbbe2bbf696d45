#!/usr/bin/env bash
# Brings a vehicle towards the origin against a drag that grows with time. The problem is linear-quadratic, so the
# Riccati equation solves it; a network of time is then trained for it, from nothing and from that solution.
set -euo pipefail
here=$(dirname "$0")
source "$here/daemon.sh"
vehicle=$here/../bench/problems/vehicle.json

exact=$(jq '{system: ., method: "lqr"}' "$vehicle" | post /v1/plan)
cold=$(jq '{system: ., method: "neural_control"}' "$vehicle" | post /v1/plan)
warm=$(jq --argjson plan "$exact" '{system: ., method: "neural_control", guess: $plan}' "$vehicle" | post /v1/plan)

printf '%-28s %9s %11s %14s %14s\n' method cost iterations "u differs by" "x differs by"
compare() {
    jq -r --argjson exact "$exact" '
        def distance(series): [series, ($exact | series)] | transpose | map(.[0] - .[1] | fabs) | max;
        if .status != "approximate" then error(.reason) else . end |
        [.cost, .iterations, distance(.controls.u), distance(.states.x)] | @tsv' <<<"$2" |
        LC_ALL=C xargs printf '%-28s %9.6f %11d %14.1e %14.1e\n' "$1"
}
compare lqr "$exact"
compare neural_control "$cold"
compare "neural_control, pre-trained" "$warm"
