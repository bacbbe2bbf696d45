/* First the parts' own derivatives are found for a tile of lanes, as on a tape. Then each lane in turn has
 * them unpacked into matrices, and multiplied: for each call J V, H V and V'(H V). A wire's tangents are a
 * row of V. All matrices lie in one array, so that a product can take its rows from anywhere. */
#include "expr/chain_matrices.h"

#include <cblas.h>
#include <string.h>

#include "base/numbers.h"
#include "sparse/product.h"

/* The parts' derivatives are kept for as many lanes as fit in this: a round share of a last-level cache. */
static const double TILE_BYTES = 8 << 20;

/* Where a map's derivatives are unpacked. Its calls share them, and their zeros are never written. */
typedef struct {
    const Map *map;
    FactorRow *jacobian, *hessian; /* per variable: J transposed, and all of H */
} Unpacked;

typedef struct {
    Unpacked unpacked;
    SparseProduct tangents, curved, hessian; /* J V, H V, V'(H V) */
    double **inputs, **outputs;              /* of the map's kernels */
} MatrixCall;

typedef struct {
    const Map *map;
    const Composer *composer;
    bool with_hessian;
    int width;           /* of the rows with an entry per variable */
    FactorRow *tangents; /* per wire */
    MatrixCall *calls;   /* per link */
    LIST(Unpacked) unpacked;
    int curved, hessian; /* where H V and the result are */
    size_t size;         /* of all the matrices */
    double entries, tape_terms, cost;

    int lanes;
    double *matrices;
    Rows values, adjoints; /* per wire */
} MatrixChain;

/* Planning. */

static int take_rows(MatrixChain *chain, int count, int width) {
    const size_t first = chain->size;
    chain->size += (size_t)count * width;
    return (int)first;
}

static Unpacked place_derivatives(MatrixChain *chain, const Map *map) {
    for (int i = 0; i < chain->unpacked.count; i++)
        if (chain->unpacked.items[i].map == map)
            return chain->unpacked.items[i];
    Arena *arena = chain->composer->arena;
    const int m = map->shape.variables, curved = map->hessian.count > 0 ? m : 0;
    const Unpacked unpacked = {
        map, product_rows(arena, take_rows(chain, m, product_width(map->outputs)), m, map->outputs),
        product_rows(arena, take_rows(chain, curved, product_width(m)), curved, m)};
    for (int i = 0; i < map->jacobian.count; i++)
        set_add(unpacked.jacobian[map->jacobian.items[i].column].columns, map->jacobian.items[i].row);
    for (int i = 0; i < map->hessian.count; i++) {
        const Entry entry = map->hessian.items[i];
        set_add(unpacked.hessian[entry.row].columns, entry.column);
        set_add(unpacked.hessian[entry.column].columns, entry.row);
    }
    return *PUSH(arena, chain->unpacked) = unpacked;
}

/* Plans A'B, and adds its pattern to that of `result`, which has `rows` rows. */
static SparseProduct plan_product(MatrixChain *chain, const FactorRow *a, const FactorRow *b, int depth,
                                  const FactorRow *result, int rows, bool lower) {
    for (int i = 0; i < depth; i++) {
        const int count = set_count(b[i].columns);
        EACH_MEMBER (row, a[i].columns, count > 0 ? rows : 0) {
            set_add_all(result[row].columns, b[i].columns);
            chain->tape_terms += lower ? count / 2. : count;
        }
    }
    const SparseProduct product = product_plan(
        chain->composer->arena, (ProductShape){0, rows, chain->map->shape.variables, lower, depth, a, b});
    chain->cost += MULTIPLICATION_COST * (product.multiplications + (lower ? 0 : 4. * rows * chain->width));
    return product;
}

static void plan_call(MatrixChain *chain, const Link *link, const FactorRow *hessian, MatrixCall *call) {
    Arena *arena = chain->composer->arena;
    const Map *map = link->map;
    const int m = map->shape.variables;
    FactorRow *arguments = RESERVE(arena, FactorRow, m), *results = chain->tangents + link->result;
    for (int i = 0; i < m; i++)
        arguments[i] = chain->tangents[link->arguments[i]];
    for (int i = 0; i < map->outputs; i++)
        results[i].offset = take_rows(chain, 1, chain->width);
    call->unpacked = place_derivatives(chain, map);
    call->tangents = plan_product(chain, call->unpacked.jacobian, arguments, m, results, map->outputs, false);
    chain->entries += map->jacobian.count + map->hessian.count;
    if (map->hessian.count == 0)
        return;
    const int n = chain->map->shape.variables;
    const FactorRow *curved = product_rows(arena, chain->curved, m, n);
    call->curved = plan_product(chain, call->unpacked.hessian, arguments, m, curved, m, false);
    call->hessian = plan_product(chain, arguments, curved, m, hessian, n, true);
}

