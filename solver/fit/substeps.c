#include "fit/substeps.h"

#include <limits.h>

#include "base/capacity.h"
#include "base/footprint.h"
#include "base/numbers.h"
#include "data/window_grid.h"

/* Bounds a run's time grid to 256 MB, counted in doubles. */
enum { MAX_NUMBERS = 32 << 20, NUMBERS_PER_STEP = 3 };
/* An integration error that needs no refining, as a fraction of a channel's spread. Each tenfold cut costs
 * RK4 1.8 times the steps. */
static const double NEGLIGIBLE = 1e-7;

/* Round choices for Radau's tolerance. Its estimate of a step's error is cautious, so the first often does.
 * Each tightening about doubles the steps, and the least is near rounding. */
static const double FIRST_TOLERANCE = 1e-3, TIGHTENING = 16, TRUSTED_TOLERANCE = 1e-6,
                    LEAST_TOLERANCE = 1e-12;
/* With a quarter fewer substeps, RK4's error triples. One that grows this much is an instability. */
static const double MARGIN_ERROR = 30;
enum {
    RADAU_COST = 6,    /* of a step, in RK4's; a round figure for a few states */
    FEW_SUBSTEPS = 16, /* RK4 is tried up to so many before Radau is even made, which spares ordinary fits */
    COARSENING = 4,
};

static bool can_take(Arena *arena, const Flow *flow, int substeps, int most) {
    const double steps = window_grid_steps(flow->records, windows_whole(flow->records), substeps);
    return substeps <= most &&
           steps * (flow->states + NUMBERS_PER_STEP) <= lesser(MAX_NUMBERS, footprint_spare_numbers(arena));
}

/* Whether two runs differ by less than `fraction` of each channel's error, or negligibly. */
static bool agree(Arena *arena, const Rollout *fine, const double *coarse, double fraction,
                  double negligible) {
    const int channels = fine->flow->records->channel_count;
    double *excess = NEW(arena, double, channels), worst = 0;
    for (int i = 0; i < fine->structure.residuals; i++)
        excess[fine->channels[i]] +=
            square(fine->errors[i] - coarse[i]) - square(fraction * fine->errors[i]) - square(negligible);
    for (int i = 0; i < channels; i++)
        worst = greater(excess[i], worst);
    return worst <= 0;
}

typedef struct {
    Arena *arena;
    const Fitter *fitter;
    Windows windows;
    SubstepAccuracy accuracy;
    const Estimate *estimate;
} Refinement;

typedef struct {
    SubstepVerdict verdict;
    Integration integration;
    double substeps; /* that it takes, in an interval of average length */
} Refined;

static EstimateRun run_by(const Refinement *task, Integration integration) {
    return estimate_run(task->arena, task->fitter->flow, task->estimate, task->windows, integration,
                        task->fitter->monitor);
}

/* Many substeps damp a fast mode well right up to their limit of stability, so they may be accurate, and yet
 * keep a fit from making that mode any faster. A quarter fewer show whether the limit is near. */
static bool has_margin(const Refinement *task, int substeps, const Rollout *fine) {
    if (substeps < FEW_SUBSTEPS)
        return true;
    const EstimateRun run = run_by(task, integration_by_rk4(3 * substeps / 4));
    return run.finite && agree(task->arena, fine, run.rollout->errors, MARGIN_ERROR * task->accuracy.fraction,
                               MARGIN_ERROR * NEGLIGIBLE);
}

/* Doubles RK4's substeps. The most are never known to be enough, since there is no finer run to judge them.
 */
