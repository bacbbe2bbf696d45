/* Data in a system's terms: trajectories one after the other, each in order of time. */
#pragma once

#include "base/numbers.h"
#include "data/table.h"
#include "model/model.h"
#include "model/signal.h"

enum { NOT_A_STATE = -1 };

/* A state or an output that was measured at least once. */
typedef struct {
    const char *name;
    Node node;     /* in the system's graph */
    int state;     /* or NOT_A_STATE */
    double spread; /* the standard deviation of its measurements, never zero: the unit of its errors */
    double wraps;  /* see Variable */
    double noise;  /* the standard deviation of its errors, if that is known; else 0 */
} Channel;

/* A state's log is unwrapped as it is read, so its model must keep count of the turns. An output's expression
 * may wrap in any place, as atan2() does. */
static inline double channel_error(const Channel *channel, double predicted, double measured) {
    return unwrapped(predicted - measured, channel->state == NOT_A_STATE ? channel->wraps : 0);
}

/* Whether trajectories begin at the system's `initial` values. With `auto`, unless the data shows otherwise.
 */
typedef enum { START_AUTO, START_INITIAL, START_FREE, START_POLICY_COUNT } StartPolicy;

/* The rows from `first` up to, but not including, `end`. */
typedef struct {
    int first, end;
} Span;

typedef struct {
    const System *system;
    int rows;
    Span *runs;
    int run_count;
    StartPolicy start;
    double *time;
    int *numbers; /* per row: its place among the rows of the request's tables, counted from 1 */
    Times events; /* in the equations, which no step should cross; sorted */

    /* The controls, then the inputs that have a column, and then the delays, as they are at each
     * row; see forcing.h for the times between. */
    int *forcing_symbols, forcing_count;
    double *forcing;                   /* forcing[row * forcing_count + i] */
    const Hold *holds;                 /* per item, zero or linear; NULL if all are zero */
    const struct LoggedDelays *delays; /* NULL if the system has none */
    int *origins;                      /* per row, if it has any: which trajectory that was read in */

    Channel *channels;
    int channel_count;
    double *measured; /* measured[row * channel_count + i], NAN where it was not */

    const char **hidden, **ignored; /* states that are no channel, and columns that are not used */
    int hidden_count, ignored_count;
} Records;

/* Their events, for a value per setting. */
Times records_events(Arena *arena, const Records *records, const double *settings);

/* Empties the records, and makes room for rows and runs. */
void records_allocate(Arena *arena, Records *records, size_t rows, size_t runs);
/* Copies a row of records with the same columns. */
void records_append(Records *to, const Records *from, int row, bool starts_run);
void records_measure_spreads(Records *records);

const char *records_forcing_name(const Records *records, int index);
/* Per number, up to the highest: the last row that has it, or -1. */
int *records_rows_by_number(Arena *arena, const Records *records);

/* The trajectory that has a row. */
int records_run_of(const Records *records, int row);
/* How many of the states stand for a parameter with a value for each trajectory. They are the last. */
int records_constant_states(const Records *records);

/* How many of a row's channels were measured; with `states_only`, not counting outputs. */
int records_measured_count(const Records *records, int row, bool states_only);

static inline const double *records_measured(const Records *records, int row) {
    return records->measured + (size_t)row * (size_t)records->channel_count;
}

static inline const double *records_forcing(const Records *records, int row) {
    return records->forcing + (size_t)row * (size_t)records->forcing_count;
}
