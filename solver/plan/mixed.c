/* direction * conditions is the Lagrangian's rate of change along the direction, so its gradient is the
 * tangent of the Lagrangian's own: forward mode over reverse mode, through each stage of each substep. A tile
 * of nodes is linearised once, and then serves any number of directions. */
#include "plan/mixed.h"

#include <string.h>

#include "base/numbers.h"
#include "model/network_mixed.h"
#include "model/network_weights.h"
#include "nlp/kernels.h"

/* A map at one place in a step, or a term of the program. */
typedef struct {
    const Map *map;
    double **inputs; /* with a weight per output after them */
    Rows weights, outputs, jacobian, hessian;
    Rows tangents, output_tangents;
    Rows adjoints; /* per variable: of the values while linearising, and then their tangents */
} Site;

struct Mixed {
    const Shooting *shooting;
    const NlpKernels *kernels;
    const Tableau *tableau;
    double h, carried; /* a substep adds h times its rates to `carried` times its state */
    int states, variables, first_setting, first_weight, unknowns, lanes;

    int site_count;
    Site *sites;            /* per stage of each substep */
    Site terms[TERM_COUNT]; /* the path and the end */

    NetworkMixed *network; /* NULL unless its weights are unknown */
    Site *feeds;           /* per site: what the network is fed, and its outputs' gains */
    int *rates;            /* per output of the network, its state */
    DualRows pull;         /* per output of the network */

    /* For the tile. */
    Rows inputs;          /* the field's, at the nodes */
    Rows seed;            /* the direction, per variable; the settings' part is zero */
    Rows carry;           /* per state, between substeps */
    Rows weight_seed;     /* the direction, per output of a term */
    Rows weight_tangents; /* per output of the field */
    double *gradient;     /* a row per unknown */
};

static Site site_create(Arena *arena, const Map *map, int lanes) {
    const Rows outputs = rows_create(arena, map_derivative_outputs(map), lanes);
    double **inputs = rows_create(arena, map->shape.inputs + map->outputs, lanes);
    return (Site){.map = map,
                  .inputs = inputs,
                  .weights = inputs + map->shape.inputs,
                  .outputs = outputs,
                  .jacobian = outputs + map->outputs,
                  .hessian = outputs + map->outputs + map->jacobian.count,
                  .tangents = rows_create(arena, map->shape.variables, lanes),
                  .output_tangents = rows_create(arena, map->outputs, lanes),
                  .adjoints = rows_create(arena, map->shape.variables, lanes)};
}

/* The site takes its variables from `first` on, and its data, from the nodes. */
static void share_nodes(const Mixed *mixed, Site *site, int first) {
    const MapShape shape = site->map->shape;
    memcpy(site->inputs + first, mixed->inputs + first, (size_t)(shape.inputs - first) * sizeof(double *));
    memcpy((double **)site->tangents + first, mixed->seed + first,
           (size_t)(shape.variables - first) * sizeof(double *));
}

static void open_network(Arena *arena, Mixed *mixed, const Shooting *open) {
    const Binding binding = shooting_bind(arena, open, 1);
    const Network *network = binding.network;
    const Map *feed = binding_network_feed(&binding);
    mixed->network = network_mixed_create(arena, network, mixed->lanes);
    mixed->feeds = NEW(arena, Site, mixed->site_count);
    for (int i = 0; i < mixed->site_count; i++) {
        mixed->feeds[i] = site_create(arena, feed, mixed->lanes);
        mixed->feeds[i].inputs = mixed->sites[i].inputs;
        mixed->feeds[i].tangents = mixed->sites[i].tangents;
    }
    mixed->rates = NEW(arena, int, network->state_count);
    for (int i = 0; i < network->state_count; i++)
        mixed->rates[i] = network_symbol(network, binding.system, i);
    mixed->pull = (DualRows){rows_create(arena, network->state_count, mixed->lanes),
                             rows_create(arena, network->state_count, mixed->lanes)};
    mixed->unknowns += network_weight_count(network);
}