static Refined double_substeps(const Refinement *task, int least, int most) {
    Arena *arena = task->arena;
    const Flow *flow = task->fitter->flow;
    const Records *records = flow->records;
    const ArenaMark start = arena_mark(arena);
    double *coarse = RESERVE(arena, double, (size_t)records->rows * records->channel_count);
    const ArenaMark mark = arena_mark(arena);
    Refined found = {.verdict = SUBSTEPS_BLOW_UP};
    for (int substeps = least; found.verdict != SUBSTEPS_ENOUGH; substeps *= 2) {
        const EstimateRun run = run_by(task, integration_by_rk4(substeps));
        const Rollout *rollout = run.rollout;
        if (!run.finite) { /* so any coarser run was finite by luck */
            found.verdict = SUBSTEPS_BLOW_UP;
        } else if (found.verdict == SUBSTEPS_TOO_FEW &&
                   agree(arena, rollout, coarse, task->accuracy.fraction, NEGLIGIBLE) &&
                   has_margin(task, substeps / 2, rollout)) {
            found.verdict = SUBSTEPS_ENOUGH;
        } else {
            found = (Refined){records->system->spec.discrete ? SUBSTEPS_ENOUGH : SUBSTEPS_TOO_FEW,
                              integration_by_rk4(substeps), substeps};
            row_copy(coarse, rollout->errors, rollout->structure.residuals);
        }
        arena_rewind(arena, mark);
        if (records->system->spec.discrete || !can_take(arena, flow, 2 * substeps, most) ||
            monitor_stopped(task->fitter->monitor))
            break;
    }
    arena_rewind(arena, start);
    return found;
}

/* Compares a run by Radau IIA with one that halves each of its steps. */
static Refined try_radau(const Refinement *task, Integration integration) {
    const Flow *flow = task->fitter->flow;
    const ArenaMark mark = arena_mark(task->arena);
    const EstimateRun run = run_by(task, integration);
    Refined found = {SUBSTEPS_BLOW_UP, integration,
                     (rollout_grid(run.rollout).count - task->windows.count) /
                         greater(1, window_grid_steps(flow->records, task->windows, 1))};
    if (run.finite) {
        const Rollout *fine = rollout_halve(task->arena, run.rollout);
        const bool enough =
            rollout_run(fine, run.unknowns, run.unknowns + flow->parameters) &&
            agree(task->arena, fine, run.rollout->errors, task->accuracy.fraction, NEGLIGIBLE);
        found.verdict = enough ? SUBSTEPS_ENOUGH : SUBSTEPS_TOO_FEW;
    }
    arena_rewind(task->arena, mark);
    return found;
}

/* Tightens Radau's tolerance. Where that first takes it past two steps from row to row, it tries two even
 * ones instead. One step leaves 3 / (h lambda) of a fast transient, and two the square of that, while a
 * tolerance has to follow the transient itself. */
static Refined tighten_tolerance(const Refinement *task, Integration integration) {
    Refined found = {.verdict = SUBSTEPS_BLOW_UP};
    integration.most_substeps = task->accuracy.max_substeps;
    while (found.verdict != SUBSTEPS_ENOUGH && integration.tolerance >= LEAST_TOLERANCE &&
           !monitor_stopped(task->fitter->monitor)) {
        const Refined tried = try_radau(task, integration);
        const bool ran = tried.verdict != SUBSTEPS_BLOW_UP, had_run = found.verdict != SUBSTEPS_BLOW_UP;
        if (had_run && integration.substeps == 1 && found.substeps < 2 && !(ran && tried.substeps < 2)) {
            integration = found.integration;
            integration.substeps = 2;
        } else if (ran) {
            found = tried;
            integration.tolerance /= TIGHTENING;
        } else if (!had_run && integration.tolerance >= TRUSTED_TOLERANCE) {
            /* A rough run may stray where the model is unstable, as below a concentration of zero. */
            integration.tolerance /= square(TIGHTENING);
        } else {
            break;
        }
    }
    return found;
}

