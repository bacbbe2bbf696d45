#include "search/smoothing.h"

#include <string.h>

#include "base/numbers.h"
#include "model/kinks.h"

/* Widths, as shares of each kink's scale; each is a tenth of the one before. The last that is solved must be
 * negligible. */
static const double WIDEST = 0.1, NEGLIGIBLE = 2e-6;
static const double TOLERANCE = 1e-6; /* narrow kinks magnify rounding errors in the gradient */
enum { LEVELS = 7, LEVEL_ITERATIONS = 300, MOST_SAMPLES = 200 };

static double *measure(Arena *arena, const Shooting *shooting, const double *w, double *scales) {
    const System *system = shooting->scenario->system;
    double *point = NEW(arena, double, system->symbol_count);
    const int steps = shooting->program->stages;
    for (int node = 0; node <= steps && !monitor_stopped(shooting->options.monitor);
         node += 1 + steps / MOST_SAMPLES) {
        shooting_point(shooting, w, node, point);
        system_measure_kinks(arena, system, point, scales);
    }
    return scales;
}

static bool solve_rounded(Search *search, Candidate *candidate, const double *scales, double share) {
    const ArenaMark mark = arena_mark(search->arena);
    const Program *program = search->shooting->program;
    Scenario scenario = *search->shooting->scenario;
    scenario.system = system_smoothed(search->arena, scenario.system, scales, share);
    Search rounded = *search;
    rounded.shooting = shooting_create(search->arena, &scenario, search->shooting->options);
    rounded.shooting->program->scale = program->scale;
    rounded.shooting->program->first_scales = program->first_scales;
    rounded.options.tolerance = greater(TOLERANCE, search->options.tolerance);
    rounded.options.max_iterations =
        min_int(search->options.max_iterations, search->iterations + LEVEL_ITERATIONS);
    candidate->point.mu = candidate->point.warm ? 0.01 * share : 0;
    search_solve_once(&rounded, candidate);
    search->iterations = rounded.iterations;
    search->seems_feasible = rounded.seems_feasible;
    arena_rewind(search->arena, mark);
    return candidate->status == NLP_CONVERGED;
}

void smoothing_solve(Search *search, Candidate *candidate) {
    Arena *arena = search->arena;
    const Shooting *shooting = search->shooting;
    const int nodes = shooting->scenario->system->graph->nodes.count;
    double *scales = measure(arena, shooting, candidate->point.w, NEW(arena, double, nodes));
    NlpPoint solved = nlp_point_create(arena, shooting->program, NULL);
    double reached = INFINITY, cost = NAN;
    for (int level = 0; level < LEVELS; level++) {
        const double share = WIDEST * pow(0.1, level);
        if (!solve_rounded(search, candidate, scales, share))
            break;
        if (level == 0) /* the guess may have been a poor guide */
            measure(arena, shooting, candidate->point.w, memset(scales, 0, (size_t)nodes * sizeof(double)));
        nlp_point_copy(&candidate->point, &solved);
        reached = share;
        cost = candidate->cost;
    }
    if (reached > NEGLIGIBLE)
        return;
    nlp_point_copy(&solved, &candidate->point);
    candidate->status = NLP_APPROXIMATE;
    candidate->cost = cost;
}
