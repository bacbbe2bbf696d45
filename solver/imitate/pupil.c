#include "imitate/pupil.h"

#include "base/numbers.h"
#include "network/network_weights.h"
#include "train/initial_network.h"
#include "train/parametric.h"

/* A few demonstrations say little, so the network is smaller than for measured data. */
static int DEFAULT_HIDDEN[] = {8, 8};
static const double SCATTER = 0.7; /* of a parameter's logarithm, in a new start */

static void take_parameters(Arena *arena, Pupil *pupil, int attempt, Random *random) {
    const TrainRequest *request = pupil->request;
    const double *defaults = model_settings(arena, request->start_from, request->system);
    int *fitted = NEW(arena, int, pupil->count);
    pupil->lower = NEW(arena, double, pupil->count);
    pupil->upper = NEW(arena, double, pupil->count);
    pupil->logarithmic = NEW(arena, bool, pupil->count);
    for (int i = 0; i < pupil->count; i++) {
        const FittedParameter *fit = &request->fit[i];
        const double factor = attempt > 0 ? exp(SCATTER * random_normal(random)) : 1;
        const double start = clamp(parametric_guess(request, defaults, i) * factor, fit->min, fit->max);
        const bool logarithmic = pupil->logarithmic[i] = fit->min >= 0 && start > 0;
        fitted[i] = names_find(system_settings(request->system), fit->name);
        pupil->x[i] = logarithmic ? log(start) : start;
        pupil->lower[i] = logarithmic ? log(fit->min) : fit->min;
        pupil->upper[i] = logarithmic ? log(fit->max) : fit->max;
    }
    pupil->unknowns = (Unknowns){fitted, pupil->count, false};
    pupil->model = parametric_model(arena, request, pupil->x);
}

static Network take_network(Arena *arena, const TrainRequest *request, const Demonstrations *demonstrations,
                            uint64_t seed) {
    if (request->start_from)
        return network_copy(arena, &request->start_from->network);
    const Records sketched = demonstrations_as_records(arena, demonstrations);
    TrainRequest sized = *request;
    if (!sized.hidden) {
        sized.hidden = DEFAULT_HIDDEN;
        sized.hidden_count = COUNT_OF(DEFAULT_HIDDEN);
    }
    return initial_network(arena, &sized, &sketched, seed);
}

Pupil pupil_create(Arena *arena, const TrainRequest *request, const Demonstrations *demonstrations,
                   double *settings, int attempt, Random *random) {
    const bool neural = request->kind == MODEL_NEURAL;
    demonstrations_sketch(demonstrations, pupil_starts_blank(request) ? random : NULL);
    Pupil pupil = {.request = request, .settings = settings, .unknowns.weights = neural};
    if (neural)
        pupil.model =
            (Model){.kind = MODEL_NEURAL,
                    .network = take_network(arena, request, demonstrations, random_bits(random) >> 11)};
    pupil.count = neural ? network_weight_count(&pupil.model.network) : request->fit_count;
    pupil.x = NEW(arena, double, pupil.count);
    if (neural)
        network_get_weights(&pupil.model.network, pupil.x);
    else
        take_parameters(arena, &pupil, attempt, random);
    pupil_set(&pupil, pupil.x);
    return pupil;
}

void pupil_set(const Pupil *pupil, const double *x) {
    if (pupil->unknowns.weights)
        network_set_weights(&pupil->model.network, x);
    for (int i = 0; i < pupil->unknowns.setting_count; i++) {
        const FittedParameter *fit = &pupil->request->fit[i];
        pupil->model.parameters[i].value = pupil->settings[pupil->unknowns.settings[i]] =
            pupil->logarithmic[i] ? clamp(exp(x[i]), fit->min, fit->max) : x[i];
    }
}

double pupil_slope(const Pupil *pupil, int index) {
    return pupil->logarithmic && pupil->logarithmic[index] ? pupil->model.parameters[index].value : 1;
}