static void plan_sum(MatrixChain *chain, const Link *link) {
    FactorRow *result = &chain->tangents[link->result];
    result->offset = take_rows(chain, 1, chain->width);
    for (int i = 0; i < link->term_count; i++) {
        const IndexSet columns = chain->tangents[link->terms[i].wire].columns;
        set_add_all(result->columns, columns);
        chain->tape_terms += set_count(columns);
        chain->cost += ROW_TERM_COST * chain->width;
    }
}

static void add_entries(Arena *arena, Pattern *pattern, int row, IndexSet columns, int end) {
    EACH_MEMBER (column, columns, end)
        *PUSH(arena, *pattern) = (Entry){row, column, NAN};
}

/* Returns the rows of the Hessian. Wires that do not vary share a row of zeros, which comes first. */
static const FactorRow *plan(MatrixChain *chain) {
    const Composer *composer = chain->composer;
    Arena *arena = composer->arena;
    const int n = chain->map->shape.variables, wires = composer->varies.count;
    const IndexSet *columns = sets_create(arena, wires, n);
    take_rows(chain, 1, chain->width);
    chain->tangents = RESERVE(arena, FactorRow, wires);
    for (Wire wire = 0; wire < wires; wire++)
        chain->tangents[wire] = (FactorRow){wire < n ? take_rows(chain, 1, chain->width) : 0, columns[wire]};
    for (int i = 0; i < n; i++)
        set_add(columns[i], i);

    int most_variables = 0;
    for (const Link *link = composer->links.items; link < composer->links.items + composer->links.count;
         link++)
        if (link->map && link->map->hessian.count > 0)
            most_variables = max_int(most_variables, link->map->shape.variables);
    chain->curved = take_rows(chain, most_variables, chain->width);
    chain->hessian = take_rows(chain, most_variables > 0 ? n : 0, chain->width);
    const FactorRow *hessian = product_rows(arena, chain->hessian, n, n);

    chain->calls = NEW(arena, MatrixCall, composer->links.count);
    for (int i = 0; i < composer->links.count; i++) {
        const Link *link = &composer->links.items[i];
        if (link->map)
            plan_call(chain, link, hessian, &chain->calls[i]);
        else if (composer->varies.items[link->result])
            plan_sum(chain, link);
    }
    double results = 0;
    for (int i = 0; i < chain->map->outputs; i++)
        results += set_count(columns[composer->outputs[i]]);
    for (int i = 0; i < n; i++)
        results += set_count(hessian[i].columns) / 2.;
    chain->cost += MOVE_COST * (chain->entries + results);
    return hessian;
}

static void connect_call(const MatrixChain *chain, const Link *link, MatrixCall *call) {
    Arena *arena = chain->composer->arena;
    const Map *map = link->map;
    const int entries = map->jacobian.count + map->hessian.count;
    call->inputs = RESERVE(arena, double *, map->shape.inputs + map->outputs);
    call->outputs = RESERVE(arena, double *, map->outputs + entries);
    for (int i = 0; i < map->shape.inputs; i++)
        call->inputs[i] = chain->values[link->arguments[i]];
    for (int i = 0; i < map->outputs; i++) {
        call->inputs[map->shape.inputs + i] = chain->adjoints[link->result + i];
        call->outputs[i] = chain->values[link->result + i];
    }
    const size_t lanes = (size_t)chain->lanes;
    rows_list(call->outputs + map->outputs, RESERVE(arena, double, entries *lanes), entries, lanes);
}

