#include "calibrate/findings.h"

#include "base/numbers.h"
#include "calibrate/per_trajectory.h"
#include "fit/schedule.h"

/* A change of the errors that is none: this fraction of them, since Radau's steps may change, or else
 * rounding. */
static const double NO_CHANGE = 1e-3, ROUNDING = 1e-13;

Findings findings_create(Arena *arena, const Flow *flow, const Estimate *estimate, const bool *known) {
    const Records *records = flow->records;
    const Variable *states = records->system->spec.states;
    const size_t n = (size_t)flow->states, moving = n - records_constant_states(records);
    Findings findings = {records->run_count, RESERVE(arena, NamedValue, (moving * records->run_count)),
                         (int)moving, .contradicted = NEW(arena, const char *, moving)};
    for (size_t i = 0; i < moving; i++) {
        bool kept = true;
        for (int run = 0; run < records->run_count; run++) {
            findings.starts[run * moving + i] =
                (NamedValue){states[i].name, estimate->path[records->runs[run].first * n + i]};
            kept &= !known || known[run * n + i];
        }
        if (!kept && records->start == START_AUTO && start_is_declared(&states[i]))
            findings.contradicted[findings.contradicted_count++] = states[i].name;
    }
    return findings;
}

bool findings_unidentifiable(const Findings *findings, int own) {
    for (int run = 0; run < findings->trajectories; run++)
        if (isinf(findings->own_errors[(size_t)own * findings->trajectories + run]))
            return true;
    return false;
}

/* Whether the errors stay those of the fit, once a parameter is set to `value` plus `factor` times its own.
 */
static bool changes_nothing(Arena *arena, const Rollout *fitted, const Estimate *estimate, Estimate *trial,
                            int parameter, double value, double factor) {
    const Flow *flow = fitted->flow;
    const Records *records = flow->records;
    const int own = parameter - flow->parameters;
    for (int run = 0; run < (own < 0 ? 1 : records->run_count); run++) {
        const size_t at =
            ((size_t)records->runs[run].first + 1) * flow->states - fitted->structure.tied + own;
        const double now = own < 0 ? estimate->parameters[parameter] : estimate->path[at];
        *(own < 0 ? &trial->parameters[parameter] : &trial->path[at]) = value + factor * now;
    }
    const ArenaMark mark = arena_mark(arena);
    const EstimateRun run =
        estimate_run(arena, flow, trial, fitted->windows, trial->integration, fitted->monitor);
    double excess = 0;
    for (int i = 0; run.finite && i < fitted->structure.residuals; i++)
        excess += square(run.rollout->errors[i] - fitted->errors[i]) - square(NO_CHANGE * fitted->errors[i]) -
                  square(ROUNDING);
    arena_rewind(arena, mark);
    return run.finite && excess <= 0;
}

/* A parameter has no effect if neither a change of it shows, nor its usual value. Each is left at that for
 * the next, so that the stored model fits as well as the fitted one. */
static void find_without_effect(Arena *arena, const Flow *flow, const Estimate *estimate, const double *usual,
                                const Monitor *monitor, bool *suspects) {
    const ArenaMark mark = arena_mark(arena);
    const EstimateRun run = schedule_rerun(arena, flow, estimate, monitor);
    Estimate trial = estimate_create(arena, flow, estimate->parameters);
    estimate_copy(flow, estimate, &trial);
    for (int i = 0; i < flow->parameters + records_constant_states(flow->records); i++) {
        if (!suspects[i])
            continue;
        suspects[i] =
            run.finite &&
            changes_nothing(arena, run.rollout, estimate, &trial, i, usual[i] != 0 ? usual[i] / 7 : 1, 1) &&
            changes_nothing(arena, run.rollout, estimate, &trial, i, usual[i], 0);
        if (!suspects[i])
            estimate_copy(flow, estimate, &trial);
    }
    arena_rewind(arena, mark);
}

void findings_add_parameters(Arena *arena, const Flow *flow, const Estimate *estimate, const double *errors,
                             const double *usual, const Monitor *monitor, Findings *findings) {
    const Records *records = flow->records;
    const size_t runs = (size_t)records->run_count, own = (size_t)records_constant_states(records);
    findings->shared_count = flow->parameters;
    findings->own_count = (int)own;
    findings->own_values = RESERVE(arena, double, (own * runs));
    findings->own_errors = RESERVE(arena, double, (own * runs));
    for (size_t at = 0; at < own * runs; at++)
        findings->own_values[at] =
            estimate->path[((size_t)records->runs[at % runs].first + 1) * flow->states - own + at / runs];
    per_trajectory_errors(arena, flow, estimate, monitor, findings->own_errors);

    bool *suspects = findings->without_effect = NEW(arena, bool, flow->parameters + own), any = false;
    for (int i = 0; i < flow->parameters + (int)own; i++)
        any |= suspects[i] =
            i < flow->parameters ? isinf(errors[i]) : findings_unidentifiable(findings, i - flow->parameters);
    if (any)
        find_without_effect(arena, flow, estimate, usual, monitor, suspects);
}

Model findings_model(Arena *arena, const Findings *findings, const Model *fitted, const Model *earlier) {
    Model model = *fitted;
    if (model.kind != MODEL_PARAMETRIC)
        return model;
    model.parameters = RESERVE(arena, NamedValue, fitted->parameter_count);
    model.parameter_count = 0;
    for (int i = 0; i < fitted->parameter_count; i++) {
        const int before = earlier ? names_find(NAMES(earlier->parameters, earlier->parameter_count),
                                                fitted->parameters[i].name)
                                   : -1;
        if (i >= findings->shared_count + findings->own_count || !findings->without_effect[i])
            model.parameters[model.parameter_count++] = fitted->parameters[i];
        else if (before >= 0)
            model.parameters[model.parameter_count++] = earlier->parameters[before];
    }
    return model;
}

Findings findings_copy(Arena *arena, const Findings *findings) {
    Findings copy = *findings;
    const size_t runs = (size_t)copy.trajectories;
    copy.starts = COPY(arena, NamedValue, copy.starts, (runs * copy.state_count));
    copy.contradicted = COPY(arena, const char *, copy.contradicted, copy.contradicted_count);
    copy.own_values = COPY(arena, double, copy.own_values, (runs * copy.own_count));
    copy.own_errors = COPY(arena, double, copy.own_errors, (runs * copy.own_count));
    copy.without_effect = COPY(arena, bool, copy.without_effect, copy.shared_count + copy.own_count);
    return copy;
}
