/* Brings a simulated Van der Pol oscillator to rest, with a controller in the daemon at $COSTATE_URL.
 *
 *     cc controller_loop.c $(pkg-config --cflags --libs costate-client) -o controller_loop */
#include <costate_client.h>
#include <stdio.h>

static const char CONTROLLER[] = "{\"system\": \"van_der_pol\", \"horizon\": 5, \"steps\": 50, \"mode\": "
                                 "\"realtime\", \"deadline_ms\": 50}";
static const char *const STATES[] = {"x", "v"}, *const CONTROLS[] = {"u"};
static const double PERIOD = 0.1;
enum { PERIODS = 150, PLANT_SUBSTEPS = 100, PRINT_EVERY = 10 };

/* Stands for the real plant, over one period. */
static void advance_plant(double state[2], double u) {
    const double dt = PERIOD / PLANT_SUBSTEPS;
    for (int i = 0; i < PLANT_SUBSTEPS; i++) {
        const double x = state[0], v = state[1];
        state[0] += dt * v;
        state[1] += dt * ((1 - x * x) * v - x + u);
    }
}

static bool run_loop(CostateClient *client, const char *id, CostateError *error) {
    double time = 0, state[] = {1, 0}, control[] = {0};
    const CostateStep step = {.state = COSTATE_VECTOR(STATES, state),
                              .time = &time,
                              .timeout_ms = 100,
                              .control = COSTATE_VECTOR(CONTROLS, control)};
    puts("time        x        v        u  status");
    for (int k = 0; k <= PERIODS; k++) {
        time = k * PERIOD;
        CostateOutcome outcome;
        const bool answered = costate_step(client, id, &step, &outcome, error);
        /* A late reply is no reason to stop: the last control is held for one more period. */
        if (!answered && error->kind != COSTATE_ERROR_TIMEOUT)
            return false;
        if (k % PRINT_EVERY == 0)
            printf("%4.1f %8.4f %8.4f %8.4f  %s\n", time, state[0], state[1], control[0],
                   answered ? costate_status_name(outcome.status) : "late");
        advance_plant(state, control[0]);
    }
    return true;
}

static void delete_controller(CostateClient *client, const char *id) {
    char path[sizeof "/v1/controllers/" + COSTATE_ID_SIZE];
    snprintf(path, sizeof path, "/v1/controllers/%s", id);
    CostateReply reply;
    CostateError error;
    if (!costate_call(client, &(CostateRequest){.method = "DELETE", .path = path}, &reply, &error))
        fprintf(stderr, "%s is left behind: %s\n", id, error.message);
}

int main(void) {
    CostateError error;
    char id[COSTATE_ID_SIZE];
    CostateClient *client = costate_open(NULL, &error);
    const bool created = client && costate_create(client, "/v1/controllers", CONTROLLER, id, &error),
               ran = created && run_loop(client, id, &error);
    if (!ran)
        fprintf(stderr, "%s\n", error.message);
    if (created)
        delete_controller(client, id);
    costate_close(client);
    return !ran;
}
