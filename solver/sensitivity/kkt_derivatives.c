/* direction * conditions is the Lagrangian's rate of change along the direction, so its gradient is the
 * tangent of the Lagrangian's own: forward mode over reverse mode, through each stage of each substep. A tile
 * of nodes is linearised once, and then serves any number of directions. */
#include "sensitivity/kkt_derivatives.h"

#include <string.h>

#include "base/numbers.h"
#include "integrate/runge_kutta.h"
#include "network/network_mixed.h"
#include "network/network_weights.h"
#include "nlp/kernels.h"
#include "transcribe/builder.h"

/* A map at one place in a step, or a term of the program. */
typedef struct {
    const Map *map;
    double **inputs; /* with a weight per output after them */
    Rows weights, outputs, jacobian, hessian;
    Rows tangents, output_tangents;
    Rows adjoints; /* per variable: of the values while linearising, and then their tangents */
} Site;

struct KktDerivatives {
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
static void share_nodes(const KktDerivatives *kkt, Site *site, int first) {
    const MapShape shape = site->map->shape;
    memcpy(site->inputs + first, kkt->inputs + first, (size_t)(shape.inputs - first) * sizeof(double *));
    memcpy((double **)site->tangents + first, kkt->seed + first,
           (size_t)(shape.variables - first) * sizeof(double *));
}

static void open_network(Arena *arena, KktDerivatives *kkt, const Shooting *open) {
    Binding binding = binding_copy(arena, &open->binding, 0, NULL, 0);
    binding.shape.order = 1;
    const Network *network = binding.network;
    const Map *feed = binding_network_feed(&binding);
    kkt->network = network_mixed_create(arena, network, kkt->lanes);
    kkt->feeds = NEW(arena, Site, kkt->site_count);
    for (int i = 0; i < kkt->site_count; i++) {
        kkt->feeds[i] = site_create(arena, feed, kkt->lanes);
        kkt->feeds[i].inputs = kkt->sites[i].inputs;
        kkt->feeds[i].tangents = kkt->sites[i].tangents;
    }
    kkt->rates = NEW(arena, int, network->state_count);
    for (int i = 0; i < network->state_count; i++)
        kkt->rates[i] = network_symbol(network, binding.system, i);
    kkt->pull = (DualRows){rows_create(arena, network->state_count, kkt->lanes),
                           rows_create(arena, network->state_count, kkt->lanes)};
    kkt->unknowns += network_weight_count(network);
}

KktDerivatives *kkt_create(Arena *arena, const Shooting *shooting, Unknowns unknowns) {
    const SystemSpec *spec = &shooting->scenario->system->spec;
    const Program *program = shooting->program;
    const Shooting *open =
        builder_with_variable_settings(arena, shooting, unknowns.settings, unknowns.setting_count);
    const Map *field = open->ode.field,
              *maps[] = {NULL, open->program->terms[TERM_PATH].map, open->program->terms[TERM_END].map};

    const int lanes = tile_width(program->stride, TILE), substeps = shooting->substeps;
    KktDerivatives *kkt = NEW(arena, KktDerivatives, 1);
    *kkt = (KktDerivatives){.shooting = shooting,
                            .kernels = SIMD_SELECT(nlp_kernels),
                            .tableau = spec->discrete ? &EULER : shooting->integrator->coefficients,
                            .h = spec->discrete ? 1 : *shooting->durations / substeps,
                            .carried = !spec->discrete,
                            .states = program->states,
                            .variables = program->states + program->controls,
                            .first_setting = spec->state_count,
                            .first_weight = spec->state_count + unknowns.setting_count,
                            .unknowns = spec->state_count + unknowns.setting_count,
                            .lanes = lanes,
                            .inputs = rows_create(arena, field->shape.inputs + 1, lanes),
                            .seed = rows_create(arena, field->shape.variables, lanes),
                            .carry = rows_create(arena, program->states, lanes)};
    kkt->site_count = substeps * kkt->tableau->stages;
    kkt->sites = NEW(arena, Site, kkt->site_count);
    for (Site *site = kkt->sites; site < kkt->sites + kkt->site_count; site++) {
        *site = site_create(arena, field, lanes);
        double *clock = site->inputs[field->shape.variables];
        share_nodes(kkt, site, kkt->states);
        site->inputs[field->shape.variables] = clock;
    }
    int widest = field->outputs;
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        if (maps[t]) {
            kkt->terms[t] = site_create(arena, maps[t], lanes);
            share_nodes(kkt, &kkt->terms[t], 0);
            widest = max_int(widest, maps[t]->outputs);
        }
    kkt->weight_seed = rows_create(arena, widest, lanes);
    kkt->weight_tangents = rows_create(arena, field->outputs, lanes);
    if (unknowns.weights)
        open_network(arena, kkt, open);
    kkt->gradient = NEW(arena, double, (size_t)kkt->unknowns *lanes);
    return kkt;
}

int kkt_unknown_count(const KktDerivatives *kkt) {
    return kkt->unknowns;
}

const Monitor *kkt_monitor(const KktDerivatives *kkt) {
    return kkt->shooting->monitor;
}

static void add_scaled(const KktDerivatives *kkt, double *total, double factor, const double *row) {
    if (factor != 0)
        kkt->kernels->combine(total, total, factor, row, kkt->lanes);
}

static void set_scaled(const KktDerivatives *kkt, double *total, double factor, const double *row) {
    VECTORIZE()
    for (int k = 0; k < kkt->lanes; k++)
        total[k] = factor * row[k];
}

static void clear(const KktDerivatives *kkt, Rows rows, int count) {
    for (int i = 0; i < count; i++)
        row_fill(rows[i], kkt->lanes, 0);
}

static void find_output_tangents(const KktDerivatives *kkt, const Site *site) {
    const Pattern *jacobian = &site->map->jacobian;
    clear(kkt, site->output_tangents, site->map->outputs);
    for (int i = 0; i < jacobian->count; i++)
        if (jacobian->items[i].column < kkt->variables)
            kkt->kernels->add_product(site->output_tangents[jacobian->items[i].row], site->jacobian[i],
                                      site->tangents[jacobian->items[i].column], kkt->lanes);
}

static void find_adjoints(const KktDerivatives *kkt, const Site *site, Rows weights) {
    const Pattern *jacobian = &site->map->jacobian;
    clear(kkt, site->adjoints, site->map->shape.variables);
    for (int i = 0; i < jacobian->count; i++)
        kkt->kernels->add_product(site->adjoints[jacobian->items[i].column], site->jacobian[i],
                                  weights[jacobian->items[i].row], kkt->lanes);
}

/* Also adds the settings' part of them to the gradient. */
static void find_adjoint_tangents(const KktDerivatives *kkt, const Site *site, Rows weight_tangents) {
    const Pattern *hessian = &site->map->hessian;
    find_adjoints(kkt, site, weight_tangents);
    for (int i = 0; i < hessian->count; i++) {
        const int row = hessian->items[i].row, column = hessian->items[i].column;
        if (column < kkt->variables)
            kkt->kernels->add_product(site->adjoints[row], site->hessian[i], site->tangents[column],
                                      kkt->lanes);
        if (column < row && row < kkt->variables)
            kkt->kernels->add_product(site->adjoints[column], site->hessian[i], site->tangents[row],
                                      kkt->lanes);
    }
    for (int i = kkt->first_setting; i < kkt->first_weight; i++)
        add_scaled(kkt, kkt->gradient + (size_t)i * kkt->lanes, 1,
                   site->adjoints[kkt->variables + i - kkt->first_setting]);
}

static void add_weights_part(const KktDerivatives *kkt, const Site *site) {
    const Site *feed = &kkt->feeds[site - kkt->sites];
    const Network *network = model_network(kkt->shooting->scenario->model);
    find_output_tangents(kkt, feed);
    for (int i = 0, gain = network_width(network); i < network->state_count; i++, gain++) {
        const double *weight = site->weights[kkt->rates[i]], *tangent = kkt->weight_tangents[kkt->rates[i]];
        for (int k = 0; k < kkt->lanes; k++) {
            kkt->pull.values[i][k] = weight[k] * feed->outputs[gain][k];
            kkt->pull.tangents[i][k] =
                tangent[k] * feed->outputs[gain][k] + weight[k] * feed->output_tangents[gain][k];
        }
    }
    network_mixed_add(kkt->network, (DualRows){feed->outputs, feed->output_tangents}, kkt->pull,
                      kkt->gradient + (size_t)kkt->first_weight * kkt->lanes);
}

typedef enum { VALUES, TANGENTS } Pass;

static Rows rates_of(const Site *site, Pass pass) {
    return pass == VALUES ? site->outputs : site->output_tangents;
}

static void run_stage(const KktDerivatives *kkt, const Site *stages, int stage, Pass pass) {
    const Site *site = &stages[stage];
    const Tableau *tableau = kkt->tableau;
    const Rows states = pass == VALUES ? site->inputs : site->tangents;
    for (int i = 0; i < kkt->states; i++) {
        set_scaled(kkt, states[i], 1, kkt->carry[i]);
        for (int j = 0; j < stage; j++)
            add_scaled(kkt, states[i], kkt->h * tableau->a[stage][j], rates_of(&stages[j], pass)[i]);
    }
    if (pass == TANGENTS) {
        find_output_tangents(kkt, site);
        return;
    }
    const int clock = site->map->shape.variables, substep = (int)(stages - kkt->sites) / tableau->stages;
    for (int k = 0; k < kkt->lanes; k++)
        site->inputs[clock][k] = kkt->inputs[clock][k] + kkt->h * (substep + tableau->c[stage]);
    kernel_run(site->map->evaluate, site->inputs, site->outputs, kkt->lanes);
    if (kkt->network) {
        const Site *feed = &kkt->feeds[site - kkt->sites];
        kernel_run(feed->map->differentiate, feed->inputs, feed->outputs, kkt->lanes);
    }
}

static void sweep_forwards(const KktDerivatives *kkt, Pass pass) {
    const int count = kkt->tableau->stages;
    for (int i = 0; i < kkt->states; i++)
        set_scaled(kkt, kkt->carry[i], 1, (pass == VALUES ? kkt->inputs : kkt->seed)[i]);
    for (const Site *stages = kkt->sites; stages < kkt->sites + kkt->site_count; stages += count) {
        for (int s = 0; s < count; s++)
            run_stage(kkt, stages, s, pass);
        for (int i = 0; i < kkt->states; i++)
            for (int s = 0; s < count; s++)
                add_scaled(kkt, kkt->carry[i], kkt->h * kkt->tableau->b[s], rates_of(&stages[s], pass)[i]);
    }
}

static void undo_stage(const KktDerivatives *kkt, const Site *stages, int stage, Pass pass) {
    const Site *site = &stages[stage];
    const Tableau *tableau = kkt->tableau;
    const Rows weights = pass == VALUES ? site->weights : kkt->weight_tangents;
    for (int i = 0; i < kkt->states; i++) {
        set_scaled(kkt, weights[i], kkt->h * tableau->b[stage], kkt->carry[i]);
        for (int j = stage + 1; j < tableau->stages; j++)
            add_scaled(kkt, weights[i], kkt->h * tableau->a[j][stage], stages[j].adjoints[i]);
    }
    if (pass == VALUES) {
        row_fill(weights[kkt->states], kkt->lanes, kkt->h * tableau->b[stage]);
        kernel_run(site->map->differentiate, site->inputs, site->outputs, kkt->lanes);
        find_adjoints(kkt, site, weights);
        return;
    }
    find_adjoint_tangents(kkt, site, weights);
    if (kkt->network)
        add_weights_part(kkt, site);
}

/* From `weight_seed`, which holds the multipliers or their tangents. */
static void sweep_backwards(const KktDerivatives *kkt, Pass pass) {
    const int count = kkt->tableau->stages;
    for (int i = 0; i < kkt->states; i++)
        set_scaled(kkt, kkt->carry[i], 1, kkt->weight_seed[i]);
    for (int first = kkt->site_count - count; first >= 0; first -= count) {
        const Site *stages = kkt->sites + first;
        for (int s = count - 1; s >= 0; s--)
            undo_stage(kkt, stages, s, pass);
        for (int i = 0; i < kkt->states; i++) {
            set_scaled(kkt, kkt->carry[i], kkt->carried, kkt->carry[i]);
            for (int s = 0; s < count; s++)
                add_scaled(kkt, kkt->carry[i], 1, stages[s].adjoints[i]);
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
static void take(const KktDerivatives *kkt, Stretch stretch, const double *from, double *to) {
    memcpy(to, from + stretch.first, (size_t)stretch.count * sizeof(double));
    row_fill(to + stretch.count, kkt->lanes - stretch.count, to[stretch.count - 1]);
}

static void take_point(const KktDerivatives *kkt, Stretch stretch, PrimalDual from, Rows variables,
                       Rows weights) {
    for (int i = 0; i < kkt->variables; i++)
        take(kkt, stretch, program_row(kkt->shooting->program, from.w, i) + stretch.term->first_node,
             variables[i]);
    for (int i = 0; i < stretch.term->constraints; i++)
        take(kkt, stretch, from.multipliers + term_row(stretch.term, i), weights[i]);
}

static void linearise(const KktDerivatives *kkt, Stretch stretch, PrimalDual point) {
    const Site *site = stretch.t == TERM_STEP ? kkt->sites : &kkt->terms[stretch.t];
    const MapShape shape = site->map->shape;
    for (int i = shape.variables; i < shape.inputs; i++)
        take(kkt, stretch, kkt->shooting->data.items[i - shape.variables] + stretch.term->first_node,
             kkt->inputs[i]);
    take_point(kkt, stretch, point, kkt->inputs, stretch.t == TERM_STEP ? kkt->weight_seed : site->weights);
    if (stretch.t == TERM_STEP) {
        sweep_forwards(kkt, VALUES);
        sweep_backwards(kkt, VALUES);
    } else {
        row_fill(site->weights[stretch.term->constraints], kkt->lanes, 1);
        kernel_run(site->map->differentiate, site->inputs, site->outputs, kkt->lanes);
    }
}

/* Sets `gradient` for the seeds, and returns how many unknowns have a part in the term. */
static int follow_seeds(const KktDerivatives *kkt, Stretch stretch) {
    const int count = stretch.t == TERM_STEP ? kkt->unknowns : kkt->first_weight;
    memset(kkt->gradient, 0, (size_t)count * kkt->lanes * sizeof(double));
    Rows states = kkt->carry;
    if (stretch.t == TERM_STEP) {
        sweep_forwards(kkt, TANGENTS);
        sweep_backwards(kkt, TANGENTS);
    } else {
        row_fill(kkt->weight_seed[stretch.term->constraints], kkt->lanes, 0);
        find_adjoint_tangents(kkt, &kkt->terms[stretch.t], kkt->weight_seed);
        states = kkt->terms[stretch.t].adjoints;
    }
    for (size_t i = 0; stretch.term->first_node + stretch.first == 0 && i < (size_t)kkt->first_setting; i++)
        kkt->gradient[i * kkt->lanes] = states[i][0];
    return count;
}

/* Starts from a zeroed stretch. It ends early when the monitor says to stop. */
static bool next_stretch(const KktDerivatives *kkt, Stretch *stretch) {
    if (monitor_stopped(kkt_monitor(kkt)))
        return false;
    for (stretch->first += stretch->count; stretch->t < TERM_COUNT; stretch->t++, stretch->first = 0) {
        stretch->term = &kkt->shooting->program->terms[stretch->t];
        stretch->count = min_int(kkt->lanes, stretch->term->nodes - stretch->first);
        if (stretch->term->map && stretch->count > 0)
            return true;
    }
    return false;
}

void kkt_pull_back(const KktDerivatives *kkt, PrimalDual point, PrimalDual direction, double *gradient) {
    for (Stretch stretch = {0}; next_stretch(kkt, &stretch);) {
        linearise(kkt, stretch, point);
        take_point(kkt, stretch, direction, kkt->seed, kkt->weight_seed);
        for (int i = 0, count = follow_seeds(kkt, stretch); i < count; i++) {
            const double *row = kkt->gradient + (size_t)i * kkt->lanes;
            double sum = 0;
            VECTORIZE(reduction(+ : sum))
            for (int k = 0; k < stretch.count; k++)
                sum += row[k];
            gradient[i] += sum;
        }
    }
}

/* The condition is a variable's or, past those, one of the term's constraints. */
static void add_condition(const KktDerivatives *kkt, Stretch stretch, int condition,
                          const PrimalDual *columns) {
    const int constraint = condition - kkt->variables;
    clear(kkt, kkt->seed, kkt->variables);
    clear(kkt, kkt->weight_seed, stretch.term->constraints);
    row_fill(constraint < 0 ? kkt->seed[condition] : kkt->weight_seed[constraint], kkt->lanes, 1);
    const int at = stretch.first +
                   (constraint < 0 ? condition * kkt->shooting->program->stride + stretch.term->first_node
                                   : term_row(stretch.term, constraint));
    for (int i = 0, count = follow_seeds(kkt, stretch); i < count; i++) {
        double *total = (constraint < 0 ? columns[i].w : columns[i].multipliers) + at;
        kkt->kernels->combine(total, total, 1, kkt->gradient + (size_t)i * kkt->lanes, stretch.count);
    }
}

PrimalDual *kkt_jacobian(Arena *arena, const KktDerivatives *kkt, PrimalDual point, int variable_count) {
    const int first = point.multipliers ? 0 : kkt->variables;
    if (!point.multipliers)
        point.multipliers = NEW(arena, double, kkt->shooting->program->constraint_count);
    PrimalDual *columns = NEW(arena, PrimalDual, kkt->unknowns);
    for (int i = 0; i < kkt->unknowns; i++)
        columns[i] = (PrimalDual){NEW(arena, double, variable_count),
                                  NEW(arena, double, kkt->shooting->program->constraint_count)};
    for (Stretch stretch = {0}; next_stretch(kkt, &stretch);) {
        linearise(kkt, stretch, point);
        for (int i = first;
             i < kkt->variables + stretch.term->constraints && !monitor_stopped(kkt_monitor(kkt)); i++)
            add_condition(kkt, stretch, i, columns);
    }
    return columns;
}
