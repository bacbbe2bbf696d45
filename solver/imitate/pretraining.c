#include "imitate/pretraining.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "imitate/gradient_method.h"
#include "imitate/linear_start.h"

/* Half of the linear starts are in logarithms, and a third oscillate. So there are two of each rarest kind.
 */
enum { LINEAR_STARTS = 12, GROWN_STARTS = 2, MOST_STAGES = 7 };

/* Each ends at its first stage with no iterations. A large barrier smooths over the kinks where a plan meets
 * a bound, at which a fit would stall. */
typedef ContinuationStage Continuation[MOST_STAGES + 1];
static const Continuation LINEAR = {{100, 1e-3, 12}, {3, 1e-4, 10}, {0.1, 1e-4, 8}};
/* Each linear model is grown in both ways. With no proximal term, its plans stay minima all along. With one
 * it can move further, but may come to where the demonstrations are only saddle points. */
static const Continuation GROWTH[] = {{{0, 1e-4, 15}, {0, 1e-5, 15}, {0, 1e-6, 10}, {0, 1e-8, 15}},
                                      {{3, 1e-3, 20},
                                       {0.3, 1e-4, 20},
                                       {0.03, 1e-5, 15},
                                       {0.01, 1e-5, 10},
                                       {3e-3, 1e-6, 10},
                                       {1e-3, 1e-6, 10},
                                       {0, 1e-8, 15}}};

typedef struct {
    Network network;
    Demonstrations demonstrations; /* with its plans as their references */
    double loss;
    bool blank; /* it has yet to be fitted to its invented motion */
    int solves, failed_solves;
} PretrainedNetwork;

typedef struct {
    const TrainRequest *request;
    Demonstrations coarse;
    Monitor monitor;
    uint64_t seeds[LINEAR_STARTS];
    PretrainedNetwork *linear, *grown;
} Pretraining;

static void fit_candidate(Arena *arena, const Pretraining *pretraining, const ContinuationStage *stages,
                          PretrainedNetwork *candidate) {
    const ArenaMark mark = arena_mark(arena);
    LearnedModel learned =
        learned_of_network(arena, pretraining->request, &candidate->demonstrations, candidate->network);
    learned.sparse = learned.control_affine = true;
    Imitation record = {0};
    ImitationProblem problem = {arena, &learned, &candidate->demonstrations, .monitor = &pretraining->monitor,
                                .record = &record};
    imitation_create_inner(&problem);
    if (candidate->blank)
        fit_single_steps(&problem, true);
    for (; stages->iterations > 0 && !monitor_stopped(problem.monitor); stages++) {
        const double loss = implicit_gradient_fit(&problem, *stages);
        candidate->loss = monitor_stopped(problem.monitor) ? candidate->loss : loss;
    }
    imitation_keep_plans(&problem);
    candidate->solves = record.solves;
    candidate->failed_solves = record.failed_solves;
    arena_rewind(arena, mark);
}

static void fit_linear(Arena *arena, void *context, int item) {
    const Pretraining *pretraining = context;
    PretrainedNetwork *candidate = &pretraining->linear[item];
    *candidate =
        (PretrainedNetwork){.demonstrations = demonstrations_copy(arena, &pretraining->coarse), INFINITY};
    const SystemSpec *spec = &pretraining->request->system->spec;
    Random random = {pretraining->seeds[item]};
    candidate->network =
        linear_start_create(arena, pretraining->request, &candidate->demonstrations, item % 2, &random);
    candidate->blank = item % 3 < 2 || spec->state_count < 2 || spec->discrete;
    if (!candidate->blank)
        linear_start_oscillate(&candidate->network, &candidate->demonstrations, &random);
    if (!monitor_stopped(&pretraining->monitor))
        fit_candidate(arena, pretraining, LINEAR, candidate);
}

static void fit_grown(Arena *arena, void *context, int item) {
    const Pretraining *pretraining = context;
    const PretrainedNetwork *linear = &pretraining->linear[item / COUNT_OF(GROWTH)];
    PretrainedNetwork *candidate = &pretraining->grown[item];
    *candidate = (PretrainedNetwork){.demonstrations = demonstrations_copy(arena, &linear->demonstrations),
                                     linear->loss};
    candidate->network = linear_start_grow(arena, pretraining->request, &candidate->demonstrations,
                                           &linear->network, &(Random){pretraining->seeds[item]});
    if (!monitor_stopped(&pretraining->monitor))
        fit_candidate(arena, pretraining, GROWTH[item % COUNT_OF(GROWTH)], candidate);
}

static int compare_losses(const void *left, const void *right) {
    return compare_doubles(&((const PretrainedNetwork *)left)->loss,
                           &((const PretrainedNetwork *)right)->loss);
}

/* Puts the best first, and counts their work. */
static void rank(PretrainedNetwork *candidates, int count, Imitation *record) {
    qsort(candidates, (size_t)count, sizeof *candidates, compare_losses);
    for (int i = 0; i < count; i++) {
        record->solves += candidates[i].solves;
        record->failed_solves += candidates[i].failed_solves;
    }
}

LearnedModel pretrain_network(Arena *arena, const TrainRequest *request, const Demonstrations *demonstrations,
                              const Monitor *monitor, Random *random, Imitation *record) {
    const int grown = GROWN_STARTS * COUNT_OF(GROWTH);
    Pretraining pretraining = {
        request, demonstrations_coarsened(arena, demonstrations), monitor_silenced(monitor),
        .linear = NEW(arena, PretrainedNetwork, LINEAR_STARTS), NEW(arena, PretrainedNetwork, grown)};
    for (int i = 0; i < LINEAR_STARTS; i++)
        pretraining.seeds[i] = random_bits(random);
    parallel_tasks(arena, LINEAR_STARTS, fit_linear, &pretraining);
    rank(pretraining.linear, LINEAR_STARTS, record);
    parallel_tasks(arena, grown, fit_grown, &pretraining);
    rank(pretraining.grown, grown, record);
    references_resample(demonstrations, &pretraining.grown->demonstrations);
    LearnedModel learned = learned_of_network(arena, request, demonstrations, pretraining.grown->network);
    learned.sparse = true;
    return learned;
}
