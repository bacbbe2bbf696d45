#include "review/smoothness.h"

/* The correlation of successive changes. Independent values give -0.5, a random walk 0, and a sine of eight
 * rows to a period 0.7. */
static const double SMOOTH = 0.3;
static const double SIGNIFICANT = 4; /* standard errors, of a correlation */

static double change_at(const Records *records, Span run, int row, int index) {
    return row > run.first && row < run.end
               ? records_forcing(records, row)[index] - records_forcing(records, row - 1)[index]
               : 0;
}

Looks smoothness_of(const Records *records, int index) {
    double squares = 0, products = 0;
    int changes = 0, lone = 0;
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++) {
        double last = 0;
        for (int row = run->first + 1; row < run->end; row++) {
            const double change = change_at(records, *run, row, index);
            if (change == 0)
                continue;
            changes++;
            lone += change_at(records, *run, row - 1, index) == 0 &&
                    change_at(records, *run, row + 1, index) == 0;
            squares += square(change);
            products += change * last;
            last = change;
        }
    }
    const bool smooth = products > SMOOTH * squares;
    if (2 * lone >= changes)
        return smooth ? LOOKS_STAIRED : LOOKS_STEPPED;
    return smooth ? LOOKS_SMOOTH : LOOKS_ROUGH;
}

static bool correlated(const Records *records, int index, const double *predicted, int channel) {
    double products = 0, variance = 0;
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++) {
        double last = NAN;
        for (int row = run->first; row < run->end; row++) {
            const size_t at = (size_t)row * records->channel_count + channel;
            const double error =
                channel_error(&records->channels[channel], predicted[at], records->measured[at]);
            const double product = given_or((error - last) * change_at(records, *run, row, index), 0);
            products += product;
            variance += square(product);
            last = given_or(error, last);
        }
    }
    return square(products) > square(SIGNIFICANT) * variance;
}

bool smoothness_shows_in_errors(const Records *records, int index, const double *predicted) {
    for (int i = 0; i < records->channel_count; i++)
        if (correlated(records, index, predicted, i))
            return true;
    return false;
}