Mixed *mixed_create(Arena *arena, const Shooting *shooting, Unknowns unknowns) {
    const SystemSpec *spec = &shooting->scenario->system->spec;
    const Program *program = shooting->program;
    Shooting *open = COPY(arena, Shooting, shooting, 1);
    open->nudged = unknowns.settings;
    open->nudged_count = unknowns.setting_count;
    const Map *field = shooting_ode(arena, open, 2).field, *maps[TERM_COUNT];
    limits_compile(arena, open, maps);

    const int lanes = tile_width(program->stride, TILE), substeps = shooting->options.substeps;
    Mixed *mixed = NEW(arena, Mixed, 1);
    *mixed = (Mixed){.shooting = shooting,
                     .kernels = SIMD_SELECT(nlp_kernels),
                     .tableau =
                         integrator_tableau(spec->discrete ? INTEGRATOR_EULER : shooting->options.integrator),
                     .h = spec->discrete ? 1 : shooting->duration / substeps,
                     .carried = !spec->discrete,
                     .states = program->states,
                     .variables = program->states + program->controls,
                     .first_setting = spec->state_count,
                     .first_weight = spec->state_count + unknowns.setting_count,
                     .unknowns = spec->state_count + unknowns.setting_count,
                     .lanes = lanes,
                     .inputs = rows_create(arena, field->shape.inputs, lanes),
                     .seed = rows_create(arena, field->shape.variables, lanes),
                     .carry = rows_create(arena, program->states, lanes)};
    mixed->site_count = substeps * mixed->tableau->stages;
    mixed->sites = NEW(arena, Site, mixed->site_count);
    for (Site *site = mixed->sites; site < mixed->sites + mixed->site_count; site++) {
        *site = site_create(arena, field, lanes);
        double *clock = site->inputs[field->shape.variables];
        share_nodes(mixed, site, mixed->states);
        site->inputs[field->shape.variables] = clock;
    }
    int widest = field->outputs;
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        if (maps[t]) {
            mixed->terms[t] = site_create(arena, maps[t], lanes);
            share_nodes(mixed, &mixed->terms[t], 0);
            widest = max_int(widest, maps[t]->outputs);
        }
    mixed->weight_seed = rows_create(arena, widest, lanes);
    mixed->weight_tangents = rows_create(arena, field->outputs, lanes);
    if (unknowns.weights)
        open_network(arena, mixed, open);
    mixed->gradient = NEW(arena, double, (size_t)mixed->unknowns *lanes);
    return mixed;
}

int mixed_unknown_count(const Mixed *mixed) {
    return mixed->unknowns;
}

const Monitor *mixed_monitor(const Mixed *mixed) {
    return mixed->shooting->options.monitor;
}

static void add_scaled(const Mixed *mixed, double *total, double factor, const double *row) {
    if (factor != 0)
        mixed->kernels->combine(total, total, factor, row, mixed->lanes);
}

static void set_scaled(const Mixed *mixed, double *total, double factor, const double *row) {
    VECTORIZE()
    for (int k = 0; k < mixed->lanes; k++)
        total[k] = factor * row[k];
}

static void clear(const Mixed *mixed, Rows rows, int count) {
    for (int i = 0; i < count; i++)
        row_fill(rows[i], mixed->lanes, 0);
}

static void find_output_tangents(const Mixed *mixed, const Site *site) {
    const Pattern *jacobian = &site->map->jacobian;
    clear(mixed, site->output_tangents, site->map->outputs);
    for (int i = 0; i < jacobian->count; i++)
        if (jacobian->items[i].column < mixed->variables)
            mixed->kernels->add_product(site->output_tangents[jacobian->items[i].row], site->jacobian[i],
                                        site->tangents[jacobian->items[i].column], mixed->lanes);
}

static void find_adjoints(const Mixed *mixed, const Site *site, Rows weights) {
    const Pattern *jacobian = &site->map->jacobian;
    clear(mixed, site->adjoints, site->map->shape.variables);
    for (int i = 0; i < jacobian->count; i++)
        mixed->kernels->add_product(site->adjoints[jacobian->items[i].column], site->jacobian[i],
                                    weights[jacobian->items[i].row], mixed->lanes);
}

