#include "mpc/adaptation.h"

#include "integrate/stiffness.h"
#include "transcribe/builder.h"

static const double RK4_LIMIT = 2.78; /* of a substep's stiffness: beyond it, a decaying mode grows */
/* Round choices. A plant that is turning stiff will go further, and each change costs about as much as a cold
 * step, so there is a margin both ways, and some patience. */
static const double MARGIN = 2;
enum { CALM_STEPS = 20 };

/* One block of lanes, from the first step to the last, costs next to nothing beside a linearisation. */
double adaptation_stiffness(Arena *arena, const Shooting *shooting, const double *w, int steps) {
    if (shooting->ode.discrete)
        return 0;
    const ArenaMark mark = arena_mark(arena);
    const int count = shooting->piece_step->shape.inputs;
    double **table = RESERVE(arena, double *, count);
    const Rows sample = rows_create(arena, count, LANE_BLOCK);
    shooting_piece_inputs(shooting, shooting->pieces, w, 0, table);
    for (int k = 0; k < LANE_BLOCK; k++) {
        const int node = k * (steps - 1) / (LANE_BLOCK - 1);
        for (int i = 0; i < count; i++)
            sample[i][k] = table[i][node];
        for (int piece = 1; piece < shooting->piece_count; piece++)
            sample[count - 1][k] = greater(shooting->pieces[piece].durations[node], sample[count - 1][k]);
    }
    const double stiffness = stiffness_bound(arena, shooting->ode, sample, LANE_BLOCK);
    arena_rewind(arena, mark);
    return stiffness;
}

const Map *adaptation_finer_step(Arena *arena, const Shooting *shooting) {
    if (shooting->ode.discrete)
        return NULL;
    Substep substep = shooting_substep(shooting);
    substep.count *= 2;
    const Ode ode = builder_ode(arena, shooting, shooting->integrator->implicit);
    return stepper_create(arena, ode, shooting->integrator, substep).map;
}

double adaptation_error(Arena *arena, const Shooting *shooting, const Map *finer, const double *w,
                        const double *ranges, int steps) {
    const ArenaMark mark = arena_mark(arena);
    double **table = RESERVE(arena, double *, finer->shape.inputs), worst = 0;
    const Rows own = rows_create(arena, 2 * finer->outputs, LANE_BLOCK), fine = own + finer->outputs;
    for (int piece = 0; piece < shooting->piece_count; piece++) {
        shooting_piece_inputs(shooting, &shooting->pieces[piece], w, 0, table);
        kernel_run(shooting->piece_step->evaluate, table, own, LANE_BLOCK);
        kernel_run(finer->evaluate, table, fine, LANE_BLOCK);
        for (int i = 0; i < shooting->scenario->system->spec.state_count; i++)
            for (int k = 0; k < min_int(steps, LANE_BLOCK); k++) {
                const double range = greater(fabs(fine[i][k] - table[i][k]), ranges[i]);
                worst = greater(given_or(fabs(own[i][k] - fine[i][k]) / range, INFINITY), worst);
            }
    }
    arena_rewind(arena, mark);
    return worst;
}

static bool is_stable(IntegratorChoice choice, double stiffness) {
    return choice.integrator == INTEGRATOR_RADAU || stiffness <= RK4_LIMIT * choice.substeps;
}

static bool adopt(Adaptation *adaptation, IntegratorChoice choice) {
    const IntegratorChoice before = adaptation->now;
    adaptation->now = choice;
    adaptation->calm_steps = 0;
    return choice.integrator != before.integrator || choice.substeps != before.substeps;
}

bool adaptation_stabilize(Adaptation *adaptation, Ode ode, double stiffness) {
    if (!adaptation->may_switch || is_stable(adaptation->now, stiffness))
        return false;
    const int substeps = adaptation->nominal.substeps;
    return adopt(adaptation, adaptation->may_refine ? integrator_choose(ode, MARGIN * stiffness, substeps)
                                                    : (IntegratorChoice){INTEGRATOR_RADAU, substeps});
}

bool adaptation_refine(Adaptation *adaptation, Ode ode, bool doubtful) {
    if (adaptation_stabilize(adaptation, ode, adaptation->stiffness))
        return true;
    IntegratorChoice finer = adaptation->now;
    finer.substeps = min_int(2 * finer.substeps, MOST_CONTROLLER_SUBSTEPS);
    return adaptation->shortfall > 1 && !doubtful && adaptation->may_refine &&
           finer.substeps > adaptation->now.substeps && adopt(adaptation, finer);
}

/* Stiff modes cost either method an order or two, so the error is taken to grow as the cube of a substep. */
static bool would_do(const Adaptation *adaptation, IntegratorChoice choice) {
    const double coarsening = (double)adaptation->now.substeps / choice.substeps;
    return is_stable(choice, MARGIN * adaptation->stiffness) &&
           MARGIN * adaptation->shortfall * pow(coarsening, 3) <= 1;
}

/* An error that is only rounding says nothing of far fewer substeps, so those are approached by quarters. */
void adaptation_relax(Adaptation *adaptation) {
    const IntegratorChoice now = adaptation->now, nominal = adaptation->nominal;
    if (now.integrator == nominal.integrator && now.substeps == nominal.substeps)
        return;
    const IntegratorChoice fewer = {now.integrator, max_int(now.substeps / 4, nominal.substeps)},
                           choice = would_do(adaptation, nominal) ? nominal : fewer;
    adaptation->calm_steps = would_do(adaptation, choice) ? adaptation->calm_steps + 1 : 0;
    if (adaptation->calm_steps >= CALM_STEPS)
        adopt(adaptation, choice);
}
