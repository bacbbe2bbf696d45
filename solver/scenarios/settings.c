#include "scenarios/settings.h"

#include "base/capacity.h"
#include "rewrite/delayed_signals.h"

typedef struct {
    Arena *arena;
    const ScenarioSet *set;
    const Scenario *request;
    StackedSettings *settings;
} SettingList;

const char *stacked_name(Arena *arena, const char *name, int scenario) {
    return arena_printf(arena, "%s in scenarios[%d]", name, scenario);
}

static int add_setting(const SettingList *list, int scenario, int setting, Signal signal, int source) {
    const char *name = list->set->branches[scenario].system->settings[setting].name;
    signal.guessed = false;
    *PUSH(list->arena, list->settings->added) =
        (StackedSetting){stacked_name(list->arena, name, scenario), signal, source};
    return list->request->system->setting_count + list->settings->added.count - 1;
}

/* Networks and delays read a setting itself, and no number in its place. */
static bool is_read_whole(const Branch *branch, int setting) {
    const Network *network = model_network(branch->model);
    const Delays *delays = &branch->system->delays;
    bool read = network && names_find(NAMES(network->inputs, network->input_count),
                                      branch->system->settings[setting].name) >= 0;
    for (const Delay *delay = delays->items; delay < delays->items + delays->count; delay++)
        read |= delay->input == setting;
    return read;
}

static bool is_delays_own(const Delays *delays, int setting) {
    bool own = false;
    for (const Delay *delay = delays->items; delay < delays->items + delays->count; delay++)
        own |= delay->value == setting || delay->lag == setting;
    return own;
}

static void place_settings(const SettingList *list, int scenario) {
    const Branch *branch = &list->set->branches[scenario];
    int *places = list->settings->places[scenario] = NEW(list->arena, int, branch->system->setting_count);
    for (int i = 0; i < branch->system->setting_count; i++) {
        const Signal own = branch->settings[i];
        places[i] =
            own.count == 0 ? i
            : is_delays_own(&branch->system->delays, i) || (own.count == 1 && !is_read_whole(branch, i))
                ? FOLDED
                : add_setting(list, scenario, i, own, OWN_SETTING);
    }
}

/* The request's delay of the same thing by the same time, or NULL. */
static const Delay *find_original(const SettingList *list, int control, int input, double time) {
    const Delays *delays = &list->request->system->delays;
    double times[MAX_DELAYS];
    delayed_times(list->request->system, list->request->settings, times);
    for (int i = 0; i < delays->count; i++)
        if (delays->items[i].control == control && delays->items[i].input == input && times[i] == time)
            return &delays->items[i];
    return NULL;
}

static const Delay *find_or_add(const SettingList *list, int scenario, const Delay *own, int first_control,
                                double time) {
    static const double ZERO = 0;
    const Signal unfilled = {&ZERO, .count = 1};
    Delays *delays = &list->settings->delays;
    const int input = own->input == NOT_DELAYED ? NOT_DELAYED : list->settings->places[scenario][own->input];
    const Delay *original = find_original(list, own->control, input, time);
    const bool follows = original && (list->set->branches[scenario].system == list->request->system ||
                                      graph_at(delays->times, original->time).op == OP_CONSTANT);
    Delay delay = {own->name, own->control == NOT_DELAYED ? NOT_DELAYED : first_control + own->control, input,
                   follows ? original->time : graph_constant(delays->times, time), .lag = NOT_DELAYED};
    for (const Delay *known = delays->items; known < delays->items + delays->count; known++)
        if (known->control == delay.control && known->input == input && known->time == delay.time)
            return known;
    delay.value = add_setting(list, scenario, own->value, unfilled, original ? original->value : OWN_SETTING);
    if (delay.control != NOT_DELAYED)
        delay.lag = add_setting(list, scenario, own->lag, unfilled, original ? original->lag : OWN_SETTING);
    *PUSH(list->arena, *delays) = delay;
    return &delays->items[delays->count - 1];
}

static bool place_delays(const SettingList *list, int scenario, int first_control, Error *error) {
    const Scenario alone = scenarios_pick(list->arena, list->set, list->request, scenario);
    const Delays *delays = &alone.system->delays;
    if (!delayed_check_times(alone.system, alone.settings, error))
        return error_in_scenario(error, scenario);
    double times[MAX_DELAYS];
    delayed_times(alone.system, alone.settings, times);
    Delays *all = &list->settings->delays;
    if (!all->times)
        all->times = graph_create(list->arena);
    for (int i = 0; i < delays->count; i++) {
        const Delay *own = &delays->items[i],
                    *delay = find_or_add(list, scenario, own, first_control, times[i]);
        list->settings->places[scenario][own->value] = delay->value;
        if (own->control != NOT_DELAYED)
            list->settings->places[scenario][own->lag] = delay->lag;
    }
    return (all->count <= MAX_DELAYS && all->times->nodes.count <= MAX_DELAY_OPERATIONS) ||
           error_invalid(error, "scenarios", "the scenarios have over %d different delays in all",
                         MAX_DELAYS);
}

bool stack_settings(Arena *arena, const ScenarioSet *set, const Scenario *request, bool own_controls,
                    StackedSettings *settings, Error *error) {
    const Delays *delays = &request->system->delays;
    const SettingList list = {arena, set, request, settings};
    *settings =
        (StackedSettings){.delays = {.times = delays->times ? graph_clone(arena, delays->times) : NULL,
                                     .setting_count = delays->setting_count},
                          .places = NEW(arena, int *, set->count)};
    for (int i = 0; i < set->count; i++) {
        place_settings(&list, i);
        if (set->branches[i].system->delays.count > 0 &&
            !place_delays(&list, i, own_controls ? i * request->system->spec.control_count : 0, error))
            return false;
    }
    return true;
}