/* Also adds the settings' part of them to the gradient. */
static void find_adjoint_tangents(const Mixed *mixed, const Site *site, Rows weight_tangents) {
    const Pattern *hessian = &site->map->hessian;
    find_adjoints(mixed, site, weight_tangents);
    for (int i = 0; i < hessian->count; i++) {
        const int row = hessian->items[i].row, column = hessian->items[i].column;
        if (column < mixed->variables)
            mixed->kernels->add_product(site->adjoints[row], site->hessian[i], site->tangents[column],
                                        mixed->lanes);
        if (column < row && row < mixed->variables)
            mixed->kernels->add_product(site->adjoints[column], site->hessian[i], site->tangents[row],
                                        mixed->lanes);
    }
    for (int i = mixed->first_setting; i < mixed->first_weight; i++)
        add_scaled(mixed, mixed->gradient + (size_t)i * mixed->lanes, 1,
                   site->adjoints[mixed->variables + i - mixed->first_setting]);
}

static void add_weights_part(const Mixed *mixed, const Site *site) {
    const Site *feed = &mixed->feeds[site - mixed->sites];
    const Network *network = model_network(mixed->shooting->scenario->model);
    find_output_tangents(mixed, feed);
    for (int i = 0, gain = network_width(network); i < network->state_count; i++, gain++) {
        const double *weight = site->weights[mixed->rates[i]],
                     *tangent = mixed->weight_tangents[mixed->rates[i]];
        for (int k = 0; k < mixed->lanes; k++) {
            mixed->pull.values[i][k] = weight[k] * feed->outputs[gain][k];
            mixed->pull.tangents[i][k] =
                tangent[k] * feed->outputs[gain][k] + weight[k] * feed->output_tangents[gain][k];
        }
    }
    network_mixed_add(mixed->network, (DualRows){feed->outputs, feed->output_tangents}, mixed->pull,
                      mixed->gradient + (size_t)mixed->first_weight * mixed->lanes);
}

typedef enum { VALUES, TANGENTS } Pass;

static Rows rates_of(const Site *site, Pass pass) {
    return pass == VALUES ? site->outputs : site->output_tangents;
}

static void run_stage(const Mixed *mixed, const Site *stages, int stage, Pass pass) {
    const Site *site = &stages[stage];
    const Tableau *tableau = mixed->tableau;
    const Rows states = pass == VALUES ? site->inputs : site->tangents;
    for (int i = 0; i < mixed->states; i++) {
        set_scaled(mixed, states[i], 1, mixed->carry[i]);
        for (int j = 0; j < stage; j++)
            add_scaled(mixed, states[i], mixed->h * tableau->a[stage][j], rates_of(&stages[j], pass)[i]);
    }
    if (pass == TANGENTS) {
        find_output_tangents(mixed, site);
        return;
    }
    const int clock = site->map->shape.variables, substep = (int)(stages - mixed->sites) / tableau->stages;
    for (int k = 0; k < mixed->lanes; k++)
        site->inputs[clock][k] = mixed->inputs[clock][k] + mixed->h * (substep + tableau->c[stage]);
    kernel_run(site->map->evaluate, site->inputs, site->outputs, mixed->lanes);
    if (mixed->network) {
        const Site *feed = &mixed->feeds[site - mixed->sites];
        kernel_run(feed->map->differentiate, feed->inputs, feed->outputs, mixed->lanes);
    }
}

static void sweep_forwards(const Mixed *mixed, Pass pass) {
    const int count = mixed->tableau->stages;
    for (int i = 0; i < mixed->states; i++)
        set_scaled(mixed, mixed->carry[i], 1, (pass == VALUES ? mixed->inputs : mixed->seed)[i]);
    for (const Site *stages = mixed->sites; stages < mixed->sites + mixed->site_count; stages += count) {
        for (int s = 0; s < count; s++)
            run_stage(mixed, stages, s, pass);
        for (int i = 0; i < mixed->states; i++)
            for (int s = 0; s < count; s++)
                add_scaled(mixed, mixed->carry[i], mixed->h * mixed->tableau->b[s],
                           rates_of(&stages[s], pass)[i]);
    }
}