/* RK4, unless it cannot do with the work that Radau IIA takes. */
static Refined choose_cheaper(const Refinement *task, int least, Integration first_radau) {
    const int most = task->accuracy.max_substeps;
    const bool was_rk4 = task->estimate->integration.integrator == INTEGRATOR_RK4;
    const int surely_cheaper = min_int(most, max_int(FEW_SUBSTEPS, 2 * least));
    Refined rk4 =
        was_rk4 ? double_substeps(task, least, surely_cheaper) : (Refined){.verdict = SUBSTEPS_BLOW_UP};
    if (rk4.verdict == SUBSTEPS_ENOUGH || monitor_stopped(task->fitter->monitor))
        return rk4;
    const Refined radau = substeps_may_use_radau(task->fitter) ? tighten_tolerance(task, first_radau)
                                                               : (Refined){.verdict = SUBSTEPS_BLOW_UP};
    if (radau.verdict != SUBSTEPS_BLOW_UP) {
        const int even = clamp_to_int(RADAU_COST * radau.substeps, 1, MAX_SUBSTEPS);
        if (!can_take(task->arena, task->fitter->flow, 2 * even, INT_MAX) ||
            double_substeps(task, even, even).verdict == SUBSTEPS_BLOW_UP ||
            double_substeps(task, even, 2 * even).verdict != SUBSTEPS_ENOUGH)
            return radau;
    }
    rk4 = double_substeps(task, was_rk4 ? max_int(least, surely_cheaper / 2) : least, most);
    const bool affordable = radau.verdict == SUBSTEPS_ENOUGH && 2 * radau.substeps <= most;
    return rk4.verdict == SUBSTEPS_BLOW_UP || (rk4.verdict == SUBSTEPS_TOO_FEW && affordable) ? radau : rk4;
}

static SubstepVerdict adopt(Refined found, Estimate *estimate) {
    if (found.verdict != SUBSTEPS_BLOW_UP) {
        estimate->integration = found.integration;
        estimate->substeps = clamp_to_int(ceil(found.substeps), 1, INT_MAX);
        estimate->too_coarse = found.verdict == SUBSTEPS_TOO_FEW;
    }
    return found.verdict;
}

/* From at least so many substeps of RK4, or from that use of Radau IIA. */
static Refined refine_from(const Refinement *task, int substeps, Integration radau) {
    if (task->fitter->integrator == INTEGRATOR_RK4 || task->fitter->flow->records->system->spec.discrete)
        return double_substeps(task, substeps, task->accuracy.max_substeps);
    return task->fitter->integrator == INTEGRATOR_RADAU ? tighten_tolerance(task, radau)
                                                        : choose_cheaper(task, substeps, radau);
}

Integration substeps_first_radau(int max_substeps) {
    return (Integration){INTEGRATOR_RADAU, 1, FIRST_TOLERANCE, max_substeps};
}

bool substeps_may_use_radau(const Fitter *fitter) {
    return fitter->integrator != INTEGRATOR_RK4 && !fitter->flow->records->system->spec.discrete &&
           flow_add_radau(fitter->flow);
}

SubstepVerdict substeps_refine(Arena *arena, const Fitter *fitter, Windows windows, SubstepAccuracy accuracy,
                               Estimate *estimate) {
    const Refinement task = {arena, fitter, windows, accuracy, estimate};
    const Integration now = estimate->integration;
    return adopt(now.integrator == INTEGRATOR_RADAU
                     ? tighten_tolerance(&task, now)
                     : refine_from(&task, now.substeps, substeps_first_radau(accuracy.max_substeps)),
                 estimate);
}

SubstepVerdict substeps_choose(Arena *arena, const Fitter *fitter, Windows windows, SubstepAccuracy accuracy,
                               Estimate *estimate) {
    const Refinement task = {arena, fitter, windows, accuracy, estimate};
    const Integration now = estimate->integration;
    Integration radau = substeps_first_radau(accuracy.max_substeps);
    if (now.integrator == INTEGRATOR_RADAU)
        radau.tolerance = lesser(radau.tolerance, TIGHTENING * now.tolerance);
    return adopt(refine_from(&task, max_int(1, now.substeps / COARSENING), radau), estimate);
}
