#include "controller/stacked.h"

#include "base/capacity.h"
#include "controller/changes.h"
#include "rewrite/delayed_signals.h"

static bool delays_input(const Delays *delays, int input) {
    bool found = false;
    for (int i = 0; i < delays->count; i++)
        found |= delays->items[i].input == input;
    return found;
}

/* An input's past is kept, and saved, only if the controller's own system delays it. */
static bool check_delays(const Stack *stack, const System *own, Error *error) {
    const System *system = stack->scenario.system;
    for (const Delay *delay = system->delays.items; delay < system->delays.items + system->delays.count;
         delay++)
        if (delay->input != NOT_DELAYED && !delays_input(&own->delays, delay->input))
            return error_invalid(
                error, "scenarios",
                "a controller keeps no past of '%s', which a scenario delays; give that input to "
                "the controller itself, and let its own model delay it",
                system->settings[delay->input].name);
    return true;
}

bool stacked_create(Arena *arena, const ControllerSpec *spec, const Scenario *settled, Stack *stack,
                    Error *error) {
    const ScenarioSet *set = &spec->scenarios;
    for (int i = 0; i < set->count; i++)
        if (!controller_check_settings(set->branches[i].system, set->branches[i].settings, error))
            return error_in_scenario(error, i);
    if (set->count == 0)
        return true;
    Scenario known =
        *settled; /* every step starts from one state, so no start is free and none needs a tie */
    known.initial = COPY(arena, double, settled->initial, settled->system->spec.state_count);
    for (int i = 0; i < settled->system->spec.state_count; i++)
        known.initial[i] = scenario_nominal_start(settled, i);
    return stack_create(arena, set, &known, HOLD_ZERO, stack, error) &&
           check_delays(stack, settled->system, error);
}

/* Those by other times than the controller's own. */
static void add_delays(Controller *controller, const int *series) {
    const Stack *stack = &controller->stack;
    const Delays *delays = &stack->scenario.system->delays;
    double times[MAX_DELAYS];
    delayed_times(stack->scenario.system, stack->scenario.settings, times);
    for (int i = 0; i < delays->count; i++) {
        Delay delay = delays->items[i];
        if (stack->sources[delay.value] != OWN_SETTING)
            continue;
        delay.value = series[delay.value];
        if (delay.control != NOT_DELAYED) {
            delay.control %= stack->controls;
            delay.lag = series[delay.lag];
        }
        arrivals_add(controller->arena, &controller->arrivals, (FurtherDelay){delay, times[i]});
    }
}

void stacked_connect(Controller *controller, const double *start) {
    const Stack *stack = &controller->stack;
    if (stack->count == 0)
        return;
    Arena *arena = controller->arena;
    const System *system = controller->planned->system;
    int *series = RESERVE(arena, int, system->setting_count + 2 * system->first_setting);
    for (int i = 0; i < system->setting_count; i++)
        series[i] = stack->sources[i] == OWN_SETTING
                        ? forecast_add(controller->forecast, stack->scenario.settings[i])
                        : stack->sources[i];
    for (int i = 0; i < 2 * system->first_setting; i++)
        series[forecast_bound(system, i / 2, i % 2)] =
            forecast_bound(controller->scenario.system, stack_original(stack, i / 2), i % 2);
    add_delays(controller, series);
    controller->receding.stack = stack;
    controller->receding.series = series;
    controller->resting = NEW(arena, double, system->spec.control_count);
    controller->offsets = NEW(arena, double, system->spec.control_count);
    if (controller->origin)
        controller->planned->origin = controller->origins =
            COPY(arena, double, start, system->spec.state_count);
}

static void repeat(double *copies, const double *values, int count, int times) {
    for (int i = 0; i < times; i++)
        row_copy(copies + (size_t)i * count, values, (size_t)count);
}

void stacked_follow(Controller *controller) {
    const Stack *stack = &controller->stack;
    if (stack->count == 0)
        return;
    stack_follow(stack, &controller->scenario, controller->planned);
    repeat(controller->resting, controller->receding.last, stack->controls, stack->control_sets);
    controller->receding.last = controller->resting;
    if (controller->origin)
        repeat(controller->origins, controller->origin, stack->states, stack->count);
}

void stacked_start_series(const Controller *controller, double since) {
    const Stack *stack = &controller->stack;
    for (int i = 0; stack->count > 0 && i < stack->scenario.system->setting_count; i++)
        if (stack->sources[i] == OWN_SETTING)
            forecast_set(controller->forecast, controller->receding.series[i], stack->scenario.settings[i],
                         since);
}

const double *stacked_offsets(const Controller *controller, const double *offsets) {
    const Stack *stack = &controller->stack;
    if (stack->count == 0)
        return offsets;
    repeat(controller->offsets, offsets, stack->controls, stack->control_sets);
    return controller->offsets;
}

/* A function's name is the same in all. */
static const char *own_name(const Controller *controller, const char *name) {
    const System *system = controller->planned->system;
    for (int i = 0; i < system->first_setting; i++)
        if (system_variable(system, i)->name == name)
            return system_variable(controller->scenario.system, stack_original(&controller->stack, i))->name;
    return name;
}

Names stacked_held_by_data(const Controller *controller, const double *w) {
    const char **names = controller->limited_by_data;
    const Names held = shooting_held_by_data(controller->receding.shooting, w, names);
    if (controller->stack.count == 0)
        return held;
    int count = 0;
    for (int i = 0; i < held.count; i++) {
        const char *own = own_name(controller, names[i]);
        if (names_find(NAMES(names, count), own) < 0)
            names[count++] = own;
    }
    return NAMES(names, count);
}