static void undo_stage(const Mixed *mixed, const Site *stages, int stage, Pass pass) {
    const Site *site = &stages[stage];
    const Tableau *tableau = mixed->tableau;
    const Rows weights = pass == VALUES ? site->weights : mixed->weight_tangents;
    for (int i = 0; i < mixed->states; i++) {
        set_scaled(mixed, weights[i], mixed->h * tableau->b[stage], mixed->carry[i]);
        for (int j = stage + 1; j < tableau->stages; j++)
            add_scaled(mixed, weights[i], mixed->h * tableau->a[j][stage], stages[j].adjoints[i]);
    }
    if (pass == VALUES) {
        row_fill(weights[mixed->states], mixed->lanes, mixed->h * tableau->b[stage]);
        kernel_run(site->map->differentiate, site->inputs, site->outputs, mixed->lanes);
        find_adjoints(mixed, site, weights);
        return;
    }
    find_adjoint_tangents(mixed, site, weights);
    if (mixed->network)
        add_weights_part(mixed, site);
}

/* From `weight_seed`, which holds the multipliers or their tangents. */
static void sweep_backwards(const Mixed *mixed, Pass pass) {
    const int count = mixed->tableau->stages;
    for (int i = 0; i < mixed->states; i++)
        set_scaled(mixed, mixed->carry[i], 1, mixed->weight_seed[i]);
    for (int first = mixed->site_count - count; first >= 0; first -= count) {
        const Site *stages = mixed->sites + first;
        for (int s = count - 1; s >= 0; s--)
            undo_stage(mixed, stages, s, pass);
        for (int i = 0; i < mixed->states; i++) {
            set_scaled(mixed, mixed->carry[i], mixed->carried, mixed->carry[i]);
            for (int s = 0; s < count; s++)
                add_scaled(mixed, mixed->carry[i], 1, stages[s].adjoints[i]);
        }
    }
}

/* Some nodes of a term. */
typedef struct {
    int t;
    const Term *term;
    int first, count; /* among the term's */
} Stretch;

/* Spare lanes repeat the last node, so that they are as finite as it is. */
static void take(const Mixed *mixed, Stretch stretch, const double *from, double *to) {
    memcpy(to, from + stretch.first, (size_t)stretch.count * sizeof(double));
    row_fill(to + stretch.count, mixed->lanes - stretch.count, to[stretch.count - 1]);
}

static void take_point(const Mixed *mixed, Stretch stretch, PrimalDual from, Rows variables, Rows weights) {
    for (int i = 0; i < mixed->variables; i++)
        take(mixed, stretch, program_row(mixed->shooting->program, from.w, i) + stretch.term->first_node,
             variables[i]);
    for (int i = 0; i < stretch.term->constraints; i++)
        take(mixed, stretch, from.multipliers + term_row(stretch.term, i), weights[i]);
}

static void linearise(const Mixed *mixed, Stretch stretch, PrimalDual point) {
    const Site *site = stretch.t == TERM_STEP ? mixed->sites : &mixed->terms[stretch.t];
    const MapShape shape = site->map->shape;
    for (int i = shape.variables; i < shape.inputs; i++)
        take(mixed, stretch, mixed->shooting->data[i - shape.variables] + stretch.term->first_node,
             mixed->inputs[i]);
    take_point(mixed, stretch, point, mixed->inputs,
               stretch.t == TERM_STEP ? mixed->weight_seed : site->weights);
    if (stretch.t == TERM_STEP) {
        sweep_forwards(mixed, VALUES);
        sweep_backwards(mixed, VALUES);
    } else {
        row_fill(site->weights[stretch.term->constraints], mixed->lanes, 1);
        kernel_run(site->map->differentiate, site->inputs, site->outputs, mixed->lanes);
    }
}

