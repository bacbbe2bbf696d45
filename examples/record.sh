#!/usr/bin/env bash
# Prints oscillator.csv: runs of the built-in van_der_pol from random starts, under controls that wander at random.
set -euo pipefail
source "$(dirname "$0")/daemon.sh"

requests() {
    awk 'function noise() { seed = seed * 48271 % 2147483647; return 2 * seed / 2147483647 - 1 }
    BEGIN {
        for (seed = 2024; run++ < 20;) {
            printf "{\"system\": \"van_der_pol\", \"initial\": {\"v\": %.2f, \"x\": %.2f}, ", noise(), noise()
            u = 0.5 * noise()
            for (k = 0; k < 100; k++) {
                u += 0.3 * noise()
                u = u < -0.75 ? -0.75 : u > 1 ? 1 : u
                printf "%s%.2f", k ? ", " : "\"controls\": {\"u\": [", u
            }
            print "]}}"
        }
    }'
}

echo trajectory,t,v,x,u
requests | cat -n | while read -r run request; do
    post '/v1/simulate?format=csv' <<<"$request" | tr -d '\r' |
        awk -F, -v run="$run" 'NR > 1 { printf "%d,%g,%.6f,%.6f,%s\n", run, $1, $2, $3, $4 }'
done
