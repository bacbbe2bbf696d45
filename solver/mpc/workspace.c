#include "mpc/workspace.h"

#include "base/numbers.h"
#include "integrate/stiffness.h"
#include "interior/interior.h"
#include "rewrite/delay_lines.h"
#include "transcribe/builder.h"

enum { SEARCH_POINTS = 3, SPARE_BYTES = 64 << 10 }; /* what a search holds besides a solve */
/* There is room for so many further states to gain a bound and a target. More would make large controllers
 * pay for what few of them use. */
enum { SPARE_LIMITS = 32 };
/* And for a few limits to bind between nodes, which cuts the steps into pieces, each with its own rows. */
enum { SPARE_PIECES = 3, SPARE_INNER_ROWS = 12 };

static Room room_create(Arena *parent, size_t bytes) {
    Arena *arena = arena_create_child(parent);
    arena_keep_room(arena, bytes);
    return (Room){arena, arena_mark(arena)};
}

static Arena *room_empty(Room room) {
    arena_rewind(room.arena, room.start);
    return room.arena;
}

/* The nodes' times, if nothing depends on them. No clock need then be exact for a preparation to hold. */
static const double *unused_times(Arena *arena, const Shooting *shooting) {
    return shooting->pieces->starts || system_uses_time(arena, shooting->scenario->system) ? NULL
                                                                                           : shooting->times;
}

/* Returns the room that a solve takes besides. */
static size_t create_solvers(Replanner *replanner) {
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
    replanner->nlp = nlp;
    return room;
}

static void renew_solvers(Replanner *replanner) {
    arena_keep_room(replanner->arena, create_solvers(replanner));
}

static void create_program(Replanner *replanner, Constraints constraints) {
    Arena *arena = replanner->arena;
    builder_lay_out(arena, replanner->shooting, constraints);
    Program *program = replanner->shooting->program;
    program->least_scales = replanner->least_scales;
    replanner->point = nlp_point_create(arena, program, NULL);
    for (int i = 0; i < 2; i++)
        replanner->stored[i] = stored_plan_create(arena, program);
    replanner->layout = (RowLayout){*program, constraints};
    replanner->solvers = arena_mark(arena);
}

static void lay_out(Replanner *replanner) {
    replanner->nlp = NULL; /* in case memory runs out */
    replanner->layout = (RowLayout){0};
    arena_rewind(replanner->arena, replanner->laid_out);
    create_program(replanner, receding_constraints(replanner->arena, replanner->receding));
    renew_solvers(replanner);
}

