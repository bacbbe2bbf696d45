#include "data/positive.h"

#include "data/moments.h"

/* Below zero, errors count so many times more; the bend's width is a fraction of the noise. A state that is
 * truly zero is then fitted at 0.09 of the noise, a few times the error of a fit to thousands of rows. */
static const double STEEPNESS = 10, WIDTH = 0.05;
static const double MARGIN =
    1; /* standard deviations, past the least that so many rows are expected to have */

static bool touches_zero(const Records *records, int channel, double deviation) {
    const int state = records->channels[channel].state;
    const Moments seen = moments_of(records->measured + channel, records->rows, records->channel_count);
    return state != NOT_A_STATE && records->system->spec.states[state].min == 0 && seen.min < 0 &&
           -seen.min < (sqrt(2 * log(seen.count)) + MARGIN) * deviation;
}

Records records_keep_positive(Arena *arena, const Records *records, const NoiseLevels *noise) {
    Records kept = *records;
    System *system = COPY(arena, System, records->system, 1);
    Graph *graph = system->graph = graph_clone(arena, system->graph);
    kept.system = system;
    kept.channels = COPY(arena, Channel, records->channels, records->channel_count);
    for (int i = 0; i < kept.channel_count; i++) {
        Channel *channel = &kept.channels[i];
        const int known = names_find(NAMES(noise->measurement, noise->measurement_count), channel->name);
        if (known < 0 || !touches_zero(records, i, noise->measurement[known].value))
            continue;
        const double width = WIDTH * noise->measurement[known].value;
        const Node below = graph_call(graph, OP_SOFTPLUS, graph_scale(graph, -1 / width, channel->node));
        channel->node = graph_subtract(graph, channel->node, graph_scale(graph, STEEPNESS * width, below));
    }
    return kept;
}
