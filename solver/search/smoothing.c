#include "search/smoothing.h"

#include <string.h>

#include "base/numbers.h"
#include "model/kinks.h"
#include "transcribe/builder.h"

/* Widths, as fractions of each kink's scale; each is a tenth of the one before. The last that is solved must
 * be negligible. */
static const double WIDEST = 0.1, NEGLIGIBLE = 2e-6;
static const double TOLERANCE = 1e-6; /* narrow kinks magnify rounding errors in the gradient */
enum { LEVELS = 7, MOST_SAMPLES = 200 };

static double *measure(Arena *arena, const Shooting *shooting, const double *w, double *scales) {
    const System *system = shooting->scenario->system;
    double *point = NEW(arena, double, system->symbol_count);
    const int steps = shooting->program->stages;
    for (int node = 0; node <= steps && !monitor_stopped(shooting->monitor);
         node += 1 + steps / MOST_SAMPLES) {
        shooting_point(shooting, w, node, point);
        system_measure_kinks(arena, system, point, scales);
    }
    return scales;
}

bool smoothing_solve(Arena *arena, const Shooting *shooting, NlpPoint *point, SmoothedSolve *solve,
                     void *context) {
    const System *system = shooting->scenario->system;
    const size_t nodes = (size_t)system->graph->nodes.count;
    double *scales = measure(arena, shooting, point->w, NEW(arena, double, nodes)), reached = INFINITY;
    for (int level = 0; level < LEVELS; level++) {
        const double width = WIDEST * pow(0.1, level);
        const ArenaMark mark = arena_mark(arena);
        Scenario scenario = *shooting->scenario;
        scenario.system = system_smoothed(arena, system, scales, width);
        point->mu = point->warm ? 0.01 * width : 0;
        const bool solved = solve(context, builder_with_scenario(arena, shooting, &scenario), TOLERANCE);
        arena_rewind(arena, mark);
        if (!solved)
            break;
        if (level == 0) /* the guess may have been a poor guide */
            measure(arena, shooting, point->w, memset(scales, 0, nodes * sizeof(double)));
        reached = width;
    }
    return reached <= NEGLIGIBLE;
}