static void lay_out_with_plans(Replanner *replanner) {
    Arena *spare = room_empty(replanner->spare);
    const RowLayout before = layout_copy(spare, &replanner->layout);
    const size_t rows = (size_t)before.program.states + before.program.controls;
    const double *first_scales = COPY(spare, double, before.program.first_scales, rows),
                 *pushes = COPY(spare, double, before.program.pushes, rows);
    const StoredPlan plans[] = {layout_copy_plan(spare, &before, &replanner->stored[0]),
                                layout_copy_plan(spare, &before, &replanner->stored[1])};
    lay_out(replanner);
    row_copy(replanner->layout.program.first_scales, first_scales, rows);
    row_copy(replanner->layout.program.pushes, pushes, rows);
    for (int i = 0; i < 2; i++)
        if (plans[i].state != STORED_EMPTY)
            layout_carry_plan(&before, &plans[i], &replanner->layout, &replanner->stored[i]);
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

/* Writes the step's data, transcribing again until that fits. */
static void fill(Replanner *replanner, int pieces) {
    for (; pieces > 0 || (pieces = receding_fill(replanner->arena, replanner->receding)) > 0; pieces = 0) {
        replanner->shooting = NULL; /* in case memory runs out */
        replanner->nlp = NULL;
        Arena *arena = room_empty(replanner->transcribed);
        arena_rewind(replanner->reintegrated, (ArenaMark){0});
        receding_transcribe(arena, replanner->receding, pieces);
        prepare_mode(replanner, arena, replanner->receding->shooting);
    }
}

/* Takes up a change of the integrator or the substeps. The stored plans stay. */
static void reintegrate(Replanner *replanner) {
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
    renew_solvers(replanner);
}

static bool may_add_pieces(const Replanner *replanner) {
    return !replanner->options.realtime && replanner->options.enforce == ENFORCE_EVERYWHERE;
}

/* The rows that there would be if more states had bounds and targets. */
static Constraints widest_constraints(Arena *arena, const Replanner *replanner) {
    Constraints constraints = receding_constraints(arena, replanner->receding);
    const int n = min_int(constraints.scenario->system->spec.state_count, SPARE_LIMITS),
              inner = may_add_pieces(replanner) ? SPARE_INNER_ROWS : 0;
    for (int i = 0; i < n + inner; i++) {
        ConstraintRow row = {ROW_BOUNDS, i % n, .range = {-1, 1}, .penalty = PENALTY_ELASTIC};
        *PUSH(arena, constraints.rows[TERM_PATH]) = row;
        *PUSH(arena, constraints.rows[TERM_END]) = row;
        row.kind = ROW_FINAL;
        *PUSH(arena, constraints.rows[TERM_END]) = row;
    }
    return constraints;
}

/* Measures it by laying out the widest program. */
static void set_room_aside(Replanner *replanner, Arena *parent) {
    Arena *arena = replanner->arena;
    create_program(replanner, widest_constraints(arena, replanner));
    const size_t program = arena_used(arena), solve = create_solvers(replanner), laid_out = arena_used(arena);
    arena_rewind(arena, (ArenaMark){0});
    arena_keep_room(arena, laid_out + solve + SPARE_BYTES);
    replanner->laid_out = arena_mark(arena);
    replanner->spare = room_create(parent, program);
}

void workspace_init(Replanner *replanner, Arena *arena, const NominalPlan *nominal) {
    const Scenario *scenario = replanner->receding->scenario;
    replanner->transcribed = (Room){.arena = arena_create_child(arena)};
    replanner->reintegrated = arena_create_child(arena);
    replanner->arena = arena_create_child(arena);
    fill(replanner, 1);
    if (may_add_pieces(replanner) && scenario->system->spec.state_count <= SPARE_LIMITS) {
        const size_t bytes = SPARE_PIECES * arena_used(replanner->transcribed.arena);
        room_empty(replanner->transcribed);
        replanner->transcribed = room_create(arena, bytes);
        fill(replanner, 1);
    }
    /* As dead times change, or rows stop being rotated. */
    const int growth = delay_lines_most_states(scenario);
    replanner->carried = RESERVE(arena, double,
                                 (size_t)(replanner->shooting->step->shape.variables + growth) *
                                     round_up(scenario->steps + 1, LANE_BLOCK));
    replanner->least_scales = NEW(arena, double, replanner->shooting->ode.states + growth);
    row_copy(replanner->least_scales, nominal->motions, (size_t)scenario->system->spec.state_count);
    set_room_aside(replanner, arena);
    lay_out(replanner);
    reintegrate(replanner);
}

void workspace_recall(Replanner *replanner, const StoredPlan *plan, Nlp *nlp) {
    const Program *program = nlp->program;
    NlpPoint *point = &replanner->point;
    memcpy(program->scale, plan->scales, (size_t)program->variable_count * sizeof(double));
    nlp_take_cost_scale(nlp, replanner->elastic_scale = plan->elastic_scale);
    nlp_take_bounds(nlp);
    stored_plan_shift(plan, replanner->shooting->scenario, nlp, workspace_guess_time(replanner, plan), point);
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

/* A delay line that was laid out again may hold other things in as many states. */
static bool has_same_variables(const Replanner *replanner) {
    const Shooting *shooting = replanner->shooting;
    const Program *before = &replanner->layout.program;
    return before->states == shooting->ode.states &&
           before->states + before->controls == shooting->step->shape.variables &&
           (replanner->nlp || !shooting->scenario->lines);
}

bool workspace_prepare(Replanner *replanner, bool kept) {
    fill(replanner, replanner->shooting ? 0 : 1);
    const bool fits = replanner->nlp && (!replanner->outdated || update_constraints(replanner));
    replanner->outdated = false;
    kept = kept && has_same_variables(replanner);
    if (!fits && kept)
        lay_out_with_plans(replanner);
    else if (!fits)
        lay_out(replanner);
    reintegrate(replanner);
    receding_bound(replanner->receding);
    return fits || kept;
}
