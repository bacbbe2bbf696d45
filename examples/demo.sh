#!/usr/bin/env bash
# Learns a Neural ODE from recorded runs of an oscillator, plans with it, and tries the plan on the real one.
set -euo pipefail
here=$(dirname "$0")
source "$here/daemon.sh"
echo "A daemon is listening on $url."

post /v1/systems <"$here/oscillator.json" >/dev/null
data=$(post /v1/datasets -H 'Content-Type: text/csv' <"$here/oscillator.csv")
jq -r '"Uploaded \(.rows) rows of \(.columns | join(", ")). Training a Neural ODE on them..."' <<<"$data"

job=$(jq '{type: "train", system: "oscillator", dataset: .id, model: {kind: "neural"}, time_limit: 50}' <<<"$data" |
    post '/v1/jobs?wait=60')
jq -er '.result // error(.error) | "Trained in \(.iterations) iterations; RMSE of a free run: \(.rmse | tojson)"' <<<"$job"

plan=$(jq '{system: "oscillator", model: .result.model}' <<<"$job" | post /v1/plan)
jq -r '"Planned with the network: \(.status), in \(.solve_ms * 100 | round / 100) ms."' <<<"$plan"

# The recordings came from the built-in van_der_pol, which the learner never saw.
tried=$(jq '{system: "van_der_pol", controls}' <<<"$plan" | post /v1/simulate)
best=$(post /v1/plan <<<'{"system": "van_der_pol"}')
jq -nr --argjson tried "$tried" --argjson best "$best" '
    def short: . * 1e5 | round / 1e5;
    ($tried.cost / $best.cost - 1) as $gap |
    "",
    "  the learned plan, on the real system   \($tried.cost | short)",
    "  the true optimum                       \($best.cost | short)",
    "  difference                             \($gap * 100 | fabs * 1e3 | round / 1e3)%",
    "  distance from rest at the end          \([$tried.states[][-1] | fabs] | max | short)",
    if $gap | fabs < 0.01 then empty else error("the learned plan is more than 1% off") end'
