#include "posterior/bands.h"

#include "base/numbers.h"
#include "base/parallel.h"
#include "base/rows.h"
#include "network/network_weights.h"
#include "posterior/draws.h"
#include "posterior/normal_scores.h"

/* At 95%, the edges are then within about a quarter of a standard deviation, and closer where few parameters
 * are uncertain. */
enum { USUAL_DRAWS = 100 };

int band_least_draws(double level) {
    return (int)ceil(2 / (1 - level) - 1e-9);
}

int band_usual_draws(double level) {
    return max_int(USUAL_DRAWS, 5 * band_least_draws(level) / 2);
}

size_t band_cell_count(const System *system, int nodes) {
    return (size_t)nodes * (system->spec.state_count + system->spec.output_count);
}

void band_cells(const System *system, const Trajectory *trajectory, double *cells) {
    const size_t states = (size_t)trajectory->nodes * system->spec.state_count;
    row_copy(cells, trajectory->states, states);
    if (system->spec.output_count > 0)
        row_copy(cells + states, trajectory->outputs, band_cell_count(system, trajectory->nodes) - states);
}

typedef struct {
    const BandProblem *problem;
    const Monitor *monitor;
    const Model *draws;
    int parts;
    float *deviations; /* from the centre, which keeps their digits: per draw, kind and cell */
    bool *blew_up;     /* per draw */
    Band *bands;
    double *scratch; /* per slot and draw */
} BandWork;

static void run_part(Arena *arena, void *context, int part) {
    const BandWork *work = context;
    const BandProblem *problem = work->problem;
    const size_t size = problem->kinds * problem->cells;
    const ArenaMark mark = arena_mark(arena);
    for (int k = part; k < problem->options.draws && !monitor_stopped(work->monitor); k += work->parts) {
        double *runs = RESERVE(arena, double, size);
        for (size_t i = 0; i < size; i++)
            runs[i] = NAN;
        problem->run(arena, problem->context, &work->draws[k],
                     random_bits(&(Random){problem->options.seed + k}), runs);
        for (size_t i = 0; i < size; i++) {
            const double centre = problem->centre[i % problem->cells];
            const float deviation = work->deviations[k * size + i] = (float)(runs[i] - centre);
            work->blew_up[k] |= isfinite(centre) && !isfinite(deviation);
        }
        arena_rewind(arena, mark);
    }
}

/* Hoare's selection: moves the value of a rank to its place, with none larger before it. */
static double select_rank(double *values, int count, int rank) {
    for (int low = 0, high = count - 1; low < high;) {
        const double pivot = values[rank];
        int i = low, j = high;
        while (i <= j) {
            while (values[i] < pivot)
                i++;
            while (values[j] > pivot)
                j--;
            if (i <= j) {
                const double kept = values[i];
                values[i++] = values[j];
                values[j--] = kept;
            }
        }
        low = j < rank ? i : low;
        high = rank < i ? j : high;
    }
    return values[rank];
}

/* `place` counts from 0 for the least value, and may have a fraction. */
static double value_at(double *values, int count, double place) {
    const int rank = clamp_to_int(ceil(place), 0, count - 1);
    const double above = select_rank(values, count, rank);
    double below = rank > 0 ? values[0] : above;
    for (int i = 1; i < rank; i++)
        below = greater(values[i], below);
    return above - (rank - place) * (above - below);
}

/* A further draw falls below the k-th of n with probability k / (n + 1). One that blew up might have gone
 * either way, so it counts as beyond both edges. */
static void find_edges(void *context, int part, int slot) {
    const BandWork *work = context;
    const BandProblem *problem = work->problem;
    const int draws = problem->options.draws;
    const size_t size = problem->kinds * problem->cells;
    double *values = work->scratch + (size_t)slot * draws;
    const double beyond = (draws + 1) * (1 - problem->options.level) / 2 - 1;
    for (size_t i = size * part / work->parts; i < size * (part + 1) / work->parts; i++) {
        if (i % 1024 == 0 && monitor_stopped(work->monitor))
            return;
        int count = 0;
        for (int k = 0; k < draws; k++)
            count += isfinite(values[count] = work->deviations[k * size + i]) != 0;
        const Band band = work->bands[i / problem->cells];
        const size_t cell = i % problem->cells;
        const double place = beyond - (draws - count), centre = problem->centre[cell];
        band.low[cell] = centre + (place < 0 ? -INFINITY : value_at(values, count, place));
        band.high[cell] = centre + (place < 0 ? INFINITY : value_at(values, count, count - 1 - place));
        band.median[cell] = centre + (place < 0 ? 0 : value_at(values, count, (count - 1) / 2.0));
    }
}

int bands_find(Arena *arena, const BandProblem *problem, const Monitor *monitor, Band *bands) {
    const int draws = problem->options.draws;
    for (int kind = 0; kind < problem->kinds; kind++) {
        double *all = NEW(arena, double, 3 * problem->cells);
        bands[kind] = (Band){all, all + problem->cells, all + 2 * problem->cells};
    }
    const ArenaMark mark = arena_mark(arena);
    BandWork work = {problem,
                     monitor,
                     model_draws(arena, problem->model, draws, problem->options.seed, &(Error){0}),
                     min_int(draws, MOST_THREADS),
                     RESERVE(arena, float, (size_t)draws * problem->kinds * problem->cells),
                     NEW(arena, bool, draws),
                     bands,
                     RESERVE(arena, double, (size_t)MOST_THREADS *draws)};
    parallel_tasks(arena, work.parts, run_part, &work);
    if (!monitor_stopped(monitor))
        parallel_for(work.parts, MOST_THREADS, find_edges, &work);
    int blown = 0;
    for (int k = 0; k < draws; k++)
        blown += work.blew_up[k];
    arena_rewind(arena, mark);
    return blown;
}

void band_add_noise(Band band, double level, double deviation, size_t first, size_t count) {
    const double reach = deviation * normal_quantile((1 + level) / 2);
    for (size_t i = first; i < first + count; i++) {
        band.low[i] = band.median[i] - hypot(band.median[i] - band.low[i], reach);
        band.high[i] = band.median[i] + hypot(band.high[i] - band.median[i], reach);
    }
}

double bands_bytes(const Model *model, BandOptions options, int kinds, double cells) {
    if (options.level == 0)
        return 0;
    const double count = model->uncertainty.count, rank = model_network(model) ? MAX_DIRECTIONS : count;
    const double own = model_network(model) ? 5 * network_weight_count(&model->network) + 200
                                            : 2 * (count + model->parameter_count);
    const double each = sizeof *model + sizeof(double) * (own + count + 2 * rank + MOST_THREADS);
    return options.draws * (each + sizeof(float) * kinds * cells) +
           sizeof(double) * (3 * rank * count + 5 * kinds * cells);
}