static void allocate(MatrixChain *chain) {
    const Composer *composer = chain->composer;
    const int fitting = (int)(TILE_BYTES / sizeof(double) / (chain->entries + 1)) / LANE_BLOCK * LANE_BLOCK;
    const int wanted = composer->points > 0 ? round_up(composer->points, LANE_BLOCK) : TILE;
    chain->lanes = max_int(LANE_BLOCK, min_int(fitting, min_int(wanted, TILE)));
    chain->matrices = NEW(composer->arena, double, chain->size);
    chain->values = rows_create(composer->arena, composer->varies.count, chain->lanes);
    chain->adjoints = rows_create(composer->arena, composer->varies.count, chain->lanes);
    for (int i = 0; i < chain->map->shape.variables; i++)
        chain->matrices[chain->tangents[i].offset + i] = 1;
    for (int i = 0; i < composer->links.count; i++)
        if (composer->links.items[i].map)
            connect_call(chain, &composer->links.items[i], &chain->calls[i]);
}

/* A tile of lanes. */

static void add_product(double *total, const double *a, const double *b, int lanes) {
    for (int block = 0; block < lanes; block += LANE_BLOCK) {
        VECTORIZE()
        for (int k = 0; k < LANE_BLOCK; k++)
            (total + block)[k] += (a + block)[k] * (b + block)[k];
    }
}

/* Without a Hessian the maps need no weights, and so are differentiated on the way. */
static void run_forwards(const MatrixChain *chain, int lanes) {
    for (int i = 0; i < chain->composer->links.count; i++) {
        const Link *link = &chain->composer->links.items[i];
        if (link->map) {
            kernel_run(chain->with_hessian ? link->map->evaluate : map_linearizer(link->map),
                       chain->calls[i].inputs, chain->calls[i].outputs, lanes);
            continue;
        }
        row_fill(chain->values[link->result], lanes, link->constant);
        for (int j = 0; j < link->term_count; j++)
            add_product(chain->values[link->result], chain->values[link->terms[j].coefficient],
                        chain->values[link->terms[j].wire], lanes);
    }
}

static void run_backwards(const MatrixChain *chain, Rows weights, int first_lane, int lanes) {
    const Composer *composer = chain->composer;
    Rows adjoints = chain->adjoints;
    memset(adjoints[0], 0, (size_t)composer->varies.count * chain->lanes * sizeof(double));
    for (int i = 0; i < chain->map->outputs; i++)
        cblas_daxpy(lanes, 1, weights[i] + first_lane, 1, adjoints[composer->outputs[i]], 1);
    for (int i = composer->links.count - 1; i >= 0; i--) {
        const Link *link = &composer->links.items[i];
        for (int j = 0; j < link->term_count; j++)
            add_product(adjoints[link->terms[j].wire], chain->values[link->terms[j].coefficient],
                        adjoints[link->result], lanes);
        if (!link->map)
            continue;
        kernel_run(link->map->differentiate, chain->calls[i].inputs, chain->calls[i].outputs, lanes);
        Rows jacobian = chain->calls[i].outputs + link->map->outputs;
        for (int j = 0; j < link->map->jacobian.count; j++) {
            const Entry entry = link->map->jacobian.items[j];
            if (link->arguments[entry.column] >= composer->shape.inputs)
                add_product(adjoints[link->arguments[entry.column]], jacobian[j],
                            adjoints[link->result + entry.row], lanes);
        }
    }
}

/* One lane. */

static void multiply_call(const MatrixChain *chain, const Link *link, const MatrixCall *call, int lane) {
    const Map *map = link->map;
    const Unpacked unpacked = call->unpacked;
    double *all = chain->matrices;
    Rows entries = call->outputs + map->outputs;
    for (int i = 0; i < map->jacobian.count; i++) {
        const Entry entry = map->jacobian.items[i];
        all[unpacked.jacobian[entry.column].offset + entry.row] = (*entries++)[lane];
    }
    double *tangents = all + chain->tangents[link->result].offset, *hessian = all + chain->hessian;
    product_run(&call->tangents, (ProductOperands){all, all, NULL, tangents, chain->width});
    if (!chain->with_hessian)
        return;
    for (int i = 0; i < map->hessian.count; i++) {
        const Entry entry = map->hessian.items[i];
        all[unpacked.hessian[entry.row].offset + entry.column] =
            all[unpacked.hessian[entry.column].offset + entry.row] = (*entries++)[lane];
    }
    product_run(&call->curved, (ProductOperands){all, all, NULL, all + chain->curved, chain->width});
    product_run(&call->hessian, (ProductOperands){all, all, hessian, hessian, chain->width});
}

