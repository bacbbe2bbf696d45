#include "planner/derivatives.h"

#include "base/numbers.h"
#include "interior/interior.h"
#include "sensitivity/sensitivity.h"

static PlanSlope read_slope(Arena *arena, const Shooting *shooting, const double *w) {
    const SystemSpec *spec = &shooting->scenario->system->spec;
    const int steps = shooting->scenario->steps;
    const PlanSlope slope = {
        RESERVE(arena, double, (size_t)spec->state_count *(steps + 1)),
        RESERVE(arena, double, (size_t)spec->control_count *hold_points(shooting->hold, steps)),
        .horizon = shooting->free_time ? shooting_horizon(shooting, w) : 0};
    shooting_read_out(shooting, w, &(Trajectory){.nodes = steps + 1, .states = slope.states}, slope.controls,
                      NEW(arena, Signal, spec->control_count));
    return slope;
}

static const double *lay_out_loss(Arena *arena, const Shooting *shooting, const PlanSeries *loss,
                                  int variable_count) {
    const SystemSpec *spec = &shooting->scenario->system->spec;
    const int steps = shooting->scenario->steps;
    double *w = NEW(arena, double, variable_count);
    for (int i = 0; i < spec->state_count; i++)
        if (loss->states[i].count > 0)
            signal_to_row(loss->states[i], program_row(shooting->program, w, i), steps + 1);
    for (int i = 0; i < spec->control_count; i++)
        for (int k = 0; loss->controls[i].count > 0 && k < hold_points(shooting->hold, steps); k++)
            *shooting_control_point(shooting, w, i, k) = signal_at(loss->controls[i], k);
    if (shooting->free_time)
        *program_row(shooting->program, w, spec->state_count) = loss->horizon;
    return w;
}

static Unknowns all_settings(Arena *arena, const System *system) {
    int *settings = NEW(arena, int, system->setting_count);
    for (int i = 0; i < system->setting_count; i++)
        settings[i] = i;
    return (Unknowns){settings, system->setting_count, false};
}

void derivatives_dry_run(Arena *arena, const PlanRequest *request, const Shooting *shooting, int steps) {
    if (!plan_wants_derivatives(request))
        return;
    const System *system = shooting->scenario->system;
    Program program = *shooting->program;
    Shooting wide = *shooting;
    wide.program = &program;
    program.stride = round_up(steps + 1, LANE_BLOCK);
    interior_create(arena, nlp_create(arena, shooting->program, NULL), NULL);
    Unknowns unknowns = all_settings(arena, system);
    if (request->sensitivities) /* a column of the Jacobian and a slope for each unknown */
        arena_reserve(arena, (size_t)kkt_unknown_count(kkt_create(arena, &wide, unknowns)),
                      sizeof(double) *
                          ((size_t)program.variable_count + program.constraint_count + program.first_value));
    unknowns.weights = model_network(shooting->scenario->model);
    if (request->loss_gradient.states)
        kkt_create(arena, &wide, unknowns);
}

PlanDerivatives derivatives_find(Arena *arena, const PlanRequest *request, const Shooting *shooting,
                                 const NlpOptions *options, const NlpPoint *point) {
    PlanDerivatives found = {0};
    if (!plan_wants_derivatives(request))
        return found;
    Unknowns unknowns = all_settings(arena, shooting->scenario->system);
    Nlp *nlp = nlp_create(arena, shooting->program, NULL);
    Sensitivity sensitivity = sensitivity_at(arena, shooting, NULL, nlp, options, point);
    if (sensitivity.newton && request->sensitivities) {
        sensitivity.kkt = kkt_create(arena, shooting, unknowns);
        PrimalDual *columns = kkt_jacobian(arena, sensitivity.kkt, sensitivity.point, nlp->variable_count);
        sensitivity_solve(arena, &sensitivity, columns);
        found.slopes = NEW(arena, PlanSlope, kkt_unknown_count(sensitivity.kkt));
        for (int i = 0; i < kkt_unknown_count(sensitivity.kkt); i++)
            found.slopes[i] = read_slope(arena, shooting, columns[i].w);
    }
    if (sensitivity.newton && request->loss_gradient.states) {
        unknowns.weights = model_network(shooting->scenario->model);
        sensitivity.kkt = kkt_create(arena, shooting, unknowns);
        found.gradient = sensitivity_pull_back(
            arena, &sensitivity, lay_out_loss(arena, shooting, &request->loss_gradient, nlp->variable_count));
    }
    return monitor_stopped(shooting->monitor) ? (PlanDerivatives){0} : found;
}
