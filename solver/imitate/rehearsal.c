#include "imitate/rehearsal.h"

#include <string.h>

#include "base/numbers.h"
#include "model/kinks.h"
#include "nlp/scaling.h"
#include "transcribe/builder.h"
#include "transcribe/guess.h"

static const double CLOSE_MU = 1e-3; /* the sketch is no solution, but it is to be stayed near */

static void list_shown(Arena *arena, Rehearsal *rehearsal, const Demonstration *demonstration,
                       const double *units) {
    const Program *program = rehearsal->shooting->program;
    const System *system = rehearsal->scenario.system;
    for (int i = 0; i < system->first_setting; i++)
        for (int k = i < system->first_control; k <= program->stages; k++)
            if (!isnan(demonstration->shown[i][k]))
                *PUSH(arena, rehearsal->shown) =
                    (Aim){shooting_row(rehearsal->shooting, i) * program->stride + k,
                          demonstration->shown[i][k], 1 / units[i]};
}

/* A step's error counts as much as it would if every step made it. */
static void list_steps(Arena *arena, Rehearsal *rehearsal, const Demonstration *demonstration,
                       const double *units, bool shown) {
    const Program *program = rehearsal->shooting->program;
    const int n = rehearsal->scenario.system->first_control;
    for (int k = 0; k < program->stages; k++) {
        double sum = 0;
        for (int i = 0; i < n; i++)
            sum += demonstration->shown[i][k] + demonstration->shown[i][k + 1];
        for (int i = 0; shown != isnan(sum) && i < n; i++)
            *PUSH(arena, rehearsal->steps) = (Aim){i * program->stride + k, 0, program->stages / units[i]};
    }
}

static ProximalTerm add_proximal_term(Shooting *shooting, int variable) {
    Graph *graph = shooting->binding.graph;
    const DataRow centre = builder_add_data(shooting), weight = builder_add_data(shooting);
    const Node offset = graph_subtract(graph, shooting->binding.symbols[variable], centre.node);
    const Node cost =
        graph_scale(graph, 0.5, graph_multiply(graph, graph_multiply(graph, weight.node, offset), offset));
    builder_add_cost(shooting, TERM_PATH, cost);
    if (variable < shooting->scenario->system->first_control)
        builder_add_cost(shooting, TERM_END, cost);
    return (ProximalTerm){centre.values, weight.values};
}

static void transcribe(Arena *arena, Rehearsal *rehearsal, const Monitor *monitor) {
    const Scenario *scenario = &rehearsal->scenario;
    const Unknowns *unknowns = &rehearsal->pupil->unknowns;
    Shooting *shooting = rehearsal->shooting = builder_begin(arena, scenario, (Discretization){0}, monitor);
    for (int i = 0; i < unknowns->setting_count; i++)
        builder_vary_setting(shooting, unknowns->settings[i]);
    rehearsal->proximal = NEW(arena, ProximalTerm, shooting->binding.shape.variables);
    for (int i = 0; i < scenario->system->first_setting; i++)
        rehearsal->proximal[shooting_row(shooting, i)] = add_proximal_term(shooting, i);
    builder_compile_step(shooting);
    builder_lay_out(arena, shooting, constraints_list(arena, scenario, HOLD_ZERO));
}

Rehearsal *rehearsal_create(Arena *arena, const Pupil *pupil, const Demonstrations *demonstrations, int index,
                            const Monitor *monitor) {
    const Demonstration *demonstration = &demonstrations->items[index];
    Rehearsal *rehearsal = NEW(arena, Rehearsal, 1);
    Scenario *scenario = &rehearsal->scenario;
    *rehearsal = (Rehearsal){.pupil = pupil, .scenario = demonstration->scenario};
    scenario->model = &pupil->model;
    const System *system = scenario->system = system_lift_kinks(arena, scenario, true);
    transcribe(arena, rehearsal, monitor);
    const Shooting *shooting = rehearsal->shooting;
    rehearsal_set_substeps(arena, rehearsal, 1);
    rehearsal->point = nlp_point_create(arena, shooting->program, NULL);

    Signal *series = NEW(arena, Signal, system->first_setting);
    for (int i = 0; i < system->first_setting; i++)
        series[i] = (Signal){demonstration->sketch[i], scenario->steps + (i < system->first_control)};
    rehearsal->sketch = NEW(arena, double, rehearsal->nlp->variable_count);
    guess_lines(shooting, &(PlanSeries){series, series + system->first_control, 0}, rehearsal->sketch);
    list_shown(arena, rehearsal, demonstration, demonstrations->units);
    list_steps(arena, rehearsal, demonstration, demonstrations->units, true);
    rehearsal->shown_steps = rehearsal->steps.count;
    list_steps(arena, rehearsal, demonstration, demonstrations->units, false);
    return rehearsal;
}

void rehearsal_set_substeps(Arena *arena, Rehearsal *rehearsal, int substeps) {
    if (substeps != rehearsal->shooting->substeps)
        builder_set_substeps(arena, rehearsal->shooting, substeps);
    rehearsal->nlp = nlp_create(arena, rehearsal->shooting->program, NULL);
    rehearsal->kkt = kkt_create(arena, rehearsal->shooting, rehearsal->pupil->unknowns);
}

void rehearsal_scale(Arena *arena, Rehearsal *rehearsal, NlpPoint *point) {
    const Program *program = rehearsal->shooting->program;
    rehearsal_pull(rehearsal, 0, 0);
    row_fill(program->first_scales, program->states + program->controls, 0);
    rehearsal->point.cost_scale = point->cost_scale = scaling_estimate(arena, rehearsal->nlp, point->w);
    nlp_take_cost_scale(rehearsal->nlp, point->cost_scale);
    nlp_take_bounds(rehearsal->nlp);
    point->warm = false;
    point->mu = CLOSE_MU;
}

void rehearsal_pull(const Rehearsal *rehearsal, double strength, double lean) {
    const Shooting *shooting = rehearsal->shooting;
    const int stride = shooting->program->stride;
    for (const Aim *aim = rehearsal->shown.items; aim < rehearsal->shown.items + rehearsal->shown.count;
         aim++) {
        const int row = aim->at / stride, node = aim->at % stride;
        /* A chirp has some of every slow wave. */
        const double phase = 4 * M_PI * square((double)node / shooting->program->stages) + row;
        rehearsal->proximal[row].centre[node] = aim->wanted + (lean == 0 ? 0 : lean * sin(phase) / aim->gain);
        rehearsal->proximal[row].weight[node] = strength * rehearsal->point.cost_scale * square(aim->gain);
    }
}

static void take_settings(const Rehearsal *rehearsal) {
    const Unknowns *unknowns = &rehearsal->pupil->unknowns;
    for (int i = 0; i < unknowns->setting_count; i++)
        signal_to_row(rehearsal->scenario.settings[unknowns->settings[i]],
                      rehearsal->shooting->settings[unknowns->settings[i]],
                      rehearsal->shooting->program->stride);
}

void troupe_set(const Troupe *troupe, const double *x) {
    pupil_set(troupe->pupil, x);
    for (int i = 0; i < troupe->count; i++)
        take_settings(troupe->items[i]);
}
