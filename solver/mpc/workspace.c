#include "mpc/workspace.h"

#include "base/numbers.h"
#include "integrate/stiffness.h"
#include "interior/interior.h"
#include "transcribe/builder.h"

enum { SEARCH_POINTS = 3, SPARE_BYTES = 64 << 10 }; /* what a search holds besides a solve */

/* The nodes' times, if nothing depends on them. No clock need then be exact for a preparation to hold. */
static const double *unused_times(Arena *arena, const Shooting *shooting) {
    return shooting->pieces->starts || system_uses_time(arena, shooting->scenario->system) ? NULL
                                                                                           : shooting->times;
}

static void create_solvers(Replanner *replanner) {
    Arena *arena = replanner->arena;
    Program *program = replanner->shooting->program;
    Nlp *nlp = nlp_create(arena, program, NULL);
    if (replanner->qp_step)
        replanner->sqp =
            qp_create(arena, program, replanner->qp_step, unused_times(arena, replanner->shooting));

    /* Room for a search, measured by a dry run; and for checking and explaining it, which take less than
     * that and a few passes over the system's graph. */
    const ArenaMark mark = arena_mark(arena);
    const size_t before = arena_used(arena),
                 graph = (size_t)replanner->shooting->scenario->system->graph->nodes.count;
    for (int i = 0; i < SEARCH_POINTS; i++)
        nlp_point_create(arena, program, NULL);
    interior_dry_run(arena, nlp);
    rounding_dry_run(arena, replanner->shooting, workspace_effort(replanner), program->stages);
    if (!replanner->options.realtime && replanner->shooting->integrator->implicit) /* as each check makes */
        stepper_create(arena, replanner->shooting->ode, &ADAPTIVE_RADAU_INTEGRATOR, (Substep){1, NAN});
    const size_t room = arena_used(arena) - before + 4 * graph * sizeof(double) +
                        stiffness_scratch_bytes(replanner->shooting->ode) + SPARE_BYTES;
    arena_rewind(arena, mark);
    arena_keep_room(arena, room);
    replanner->nlp = nlp;
}

void workspace_lay_out(Replanner *replanner) {
    Arena *arena = replanner->arena;
    replanner->nlp = NULL; /* in case memory runs out */
    arena_rewind(arena, (ArenaMark){0});
    builder_lay_out(arena, replanner->shooting, receding_constraints(replanner->arena, replanner->receding));
    Program *program = replanner->shooting->program;
    program->least_scales = replanner->least_scales;
    replanner->point = nlp_point_create(arena, program, NULL);
    for (int i = 0; i < 2; i++)
        replanner->stored[i] = stored_plan_create(arena, program);
    replanner->solvers = arena_mark(arena);
    create_solvers(replanner);
}

static void prepare_mode(Replanner *replanner, Arena *arena, Shooting *shooting) {
    if (replanner->options.realtime) {
        replanner->qp_step = builder_gauss_newton_step(arena, shooting);
        replanner->finer_step = adaptation_finer_step(arena, shooting);
    } else {
        replanner->checker = check_prepare(arena, shooting);
    }
    replanner->shooting = shooting;
}

void workspace_fill(Replanner *replanner, int pieces) {
    for (; pieces > 0 || (pieces = receding_fill(replanner->arena, replanner->receding)) > 0; pieces = 0) {
        Arena *arena = replanner->transcribed;
        replanner->shooting = NULL; /* in case memory runs out */
        replanner->nlp = NULL;
        arena_rewind(arena, (ArenaMark){0});
        arena_rewind(replanner->reintegrated, (ArenaMark){0});
        receding_transcribe(arena, replanner->receding, pieces);
        prepare_mode(replanner, arena, replanner->receding->shooting);
    }
}

void workspace_reintegrate(Replanner *replanner) {
    const Receding *receding = replanner->receding;
    Shooting *shooting = replanner->shooting;
    const IntegratorType *integrator = &INTEGRATORS[receding->adaptation.now.integrator];
    if (shooting->integrator == integrator && shooting->substeps == receding->substeps)
        return;
    replanner->shooting = NULL; /* in case memory runs out */
    replanner->nlp = NULL;
    arena_rewind(replanner->reintegrated, (ArenaMark){0});
    arena_rewind(replanner->arena, replanner->solvers);
    shooting->integrator = integrator;
    builder_set_substeps(replanner->reintegrated, shooting, receding->substeps);
    prepare_mode(replanner, replanner->reintegrated, shooting);
    create_solvers(replanner);
}

void workspace_recall(Replanner *replanner, const StoredPlan *plan, Nlp *nlp) {
    const Program *program = nlp->program;
    NlpPoint *point = &replanner->point;
    memcpy(program->scale, plan->scales, (size_t)program->variable_count * sizeof(double));
    nlp_take_cost_scale(nlp, replanner->elastic_scale = plan->elastic_scale);
    nlp_take_bounds(nlp);
    stored_plan_shift(plan, replanner->shooting->scenario, nlp, replanner->receding->start, point);
    nlp_clamp(nlp, point->w);
    point->warm = true;
    point->mu = greater(plan->state == STORED_UNFINISHED ? plan->point.mu : 0, WARM_MU);
}

/* False if the program needs other rows. */
static bool update_constraints(Replanner *replanner) {
    const ArenaMark mark = arena_mark(replanner->arena);
    const Constraints now = receding_constraints(replanner->arena, replanner->receding);
    const bool same = constraints_update(&replanner->shooting->constraints, &now);
    arena_rewind(replanner->arena, mark);
    return same;
}

bool workspace_prepare(Replanner *replanner) {
    workspace_fill(replanner, replanner->shooting ? 0 : 1);
    const bool fits = replanner->nlp && (!replanner->outdated || update_constraints(replanner));
    replanner->outdated = false;
    if (!fits)
        workspace_lay_out(replanner);
    workspace_reintegrate(replanner);
    receding_bound(replanner->receding);
    return fits;
}
