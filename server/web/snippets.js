// Programs that step a controller. Each takes `{id, url, needsToken, member, sensors, controls, period}`, where
// `member` is the field of a step that has the sensors' values. The token itself is never written out.

const quoted = JSON.stringify; // which serves Python and C too, for names and addresses
const forShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function curl({ id, url, needsToken, member, sensors }) {
  const step = { [member]: Object.fromEntries(sensors.map((name) => [name, 0])), time: 0 };
  return `curl ${forShell(`${url}/v1/controllers/${id}/step`)} \\
${needsToken ? '  -H "Authorization: Bearer $COSTATE_TOKEN" \\\n' : ""}  -d ${forShell(JSON.stringify(step))}
`;
}

const python = ({ id, url, needsToken, member, sensors, period }) => `import itertools
import time

import costate


def measure():  # read your plant here
    return {${sensors.map((name) => `${quoted(name)}: 0.0`).join(", ")}}


def apply(control):  # and drive it here
    print(control, flush=True)


PERIOD = ${period}  # in the model's time, which is taken for seconds
controller = costate.Client(${quoted(url)}).controllers.attach(${quoted(id)})${needsToken ? "  # reads COSTATE_TOKEN" : ""}
start = time.monotonic()
for k in itertools.count():
    time.sleep(max(0, start + k * PERIOD - time.monotonic()))
    apply(controller.step(${member}=measure(), time=k * PERIOD).control)
`;

const c = ({ id, url, needsToken, member, sensors, controls, period }) =>
  `/* cc loop.c $(pkg-config --cflags --libs costate-client) -o loop${needsToken ? "; it reads COSTATE_TOKEN" : ""} */
#include <costate_client.h>
#include <stdio.h>
#include <time.h>

static const char *const SENSORS[] = {${sensors.map((name) => quoted(name)).join(", ")}};
static const char *const CONTROLS[] = {${controls.map((name) => quoted(name)).join(", ")}};
static const double PERIOD = ${period}; /* in the model's time, which is taken for seconds */

int main(void) {
    CostateError error;
    CostateClient *client = costate_open(&(CostateOptions){.url = ${quoted(url)}}, &error);
    double now = 0, measured[${sensors.length}] = {0}, control[${controls.length}];
    const CostateStep step = {.${member} = COSTATE_VECTOR(SENSORS, measured), .time = &now,
                              .control = COSTATE_VECTOR(CONTROLS, control)};
    struct timespec start;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long k = 0; client; k++) {
        now = k * PERIOD;
        const long long due = start.tv_nsec + (long long)(now * 1e9);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){start.tv_sec + due / 1000000000, due % 1000000000}, NULL);
        /* Read your plant into measured[] here. */
        CostateOutcome outcome;
        if (!costate_step(client, ${quoted(id)}, &step, &outcome, &error))
            break;
        /* Drive it with control[] here. */
        printf("%g %s\\n", control[0], costate_status_name(outcome.status));
        fflush(stdout);
    }
    fprintf(stderr, "%s\\n", error.message);
    costate_close(client);
    return 1;
}
`;

export const SNIPPETS = { curl, Python: python, C: c };
