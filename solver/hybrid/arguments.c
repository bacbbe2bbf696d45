#include "hybrid/arguments.h"

#include <string.h>

#include "data/forcing.h"
#include "fit/flow.h"

enum { SAMPLED_POINTS = 1000 }; /* at most; they place a quantile to within a few per cent */

typedef LIST(Node) ArgumentNodes;

/* Call by call. */
static ArgumentNodes find_calls(Arena *arena, const Records *records, const char *function, int *arguments) {
    const System *system = records->system;
    const int n = system->spec.state_count;
    Node *roots = RESERVE(arena, Node, n + records->channel_count);
    for (int i = 0; i < n + records->channel_count; i++)
        roots[i] = i < n ? system->dynamics[i] : records->channels[i - n].node;
    const int *uses = graph_count_uses(arena, system->graph, roots, n + records->channel_count);
    ArgumentNodes nodes = {0};
    for (const CallArgument *own = system->arguments; own < system->arguments + system->argument_count; own++)
        if (strcmp(own->function, function) == 0 && (own->implicit || uses[own->result] > 0)) {
            *PUSH(arena, nodes) = own->value;
            *arguments = max_int(*arguments, own->position + 1);
        }
    return nodes;
}

static void take_point(ArgumentSample *sample, Rows values, int lane, bool kept) {
    DenseMatrix *points = &sample->points;
    for (int i = 0; i < points->columns; i++)
        if (!isfinite(values[i][lane]))
            return;
    for (int i = 0; i < points->columns; i++) {
        const double value = values[i][lane];
        sample->range[i] =
            (Interval){lesser(value, sample->range[i].min), greater(value, sample->range[i].max)};
        matrix_row(*points, points->rows)[i] = value;
    }
    points->rows += kept;
}

ArgumentSample arguments_sample(Arena *arena, const Records *records, const Model *model, const double *path,
                                const char *function) {
    int width = 0;
    const ArgumentNodes nodes = find_calls(arena, records, function, &width);
    if (width == 0)
        return (ArgumentSample){0};
    const int calls = nodes.count / width, n = records->system->spec.state_count,
              stride = 1 + (int)((double)records->rows * calls / SAMPLED_POINTS);
    ArgumentSample sample = {matrix_create(arena, calls * (records->rows / stride + 1) + 1, width),
                             RESERVE(arena, Interval, width)};
    sample.points.rows = 0;
    for (int i = 0; i < width; i++)
        sample.range[i] = (Interval){INFINITY, -INFINITY};

    const ArenaMark mark = arena_mark(arena);
    const Binding binding = flow_bind(arena, records, model, (Learned){.only_runs = true}, NULL);
    const Map *map = binding_compile(&binding, nodes.items, nodes.count);
    const Rows inputs = rows_create(arena, map->shape.inputs, TILE),
               values = rows_create(arena, nodes.count, TILE);
    for (int first = 0; first < records->rows; first += TILE) {
        for (int k = 0; k < TILE; k++) {
            const int row = min_int(first + k, records->rows - 1);
            for (int i = 0; i < n; i++)
                inputs[i][k] = path[(size_t)row * n + i];
            forcing_load(records, row, records->time[row], inputs + n, k);
            inputs[map->shape.inputs - 1][k] = records->time[row];
        }
        kernel_run(map->evaluate, inputs, values, TILE);
        for (int k = 0; k < min_int(TILE, records->rows - first); k++)
            for (int at = 0; at < nodes.count; at += width)
                take_point(&sample, values + at, k, (first + k) % stride == 0);
    }
    arena_rewind(arena, mark);
    return sample.points.rows > 0 ? sample : (ArgumentSample){0};
}
