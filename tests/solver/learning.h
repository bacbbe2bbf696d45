/* What the learners' tests share: tables, written out or measured on a simulated plant, and requests. */
#pragma once

#include <stdlib.h>

#include "base/numbers.h"
#include "support.h"
#include "train/train.h"

/* Rows end in ';', cells in ','. An empty cell was not measured. */
static inline Table *written_table(Arena *arena, const char *text) {
    enum { ROOM = 64 };
    Table *table = NEW(arena, Table, 1);
    table->columns = NEW(arena, Column, ROOM);
    char *rest = arena_printf(arena, "%s", text), *line = strsep(&rest, ";");
    for (char *name; (name = strsep(&line, ","));)
        table->columns[table->column_count++] = (Column){name, NEW(arena, double, ROOM), .stamps = false};
    for (; (line = strsep(&rest, ";")); table->rows++)
        for (int i = 0; i < table->column_count; i++) {
            const char *cell = strsep(&line, ",");
            table->columns[i].values[table->rows] = *cell ? strtod(cell, NULL) : NAN;
        }
    return table;
}

static inline DataSource source_of(const Table *table) {
    return (DataSource){.tables = table, .table_count = 1};
}

static inline Column *column_named(const Table *table, const char *name) {
    return &table->columns[names_find(NAMES(table->columns, table->column_count), name)];
}

static inline void erase_column(const Table *table, const char *name) {
    row_fill(column_named(table, name)->values, table->rows, NAN);
}

typedef struct {
    int runs, rows; /* each run has three rows more than the one before */
    double interval, jitter;
    double noise[4]; /* per state */
    uint64_t seed;
} Experiment;

static inline void plant_rates(Arena *arena, const System *system, const double *point, double *rates) {
    const ArenaMark mark = arena_mark(arena);
    const double *values = graph_evaluate(arena, system->graph, point);
    for (int i = 0; i < system->spec.state_count; i++)
        rates[i] = values[system->dynamics[i]];
    arena_rewind(arena, mark);
}

/* Plain scalar RK4, which shares nothing with the learner's. `point` has a value per symbol. */
static inline void plant_advance(Arena *arena, const System *system, double *point, double interval) {
    static const double AT[] = {0, 0.5, 0.5, 1}, WEIGHT[] = {1. / 6, 1. / 3, 1. / 3, 1. / 6};
    const int n = system->spec.state_count, steps = system->spec.discrete ? 0 : (int)ceil(interval / 0.02);
    double stage[32], rates[4] = {0}, next[4];
    if (system->spec.discrete) {
        plant_rates(arena, system, point, point);
        point[system->time_symbol] += 1;
    }
    for (int step = 0; step < steps; step++) {
        const double h = interval / steps;
        memcpy(next, point, (size_t)n * sizeof *next);
        for (int s = 0; s < 4; s++) {
            memcpy(stage, point, (size_t)system->symbol_count * sizeof *stage);
            stage[system->time_symbol] += AT[s] * h;
            for (int i = 0; i < n; i++)
                stage[i] += AT[s] * h * rates[i];
            plant_rates(arena, system, stage, rates);
            for (int i = 0; i < n; i++)
                next[i] += WEIGHT[s] * h * rates[i];
        }
        memcpy(point, next, (size_t)n * sizeof *next);
        point[system->time_symbol] += h;
    }
}

/* Runs from the system's initial state, with controls that wander between -1 and 1. The columns are the
 * states, the controls, the outputs (without noise), t and trajectory. */
static inline Table *measured_table(Arena *arena, const System *system, Experiment experiment) {
    const int n = system->spec.state_count, symbols = system->first_setting;
    const int outputs = system->spec.output_count,
              room = experiment.runs * (experiment.rows + 3 * experiment.runs);
    Table *table = NEW(arena, Table, 1);
    *table = (Table){NEW(arena, Column, symbols + outputs + 2), symbols + outputs + 2, .rows = 0};
    Column *columns = table->columns, *time = columns + symbols + outputs;
    for (int i = 0; i < symbols + outputs; i++)
        columns[i].name = i < n         ? system->spec.states[i].name
                          : i < symbols ? system->spec.controls[i - n].name
                                        : system->spec.outputs[i - symbols].name;
    time[0].name = "t";
    time[1].name = "trajectory";
    for (int i = 0; i < table->column_count; i++)
        columns[i].values = NEW(arena, double, room);

    Random random = {experiment.seed};
    double point[32];
    for (int run = 0; run < experiment.runs; run++) {
        row_fill(point, COUNT_OF(point), 0);
        for (int i = 0; i < n; i++)
            point[i] = system->spec.states[i].initial;
        for (int i = 0; i < system->setting_count; i++)
            point[symbols + i] = system->settings[i].value;
        for (int k = 0; k < experiment.rows + 3 * run; k++, table->rows++) {
            for (int i = n; i < symbols; i++)
                point[i] = clamp(point[i] + 0.4 * random_normal(&random), -1, 1);
            for (int i = 0; i < symbols; i++)
                columns[i].values[table->rows] =
                    point[i] + (i < n ? experiment.noise[i] * random_normal(&random) : 0);
            for (int i = 0; i < outputs; i++)
                columns[symbols + i].values[table->rows] =
                    graph_evaluate(arena, system->graph, point)[system->outputs[i]];
            time[0].values[table->rows] = point[system->time_symbol];
            time[1].values[table->rows] = run;
            plant_advance(arena, system, point,
                          experiment.interval * (1 + experiment.jitter * random_uniform(&random, -1, 1)));
        }
    }
    return table;
}

static const char SPRING[] =
    "state x initial=1; state v initial=0; control u; parameter k=2; parameter c=0.3;"
    "output y: x + x^3; rate x: v; rate v: u - k*sin(x) - c*v";
static const char TANK[] = "state h initial=1; control u; rate h: 1 + u/2 - h*sqrt(h)";

#define FREE(name, guess) ((FittedParameter){name, guess, .min = -INFINITY, .max = INFINITY})
#define FITTING(plant, table, ...)                           \
    ((TrainRequest){.system = (plant),                       \
                    .data = source_of(table),                \
                    .fit = (FittedParameter[]){__VA_ARGS__}, \
                    .fit_count = COUNT_OF(((FittedParameter[]){__VA_ARGS__}))})

static inline TrainRequest small_network(const System *system, const Table *table) {
    static int hidden[] = {6};
    return (TrainRequest){.system = system,
                          .data = source_of(table),
                          .kind = MODEL_NEURAL,
                          .hidden = hidden,
                          .hidden_count = 1,
                          .activation = ACTIVATION_TANH};
}

static inline TrainResult trained(Arena *arena, TrainRequest request) {
    TrainResult training;
    Error error;
    if (!train_validate(arena, &request, &error) || !train(arena, &request, NULL, &training, &error))
        fail_msg("%s: %s", error.path, error.message);
    return training;
}
