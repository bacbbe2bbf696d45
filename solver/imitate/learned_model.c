#include "imitate/learned_model.h"

#include "base/numbers.h"
#include "imitate/references.h"
#include "network/network_weights.h"
#include "train/initial_network.h"

/* A few demonstrations say little, so the network is smaller than for measured data. */
static int DEFAULT_HIDDEN[] = {8, 8};
static const double SCATTER = 0.7; /* of a parameter's logarithm, in a new start: a factor of about 2 */

static void take_parameters(Arena *arena, LearnedModel *learned, int attempt, Random *random) {
    const TrainRequest *request = learned->request;
    const double *defaults = model_settings(arena, request->start_from, request->system);
    int *fitted = NEW(arena, int, learned->count);
    learned->lower = NEW(arena, double, learned->count);
    learned->upper = NEW(arena, double, learned->count);
    learned->logarithmic = NEW(arena, bool, learned->count);
    for (int i = 0; i < learned->count; i++) {
        const FittedParameter *fit = &request->fit[i];
        const double factor = attempt > 0 && !fit->weight ? exp(SCATTER * random_normal(random)) : 1;
        const double start = clamp(parametric_guess(request, defaults, i) * factor, fit->min, fit->max);
        const bool logarithmic = learned->logarithmic[i] = fit->min >= 0 && start > 0;
        fitted[i] = names_find(system_settings(request->system), fit->name);
        learned->x[i] = logarithmic ? log(start) : start;
        learned->lower[i] = logarithmic ? log(fit->min) : fit->min;
        learned->upper[i] = logarithmic ? log(fit->max) : fit->max;
    }
    learned->unknowns = (Unknowns){fitted, learned->count, false};
    learned->model = parametric_model(arena, request, learned->x);
}

static Network take_network(Arena *arena, const TrainRequest *request, const Demonstrations *demonstrations,
                            uint64_t seed) {
    if (request->start_from)
        return network_copy(arena, &request->start_from->network);
    const Records references = references_as_records(arena, demonstrations);
    TrainRequest sized = *request;
    if (!sized.hidden) {
        sized.hidden = DEFAULT_HIDDEN;
        sized.hidden_count = COUNT_OF(DEFAULT_HIDDEN);
    }
    return initial_network(arena, &sized, &references, seed);
}

LearnedModel learned_of_network(Arena *arena, const TrainRequest *request,
                                const Demonstrations *demonstrations, Network network) {
    LearnedModel learned = {request,
                            {.kind = MODEL_NEURAL, .network = network},
                            demonstrations->settings,
                            .unknowns.weights = true,
                            .count = network_weight_count(&network)};
    learned.x = NEW(arena, double, learned.count);
    network_get_weights(&network, learned.x);
    return learned;
}

LearnedModel learned_create(Arena *arena, const TrainRequest *request, const Demonstrations *demonstrations,
                            int attempt, Random *random) {
    references_join(demonstrations);
    if (learned_starts_blank(request))
        references_invent(demonstrations, NULL, random);
    if (request->kind == MODEL_NEURAL)
        return learned_of_network(arena, request, demonstrations,
                                  take_network(arena, request, demonstrations, random_bits(random) >> 11));
    LearnedModel learned = {
        .request = request, .settings = demonstrations->settings, .count = request->fit_count};
    learned.x = NEW(arena, double, learned.count);
    take_parameters(arena, &learned, attempt, random);
    learned_set(&learned, learned.x);
    return learned;
}

void learned_set(const LearnedModel *learned, const double *x) {
    if (learned->unknowns.weights)
        network_set_weights(&learned->model.network, x);
    for (int i = 0; i < learned->unknowns.setting_count; i++) {
        const FittedParameter *fit = &learned->request->fit[i];
        learned->model.parameters[i].value = learned->settings[learned->unknowns.settings[i]] =
            learned->logarithmic[i] ? clamp(exp(x[i]), fit->min, fit->max) : x[i];
    }
}

double learned_slope(const LearnedModel *learned, int index) {
    return learned->logarithmic && learned->logarithmic[index] ? learned->model.parameters[index].value : 1;
}
