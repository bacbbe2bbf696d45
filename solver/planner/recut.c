#include "planner/recut.h"

#include <string.h>

#include "base/footprint.h"
#include "planner/attempt.h"
#include "search/check_points.h"
#include "transcribe/bounds.h"
#include "transcribe/pieces.h"

enum { FREE_DIVISIONS = 16 }; /* past this many, compiling the pieces one by one takes longer than it saves */
/* Relative; a little above the solver's tolerance. */
static const double SAME_HORIZON = 1e-7;

/* Cuts the steps anew, in a new transcription if need be, and solves from the present plan. */
static void solve_recut(void *context) {
    Planner *planner = context;
    const Transcribed old = planner->now;
    const Program *program = old.shooting->program;
    const double found = shooting_horizon(old.shooting, old.w),
                 horizon = greater(pinning_next_horizon(old.shooting->pinning, found),
                                   planner->scenario.horizon.min);
    const bool pinned =
        old.shooting->pinning.until + pinning_find(old.checked, &planner->scenario, horizon).until > 0;
    const Times breakpoints = check_points_breakpoints(old.checked, &planner->points, old.shooting, horizon);
    const Constraints wanted = attempt_list_constraints(old.checked, planner, old.shooting->piece_count);
    if (!pinned && planner->next.substeps == old.shooting->substeps &&
        check_points_pieces(&planner->points, old.shooting, breakpoints) <= old.shooting->piece_count &&
        constraints_update(&old.shooting->constraints, &wanted)) {
        pieces_fill(old.checked, old.shooting, breakpoints, planner->now.horizon = horizon);
        bounds_set(old.shooting);
    } else {
        attempt_transcribe(planner, planner->next.substeps, horizon);
        memcpy(planner->now.shooting->program->first_scales, program->first_scales,
               (size_t)old.shooting->step->shape.variables * sizeof(double));
    }
    if (planner->now.shooting == old.shooting || !check_points_passed_through(&planner->points)) {
        memcpy(planner->now.best.point.w, old.best.point.w, (size_t)program->first_value * sizeof(double));
        planner->now.best.point.mu = CLOSE_MU;
    }
    attempt_search(planner);
    attempt_check(planner, true);
}

bool recut_try(Planner *planner, int substeps) {
    planner->next = (IntegratorChoice){planner->integrator, substeps};
    const Transcribed old = planner->now;
    const bool done = footprint_attempt(planner->arena, solve_recut, planner);
    if (!done) {
        planner->search.lacked_memory = true;
        planner->now = old;
        planner->search.arena = old.arena;
        planner->search.shooting = old.shooting;
        attempt_check(planner, true);

    } else if (planner->now.arena != old.arena) {
        arena_rewind(old.arena, (ArenaMark){0});
    }
    return done;
}

bool recut_events_have_moved(const Planner *planner) {
    const double horizon = shooting_horizon(planner->now.shooting, planner->now.w),
                 before = planner->now.horizon;
    return fabs(horizon - before) > SAME_HORIZON * horizon &&
           check_points_breakpoints(planner->now.checked, &(CheckPoints){0}, planner->now.shooting,
                                    greater(horizon, before))
                       .count +
                   scenario_has_timed_settings(&planner->scenario) >
               0;
}

bool recut_add_check_points(Planner *planner) {
    const PlanRequest *request = planner->request;
    const MethodType *method = &METHODS[request->method];
    if (request->enforce == ENFORCE_NODES || (method->indirect && !method->constrained))
        return false;
    const double accuracy = plan_accuracy(request);
    Transcribed *now = &planner->now;
    CheckPoints *points = &planner->points;
    const int before = max_int(points->divisions, 1), total = before * now->shooting->substeps;
    if (!check_points_update(planner->arena, points, now->shooting, &now->best.point, &now->check, accuracy))
        return false;
    if (request->substeps > 0)
        return recut_try(planner, request->substeps);
    /* Substeps become pieces, which cost hardly more and are check points too. */
    points->divisions = max_int(points->divisions, min_int(total, FREE_DIVISIONS));
    return recut_try(planner, (total + points->divisions - 1) / points->divisions);
}
