#!/usr/bin/env bash
# Carries a log to a running controller. Then plans with a Neural ODE, and compares that with the true optimum.
set -euo pipefail
here=$(dirname "$0")
source "$here/daemon.sh"
export COSTATE_URL=$url PATH=$(dirname "${COSTATED:-build/costated}"):$PATH

# show LABELS COMMAND...: prints the command, and the lines of its summary that have those labels.
show() {
    echo "\$ ${*:2}"
    "${@:2}" | grep -E "^($1) " | sed 's/^/  /'
}

echo "1. Learn two tanks from a log of their pump and level, with no equations."
show 'fit_percent|test' costate train "$here/tanks.csv" --controls pump --measured level --name tanks time_limit=3

goal=(--model tanks --setpoint level=45 --max level=46,pump=80 --period 5)
echo -e "\n2. Set a goal and limits, and try them in closed loop."
show 'violation|statuses|range' costate try "${goal[@]}"

echo -e "\n3. Create that controller, and step it. The true equations stand in for the rig."
echo "\$ id=\$(costate controllers add ${goal[*]})"
id=$(costate controllers add "${goal[@]}")
echo '$ costate step $id --measured level=LEVEL time=TIME'
upper=14 level=20
for time in $(seq 0 5 300); do
    # A step that had to give way on a limit exits with 1, and still has a control to apply.
    reply=$(costate step "$id" --measured "level=$level" "time=$time" --json) || (($? == 1))
    pump=$(jq -e .control.pump <<<"$reply")
    ((time % 30)) || LC_ALL=C printf '  %3d s   level %4.1f   pump %4.1f\n' "$time" "$level" "$pump"
    state=$(costate simulate "$here/tanks.json" horizon=5 steps=1 "initial.upper=$upper" "initial.level=$level" \
        "controls.pump=$pump" --csv | tail -n 1)
    IFS=, read -r _ upper level _ <<<"$state"
done
awk "BEGIN { exit ($level - 45)^2 > 1 }" || { echo "The level has not reached its set point." >&2; exit 1; }

echo -e "\n4. Learn an oscillator as a Neural ODE, and plan how to bring it to rest."
show rmse costate train "$here/oscillator.json" "$here/oscillator.csv" time_limit=50
show 'status|solve_ms' costate plan "$here/oscillator.json" --model oscillator

# The recordings came from the built-in van_der_pol, which the learner never saw.
tried=$(costate plan "$here/oscillator.json" --model oscillator --json | costate simulate van_der_pol --plan - --json)
jq -nr --argjson tried "$tried" --argjson best "$(costate plan van_der_pol --json)" '
    def short: . * 1e5 | round / 1e5;
    ($tried.cost / $best.cost - 1) as $gap |
    "",
    "  the learned plan, on the real system   \($tried.cost | short)",
    "  the true optimum                       \($best.cost | short)",
    "  difference                             \($gap * 100 | fabs * 1e3 | round / 1e3)%",
    "  distance from rest at the end          \([$tried.states[][-1] | fabs] | max | short)",
    if $gap | fabs < 0.01 then empty else error("the learned plan is more than 1% off") end'
