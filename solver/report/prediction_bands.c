/* Each drawn model fits its own starts, to a warm-up with fresh measurement noise added. That draws them from
 * their uncertainty given that model: randomised maximum likelihood. */
#include "report/prediction_bands.h"

#include "base/numbers.h"

typedef struct {
    const PredictRequest *request;
    const PredictionData *data;
    const Estimate *starts;
    int kinds; /* of runs: the second has process noise */
    Monitor monitor;
} DrawnPredictions;

static void add_measurement_noise(Arena *arena, NoiseLevels noise, Random *random, Records *head) {
    const size_t channels = (size_t)head->channel_count;
    double *measured = COPY(arena, double, head->measured, (channels * head->rows));
    for (int i = 0; i < noise.measurement_count; i++) {
        const int channel = names_find(NAMES(head->channels, head->channel_count), noise.measurement[i].name);
        for (size_t row = 0; channel >= 0 && row < (size_t)head->rows; row++)
            measured[row * channels + channel] += noise.measurement[i].value * random_normal(random);
    }
    head->measured = measured;
}

static void run_draw(Arena *arena, const void *context, const Model *draw, uint64_t seed, double *runs) {
    const DrawnPredictions *all = context;
    PredictRequest request = *all->request;
    PredictionData data = *all->data;
    request.model = draw;
    request.system = request.system_under(arena, request.system, draw);
    if (request.system != all->request->system &&
        !(request.system && prediction_read(arena, &request, data.gaps, &data, &(Error){0})))
        return;
    Random random = {seed};
    add_measurement_noise(arena, draw->noise, &random, &data.head);
    const Estimate starts = prediction_starts(arena, draw, &data.head, all->starts, &all->monitor);
    for (int kind = 0; kind < all->kinds; kind++) {
        const Trajectory run = prediction_run(arena, &request, &data, &starts,
                                              kind == BAND_WITH_NOISE ? &random : NULL, &all->monitor);
        band_cells(request.system, &run, runs + kind * band_cell_count(request.system, run.nodes));
    }
}

static double coverage_of(const PredictionData *data, Band band, int channel) {
    const Records *records = &data->all;
    const Channel *of = &records->channels[channel];
    const size_t first = (size_t)prediction_series(records->system, of->name) * records->rows;
    double count = 0, within = 0;
    for (int run = 0; run < records->run_count; run++)
        for (int row = prediction_first_scored(data, run); row < records->runs[run].end; row++) {
            const size_t cell = first + row;
            const double logged = records_measured(records, row)[channel];
            const double measured = band.median[cell] - channel_error(of, band.median[cell], logged);
            count += !isnan(logged);
            within += measured >= band.low[cell] && measured <= band.high[cell];
        }
    return within / count;
}

PredictionBands prediction_bands(Arena *arena, const PredictRequest *request, const PredictionData *data,
                                 const Estimate *starts, const Trajectory *all, const Monitor *monitor) {
    const System *system = request->system;
    const NoiseLevels noise = request->model->noise;
    const size_t rows = (size_t)all->nodes, cells = band_cell_count(system, all->nodes);
    double *centre = RESERVE(arena, double, cells);
    band_cells(system, all, centre);
    const DrawnPredictions draws = {request, data, starts, noise.process_count > 0 ? BAND_KINDS : 1,
                                    monitor_silenced(monitor)};
    PredictionBands bands = {.rows = all->nodes, .coverage = NEW(arena, NamedValue, data->all.channel_count)};
    bands.diverged = bands_find(
        arena, &(BandProblem){request->model, request->bands, draws.kinds, cells, centre, run_draw, &draws},
        monitor, bands.of);

    const Band calm = bands.of[BAND_MODEL];
    Band *noisy = &bands.of[BAND_WITH_NOISE];
    if (draws.kinds == 1)
        *noisy =
            (Band){COPY(arena, double, calm.low, cells), calm.median, COPY(arena, double, calm.high, cells)};
    for (int i = 0; i < noise.measurement_count; i++) {
        const int series = prediction_series(system, noise.measurement[i].name);
        if (series >= 0)
            band_add_noise(*noisy, request->bands.level, noise.measurement[i].value, series * rows, rows);
    }
    for (int i = 0; i < data->all.channel_count; i++)
        bands.coverage[i] = (NamedValue){data->all.channels[i].name, coverage_of(data, *noisy, i)};
    return bands;
}
