/* Carries out its arguments on one client, and prints a line for each; see test_c_client.py.
 *
 *     call METHOD PATH BODY   an empty BODY is none
 *     edit PATH BODY          gets it, then again if it has changed, then twice puts BODY if it has not
 *     step ID X TIME MORE     a step of van_der_pol from v = 0
 *     filter ID X             one with every other vector
 *     forecast ID             one with a timed series
 *     loop ID COUNT           many steps, and the bytes by which the heap grew over the last nine tenths
 *     timeout MS              for what follows */
#include <costate_client.h>
#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Under AddressSanitizer, which has a heap of its own. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static const char *const STATES[] = {"x", "v"}, *const CONTROLS[] = {"u"}, *const PARAMETERS[] = {"a"};
static const double UNTOUCHED = 7;

static CostateClient *client;
static CostateError error;
static int timeout_ms;

static void print_error(void) {
    static const char *const KINDS[] = {"",        "argument", "unreachable", "tls",   "refused",
                                        "timeout", "dropped",  "stopped",     "reply", "memory"};
    printf("%s\t%d\t%s\t%s\n", KINDS[error.kind], error.http_status, error.pointer, error.message);
}

static void call(char **words) {
    const CostateRequest request = {words[0], words[1], *words[2] ? words[2] : NULL,
                                    .timeout_ms = timeout_ms};
    CostateReply reply;
    if (costate_call(client, &request, &reply, &error))
        printf("ok\t%d\t%s\n", reply.http_status, reply.body);
    else
        print_error();
}

static void edit(char **words) {
    CostateReply read, reply;
    if (!costate_call(client, &(CostateRequest){.path = words[0]}, &read, &error) ||
        !costate_call(client, &(CostateRequest){.path = words[0], .if_none_match = read.etag}, &reply,
                      &error)) {
        print_error();
        return;
    }
    printf("%d", reply.http_status);
    const CostateRequest put = {"PUT", words[0], words[1], .if_match = read.etag};
    for (int i = 0; i < 2; i++)
        printf("\t%s", costate_call(client, &put, &reply, &error) ? reply.etag : error.type);
    putchar('\n');
}

static void take(const char *id, CostateStep step) {
    double control[] = {UNTOUCHED};
    step.control = (CostateVector)COSTATE_VECTOR(CONTROLS, control);
    step.timeout_ms = timeout_ms;
    CostateOutcome outcome;
    if (!costate_step(client, id, &step, &outcome, &error)) {
        if (control[0] != UNTOUCHED)
            abort();
        print_error();
        return;
    }
    printf("ok\t%s\t%s\t%a %a %a %d %d", outcome.json, costate_status_name(outcome.status), control[0],
           outcome.step_time, outcome.solve_ms, outcome.iterations, outcome.cold);
    for (int i = 0; i < step.estimate.count; i++)
        printf(" %a", step.estimate.values[i]);
    for (int i = 0; i < step.disturbances.count; i++)
        printf(" %a", step.disturbances.values[i]);
    printf("\t%s%s%s\n", outcome.reason, *outcome.warning ? "\t" : "", outcome.warning);
}

static void step(char **words) {
    double state[] = {strtod(words[1], NULL), 0}, time = strtod(words[2], NULL);
    take(words[0], (CostateStep){COSTATE_VECTOR(STATES, state), .time = &time, .more = words[3]});
}

static void filter(char **words) {
    double measured[] = {strtod(words[1], NULL), NAN}, applied[] = {0.25}, forecast[] = {1, 1.5, 2},
           final[] = {NAN, 0}, estimate[2], disturbances[1];
    take(words[0], (CostateStep){.measurements = COSTATE_VECTOR(STATES, measured),
                                 .applied = COSTATE_VECTOR(CONTROLS, applied),
                                 .parameters = {PARAMETERS, forecast, .count = 1, .length = 3},
                                 .final = COSTATE_VECTOR(STATES, final),
                                 .deadline_ms = 20000,
                                 .estimate = COSTATE_VECTOR(STATES, estimate),
                                 .disturbances = {STATES + 1, disturbances, .count = 1}});
}

static void forecast(char **words) {
    double state[] = {0.1, 0}, values[] = {1, 1.5, 2};
    const double times[] = {0, 0.25, 4};
    take(words[0], (CostateStep){COSTATE_VECTOR(STATES, state),
                                 .parameters = {PARAMETERS, values, 1, .length = 3, times, .linear = true}});
}

static long heap_in_use(void) {
    return (long)(__sanitizer_get_current_allocated_bytes ? __sanitizer_get_current_allocated_bytes()
                                                          : mallinfo2().uordblks);
}

static void loop(char **words) {
    const long count = strtol(words[1], NULL, 10);
    long settled = 0;
    double state[] = {0.1, 0};
    for (long i = 0; i < count; i++) {
        if (i == count / 10)
            settled = heap_in_use();
        CostateOutcome outcome;
        if (!costate_step(client, words[0], &(CostateStep){.state = COSTATE_VECTOR(STATES, state)}, &outcome,
                          &error)) {
            print_error();
            return;
        }
    }
    printf("ok\t%ld\n", heap_in_use() - settled);
}

static void set_timeout(char **words) {
    timeout_ms = (int)strtol(words[0], NULL, 10);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        int words;
        void (*run)(char **words);
    } ACTIONS[] = {{"call", 3, call},          {"edit", 2, edit},         {"step", 4, step},
                   {"filter", 2, filter},      {"forecast", 1, forecast}, {"loop", 2, loop},
                   {"timeout", 1, set_timeout}};
    client = costate_open(NULL, &error);
    if (!client)
        print_error();
    for (int at = 1; client && at < argc; at++)
        for (size_t i = 0; i < sizeof ACTIONS / sizeof *ACTIONS; i++)
            if (strcmp(argv[at], ACTIONS[i].name) == 0) {
                ACTIONS[i].run(argv + at + 1);
                at += ACTIONS[i].words;
                break;
            }
    costate_close(client);
    return 0;
}