static void multiply_sum(const MatrixChain *chain, const Link *link, int lane) {
    double *total = chain->matrices + chain->tangents[link->result].offset;
    memset(total, 0, (size_t)chain->width * sizeof(double));
    for (const WeightedWire *term = link->terms; term < link->terms + link->term_count; term++)
        cblas_daxpy(chain->width, chain->values[term->coefficient][lane],
                    chain->matrices + chain->tangents[term->wire].offset, 1, total, 1);
}

static void multiply_lane(const MatrixChain *chain, int lane, Rows entries, int target_lane) {
    const Composer *composer = chain->composer;
    const Map *map = chain->map;
    double *hessian = chain->matrices + chain->hessian;
    if (chain->with_hessian)
        memset(hessian, 0, (size_t)map->shape.variables * chain->width * sizeof(double));
    for (int i = 0; i < composer->links.count; i++) {
        const Link *link = &composer->links.items[i];
        if (link->map)
            multiply_call(chain, link, &chain->calls[i], lane);
        else if (composer->varies.items[link->result])
            multiply_sum(chain, link, lane);
    }
    for (int i = 0; i < map->jacobian.count; i++) {
        const Entry entry = map->jacobian.items[i];
        (*entries++)[target_lane] =
            chain->matrices[chain->tangents[composer->outputs[entry.row]].offset + entry.column];
    }
    for (int i = 0; chain->with_hessian && i < map->hessian.count; i++)
        (*entries++)[target_lane] =
            hessian[map->hessian.items[i].row * chain->width + map->hessian.items[i].column];
}

/* False if it was stopped. */
static bool run_tile(const MatrixChain *chain, Rows inputs, Rows outputs, int first, int lanes) {
    const Map *map = chain->map;
    const int points = chain->composer->points;
    const size_t bytes = (size_t)lanes * sizeof(double);
    for (int i = 0; i < map->shape.inputs; i++)
        memcpy(chain->values[i], inputs[i] + first, bytes);
    run_forwards(chain, lanes);
    if (chain->with_hessian)
        run_backwards(chain, inputs + map->shape.inputs, first, lanes);
    for (int i = 0; i < map->outputs; i++)
        memcpy(outputs[i] + first, chain->values[chain->composer->outputs[i]], bytes);
    for (int k = 0; k < (points > 0 ? min_int(lanes, points - first) : lanes); k++) {
        if (monitor_stopped(map->monitor))
            return false;
        multiply_lane(chain, k, outputs + map->outputs, first + k);
    }
    return true;
}

static void run(void *context, Rows inputs, Rows outputs, int lanes) {
    const MatrixChain *chain = context;
    const int width = tile_width(lanes, chain->lanes);
    bool going = !monitor_stopped(chain->map->monitor);
    for (int first = 0; going && first < lanes; first += width)
        going = run_tile(chain, inputs, outputs, first, min_int(width, lanes - first));
    for (int i = 0; !going && i < map_derivative_outputs(chain->map); i++)
        row_fill(outputs[i], lanes, NAN);
}

bool chain_by_matrices(Map *map, double share) {
    const Composer *composer = map->composition;
    Arena *arena = composer->arena;
    const ArenaMark mark = arena_mark(arena);
    const int n = map->shape.variables, points = composer->points;
    MatrixChain *chain = NEW(arena, MatrixChain, 1);
    *chain = (MatrixChain){.map = map, .composer = composer, .width = product_width(n)};
    const FactorRow *hessian = plan(chain);
    const double lanes_per_point = points > 0 ? (double)round_up(points, LANE_BLOCK) / points : 1;
    if (!(chain->cost < share * ROW_TERM_COST * chain->tape_terms * lanes_per_point) ||
        chain->size > INT32_MAX) {
        arena_rewind(arena, mark);
        return false;
    }
    for (int i = 0; i < map->outputs; i++)
        add_entries(arena, &map->jacobian, i, chain->tangents[composer->outputs[i]].columns, n);
    for (int i = 0; i < n; i++)
        add_entries(arena, &map->hessian, i, hessian[i].columns, i + 1);
    allocate(chain);
    chain->with_hessian = map->hessian.count > 0;
    if (chain->with_hessian) {
        MatrixChain *first_order = COPY(arena, MatrixChain, chain, 1);
        first_order->with_hessian = false;
        map->linearize = (Kernel){run, first_order};
    }
    map->differentiate = (Kernel){run, chain};
    return true;
}