/* Sets `gradient` for the seeds, and returns how many unknowns have a part in the term. */
static int follow_seeds(const Mixed *mixed, Stretch stretch) {
    const int count = stretch.t == TERM_STEP ? mixed->unknowns : mixed->first_weight;
    memset(mixed->gradient, 0, (size_t)count * mixed->lanes * sizeof(double));
    Rows states = mixed->carry;
    if (stretch.t == TERM_STEP) {
        sweep_forwards(mixed, TANGENTS);
        sweep_backwards(mixed, TANGENTS);
    } else {
        row_fill(mixed->weight_seed[stretch.term->constraints], mixed->lanes, 0);
        find_adjoint_tangents(mixed, &mixed->terms[stretch.t], mixed->weight_seed);
        states = mixed->terms[stretch.t].adjoints;
    }
    for (size_t i = 0; stretch.term->first_node + stretch.first == 0 && i < (size_t)mixed->first_setting; i++)
        mixed->gradient[i * mixed->lanes] = states[i][0];
    return count;
}

/* Starts from a zeroed stretch. It ends early when the monitor says to stop. */
static bool next_stretch(const Mixed *mixed, Stretch *stretch) {
    if (monitor_stopped(mixed_monitor(mixed)))
        return false;
    for (stretch->first += stretch->count; stretch->t < TERM_COUNT; stretch->t++, stretch->first = 0) {
        stretch->term = &mixed->shooting->program->terms[stretch->t];
        stretch->count = min_int(mixed->lanes, stretch->term->nodes - stretch->first);
        if (stretch->term->map && stretch->count > 0)
            return true;
    }
    return false;
}

void mixed_pull_back(const Mixed *mixed, PrimalDual point, PrimalDual direction, double *gradient) {
    for (Stretch stretch = {0}; next_stretch(mixed, &stretch);) {
        linearise(mixed, stretch, point);
        take_point(mixed, stretch, direction, mixed->seed, mixed->weight_seed);
        for (int i = 0, count = follow_seeds(mixed, stretch); i < count; i++) {
            const double *row = mixed->gradient + (size_t)i * mixed->lanes;
            double sum = 0;
            VECTORIZE(reduction(+ : sum))
            for (int k = 0; k < stretch.count; k++)
                sum += row[k];
            gradient[i] += sum;
        }
    }
}

/* The condition is a variable's or, past those, one of the term's constraints. */
static void add_condition(const Mixed *mixed, Stretch stretch, int condition, const PrimalDual *columns) {
    const int constraint = condition - mixed->variables;
    clear(mixed, mixed->seed, mixed->variables);
    clear(mixed, mixed->weight_seed, stretch.term->constraints);
    row_fill(constraint < 0 ? mixed->seed[condition] : mixed->weight_seed[constraint], mixed->lanes, 1);
    const int at = stretch.first +
                   (constraint < 0 ? condition * mixed->shooting->program->stride + stretch.term->first_node
                                   : term_row(stretch.term, constraint));
    for (int i = 0, count = follow_seeds(mixed, stretch); i < count; i++) {
        double *total = (constraint < 0 ? columns[i].w : columns[i].multipliers) + at;
        mixed->kernels->combine(total, total, 1, mixed->gradient + (size_t)i * mixed->lanes, stretch.count);
    }
}

PrimalDual *mixed_jacobian(Arena *arena, const Mixed *mixed, PrimalDual point, int variable_count) {
    const int first = point.multipliers ? 0 : mixed->variables;
    if (!point.multipliers)
        point.multipliers = NEW(arena, double, mixed->shooting->program->constraint_count);
    PrimalDual *columns = NEW(arena, PrimalDual, mixed->unknowns);
    for (int i = 0; i < mixed->unknowns; i++)
        columns[i] = (PrimalDual){NEW(arena, double, variable_count),
                                  NEW(arena, double, mixed->shooting->program->constraint_count)};
    for (Stretch stretch = {0}; next_stretch(mixed, &stretch);) {
        linearise(mixed, stretch, point);
        for (int i = first;
             i < mixed->variables + stretch.term->constraints && !monitor_stopped(mixed_monitor(mixed)); i++)
            add_condition(mixed, stretch, i, columns);
    }
    return columns;
}
