/* A step seeks the polynomial that starts at the state, and obeys the equations at seven nodes. Each
 * component has a block of lanes: the first is the step's start, and the rest are the nodes. With Z the
 * polynomial's change since the start, D the matrix that differentiates it, and F the rates,
 *
 *     D Z / h = F(before + Z).
 *
 * Newton's method uses one Jacobian J for all nodes. In the basis of D's eigenvectors its linear system falls
 * apart into (eigenvalue / h - J) for one real eigenvalue and three complex pairs, which are factored side by
 * side.
 *
 * The error is estimated from how far the polynomial breaks the equations between the nodes. The usual
 * estimate looks only at the start, where it misses the error that dense output makes in a stiff component.
 */
#include "simulation/radau13.h"

#include <string.h>

#include "base/numbers.h"
#include "base/vector_ops.h"
#include "sparse/complex_lu.h"

enum { VECTORS = LANE_BLOCK / SIMD_WIDTH, LAST_NODE = LANE_BLOCK - 1, MIDDLE_NODE = 4 };

/* A linear map between blocks, with a row for each lane that it reads. */
typedef double StageMatrix[LANE_BLOCK][LANE_BLOCK];

/* The start, and the zeros of P7(2x - 1) - P6(2x - 1) for Legendre's polynomials. Then D's eigenvalues and
 * the changes of basis, with real parts in the first half of a block and imaginary parts in the second. */
static const double NODES[LANE_BLOCK] = {0,
                                         0.029316427159784896,
                                         0.1480785996684843,
                                         0.3369846902811543,
                                         0.5586715187715501,
                                         0.7692338620300545,
                                         0.9269456713197411,
                                         1.0};
static const double EIGENVALUES[LANE_BLOCK] = {
    8.93683278840537,   8.51183482510276,  7.141055219187759, 4.378693561506793, 0,
    3.2810136243252015, 6.623045922639244, 10.16969328379499};
static const StageMatrix TO_EIGENBASIS = {
    {0},
    {258.1319263199613, -171.13042324316882, 44.058124062511816, 1.9572099446003717, 0, -53.23848084530474,
     34.428717287413434, 5.494030828445931},
    {189.07376308137975, -139.01596712547266, 51.568618930668066, 7.169127190995086, 0, 13.659964845758829,
     -5.94029457960901, 0.42336193970832836},
    {49.08731481792436, -27.899833366212775, 2.3741409267260085, -0.9682600949790223, 0, 22.466980111159344,
     -17.915318766704186, -4.516989485988105},
    {4.1106474696604, -1.1660923200270934, -2.1916316634703303, -1.3864569134069558, 0, 8.230262077540416,
     -0.6017837367236586, 2.0858453797370284},
    {4.05344788931549, 0.9572534635462066, -2.023659364872875, 1.1819448743376335, 0, -2.0079225332626502,
     -0.06632317608390625, -0.697189788497729},
    {-3.112755366607537, -0.6219630065082327, 1.590921298058799, -0.7382192518930583, 0, 2.781732136098742,
     1.1154251279704201, 0.2309369173592815},
    {1.6467749135586158, 0.5158962865387378, -0.5538024232288042, 0.2698861973351915, 0, -1.2849572560804818,
     -0.5732454785464246, -0.059864170673501055}};
static const StageMatrix FROM_EIGENBASIS = {
    {0, 0.002153754627310716, -0.0016000250778807036, 0.0040591073019476875, 0.015750488079376044,
     0.1129776610242174, 0.45838104318392736, 0.881391578353821},
    {0, -0.002165517378997007, -0.0001165523684428553, -0.004112303292620364, 0.005446059401646898,
     0.17783247515201542, 0.9121756608197025, 1.7482937420373628},
    {0, -0.006873481353273377, 0.014264352309049079, -0.014509894111388337, -0.06334409619286474,
     0.009096637631054911, 0.8925410662984921, 1.6949957317535502},
    {0, -0.03314005331520359, 0.058591948227521645, -0.08819375623006111, 0.058719553397525236,
     0.3828736304535115, -0.8168170472952883, -1.5365700433662925},
    {0},
    {0, -0.004826370265393317, 0.0055691457022552775, 0.000728877249721123, 0.04391120319139356,
     0.16616661430030277, 0.22390737933688948},
    {0, 0.007504140620268842, -0.006834137312175273, -0.01173481591723685, 0.013965082204857619,
     0.3274920171189698, 0.46702962345870663},
    {0, -0.013496567347648989, 0.033075531575415686, -0.0904279602179213, 0.2546662192850591,
     -0.4203491806544802, -0.747269102151482}};

/* Newton's method stops once its remaining error is this fraction of the tolerance. Hairer and Wanner (IV.8)
 * find 0.01 to 0.1 best. */
static const double NEWTON_ACCURACY = 0.03;
enum { MOST_ITERATIONS = 10 };
/* A Jacobian is kept while each iteration leaves at most a fraction of the error. With cheap factors that is
 * as in their RADAU5. The dearer they are, the more iterations are worth taking, up to most of those allowed.
 */
static const double FAST_CONTRACTION = 1e-3, SLOW_CONTRACTION = 0.1;
/* Factors are kept for a step whose length differs from theirs by little more than rounding. */
static const double SIMILAR_LENGTH = 1e-6;
/* Round choices, for confirm_stiffness(). The first is in tolerances. */
static const double LARGE_DEFECT = 100, MOST_OVERSTATEMENT = 10;
/* Round guesses at costs, in multiplications. */
static const double COMPONENT_COST = 25, COMPLEX_PRODUCT_COST = 4, PASS_COST = 150;

typedef struct {
    StageMatrix slopes;                     /* D */
    StageMatrix differences;                /* to the coefficients of Newton's form */
    StageMatrix check_values, check_slopes; /* to the polynomial and its slope where the error is estimated */
    double checks[LANE_BLOCK], check_weights[LANE_BLOCK];
} RadauTables;

typedef struct {
    RadauTables tables;
    const Map *field;
    const PointKernel *jacobian; /* its outputs are the rates, and then the entries */
    const ComplexLuKernels *lu;
    Elimination pattern;
    int *places;  /* per entry of the Jacobian, where the factors have it */
    int *mirrors; /* and the entry across the diagonal, or -1 */
    ComplexLanes *factors, *scratch;
    Rows inputs, rates;
    /* A block per component. `sides` are of the linear systems, in the order of the pivots. */
    double *changes, *dense, *sides;
    double *diagonal;    /* of h J, as it was factored */
    double *end_defects; /* magnitudes */
    double factored_h;   /* 0 before the first factors */
    double solved_h;     /* of the step whose polynomial is in `dense`; 0 if there is none */
    double contraction, fastest_rate;
    double most_contraction, least_growth; /* with which the factors are kept */
    bool outdated;                         /* the Jacobian is */
    bool shifted; /* it was last found by confirm_stiffness(), so is not to be factored */
} Radau13;

static inline double *block_of(double *blocks, int index) {
    return blocks + (size_t)index * LANE_BLOCK;
}

ALWAYS_INLINE void transform(const StageMatrix matrix, const double *block, double *result) {
    Vector even[VECTORS] = {0}, odd[VECTORS] = {0};
    UNROLLED
    for (int k = 0; k < LANE_BLOCK; k += 2) {
        UNROLLED
        for (int v = 0; v < VECTORS; v++) {
            even[v] += block[k] * ((const Vector *)matrix[k])[v];
            odd[v] += block[k + 1] * ((const Vector *)matrix[k + 1])[v];
        }
    }
    UNROLLED
    for (int v = 0; v < VECTORS; v++)
        ((Vector *)result)[v] = even[v] + odd[v];
}

/* Raises each lane of `worst` to the weighted magnitude of a block's. A NaN stays. */
ALWAYS_INLINE void keep_worst(double *worst, double weight, const double *block) {
    EACH_LANE (LANE_BLOCK)
        worst[k] = greater(weight * fabs(block[k]), worst[k]) + 0 * block[k];
}

ALWAYS_INLINE double largest_lane(const double *block) {
    double largest = 0;
    VECTORIZE(reduction(max : largest))
    for (int k = 0; k < LANE_BLOCK; k++)
        largest = greater(block[k], largest);
    return largest;
}

static bool is_finite(const double *block) {
    double total = 0;
    for (int k = 0; k < LANE_BLOCK; k++)
        total += block[k];
    return isfinite(total);
}

/* Lagrange's polynomial for one node, and its slope. */
static double lagrange(int node, double x, double *slope) {
    double value = 1, scale = 1;
    *slope = 0;
    for (int k = 0; k < LANE_BLOCK; k++)
        if (k != node) {
            *slope = *slope * (x - NODES[k]) + value;
            value *= x - NODES[k];
            scale *= NODES[node] - NODES[k];
        }
    *slope /= scale;
    return value / scale;
}

/* The checks are at both ends and between the nodes. A jump in the rates that only the check at the start
 * sees has acted until the first node at most, which is a smaller error than the estimate would make of it.
 */
static void fill_tables(RadauTables *tables) {
    for (int k = 0; k < LANE_BLOCK; k++) {
        tables->checks[k] = k == 0 || k == LAST_NODE ? NODES[k] : (NODES[k] + NODES[k + 1]) / 2;
        tables->check_weights[k] = k == 0 ? NODES[1] * EIGENVALUES[0] : 1;
    }
    for (int node = 0; node < LANE_BLOCK; node++) {
        double product = 1;
        for (int k = 0; k < LANE_BLOCK; k++) {
            lagrange(node, NODES[k], &tables->slopes[node][k]);
            tables->check_values[node][k] = lagrange(node, tables->checks[k], &tables->check_slopes[node][k]);
            product *= k == node ? 1 : NODES[node] - NODES[k];
            tables->differences[node][k] = k < node ? 0 : 1 / product;
        }
    }
}

static void lay_out_matrix(Arena *arena, Radau13 *method, int count) {
    const Pattern jacobian = method->field->jacobian;
    EliminationGraph *graph = elimination_begin(arena, count);
    for (int i = 0; i < jacobian.count; i++)
        elimination_mark(graph, jacobian.items[i].row, jacobian.items[i].column);
    const Elimination *pattern = &method->pattern;
    method->pattern = elimination_finish(graph);
    method->places = RESERVE(arena, int, jacobian.count);
    method->mirrors = RESERVE(arena, int, jacobian.count);
    int *kept = NEW(arena, int, pattern->count); /* 1 + the Jacobian's entry at each place */
    for (int i = 0; i < jacobian.count; i++) {
        method->places[i] = elimination_entry(pattern, jacobian.items[i].row, jacobian.items[i].column);
        kept[method->places[i]] = 1 + i;
    }
    for (int i = 0; i < jacobian.count; i++)
        method->mirrors[i] =
            kept[elimination_entry(pattern, jacobian.items[i].column, jacobian.items[i].row)] - 1;
    method->factors = RESERVE(arena, ComplexLanes, pattern->count);
    method->scratch = RESERVE(arena, ComplexLanes, count);
}

static double factoring_cost(const Radau13 *method) {
    return COMPLEX_PRODUCT_COST * (method->pattern.work + 2 * method->pattern.count);
}

/* Of the rates at a block of points, and a solve. */
static double pass_cost(const Radau13 *method, const IvpStep *step) {
    return step->field->block_cost + COMPONENT_COST * step->count +
           COMPLEX_PRODUCT_COST * method->pattern.count + PASS_COST;
}

/* With three iterations, and the estimate of the error. */
static double usual_cost(const void *context, const IvpStep *step) {
    const Radau13 *method = context;
    return method->jacobian->cost + factoring_cost(method) + 4 * pass_cost(method, step);
}

static void *create(Arena *arena, const IvpStep *step, const Map *field) {
    const size_t blocks = (size_t)step->count * LANE_BLOCK;
    Radau13 *method = NEW(arena, Radau13, 1);
    *method = (Radau13){.field = field,
                        .jacobian = point_create(arena, field->differentiate, field->shape.inputs,
                                                 map_derivative_outputs(field)),
                        .lu = SIMD_SELECT(complex_lu_kernels),
                        .inputs = rows_create(arena, field->shape.inputs, LANE_BLOCK),
                        .rates = rows_create(arena, step->count, LANE_BLOCK),
                        .changes = NEW(arena, double, blocks),
                        .dense = NEW(arena, double, blocks),
                        .sides = NEW(arena, double, blocks),
                        .diagonal = NEW(arena, double, step->count),
                        .end_defects = NEW(arena, double, step->count),
                        .outdated = true};
    fill_tables(&method->tables);
    lay_out_matrix(arena, method, step->count);
    /* Steps that are kept short by a factor g cost (g - 1) / 2 more on average, and each has some five
     * passes. */
    const double passes = (method->jacobian->cost + factoring_cost(method)) / pass_cost(method, step);
    method->most_contraction = clamp(FAST_CONTRACTION * square(passes), FAST_CONTRACTION, SLOW_CONTRACTION);
    method->least_growth = lesser(1 + passes / 10, 2);
    return method;
}

/* Guesses the changes from the last polynomial, which began here if that step is being repeated. */
static void extrapolate(const Radau13 *method, const IvpStep *step) {
    if (method->solved_h == 0) {
        row_fill(method->changes, step->count * LANE_BLOCK, 0);
        return;
    }
    const double start = step->history == STEP_CONTINUES, ratio = step->h / method->solved_h;
    _Alignas(64) StageMatrix basis = {0};
    double products[LANE_BLOCK], at_start = 1;
    EACH_LANE (LANE_BLOCK)
        products[k] = 1;
    for (int degree = 1; degree < LANE_BLOCK; degree++) {
        at_start *= start - NODES[degree - 1];
        EACH_LANE (LANE_BLOCK) {
            products[k] *= start + ratio * NODES[k] - NODES[degree - 1];
            basis[degree][k] = NODES[k] > 0 ? products[k] - at_start : 0;
        }
    }
    for (int i = 0; i < step->count; i++)
        transform(basis, block_of(method->dense, i), block_of(method->changes, i));
}

/* The products of entries across the diagonal do not depend on the states' units. Their sum is the trace of J
 * squared, and that of the eigenvalues' squares; the largest row of it stands in for the largest of those. */
static double estimate_fastest_rate(const Radau13 *method, const double *entries) {
    const Pattern jacobian = method->field->jacobian;
    double largest = 0, sum = 0;
    for (int i = 0; i < jacobian.count; i++) {
        sum = i > 0 && jacobian.items[i].row == jacobian.items[i - 1].row ? sum : 0;
        sum += method->mirrors[i] < 0 ? 0 : fabs(entries[i] * entries[method->mirrors[i]]);
        largest = greater(sum, largest);
    }
    return sqrt(largest);
}

/* At a node, with each state moved away from zero by so many times its tolerance. */
static void update_jacobian(Radau13 *method, IvpStep *step, int node, double shift) {
    const PointKernel *jacobian = method->jacobian;
    for (int i = 0; i < step->states; i++) {
        const double state = step->before[i] + block_of(method->changes, i)[node];
        jacobian->inputs[i] = shift == 0 ? state : state + copysign(shift / step->weights[i], state);
    }
    for (int i = step->states; i < method->field->shape.inputs; i++)
        jacobian->inputs[i] = step->field->inputs[i];
    jacobian->inputs[step->clock] = step->time + NODES[node] * step->h;
    point_run(jacobian);
    method->fastest_rate = estimate_fastest_rate(method, jacobian->outputs + step->count);
    step->cost += jacobian->cost;
}

/* Of eigenvalue - h J, whose size does not depend on the unit of time. An entry that is not finite, as at the
 * zero of a root, is left out: that can only slow Newton's method. */
static void factor(Radau13 *method, IvpStep *step) {
    const Elimination *pattern = &method->pattern;
    const double *entries = method->jacobian->outputs + step->count;
    memset(method->factors, 0, (size_t)pattern->count * sizeof *method->factors);
    for (int k = 0; k < pattern->size; k++)
        memcpy(&method->factors[pattern->diagonals[k]], EIGENVALUES, sizeof EIGENVALUES);
    for (int i = 0; i < method->field->jacobian.count; i++) {
        const double entry = isfinite(entries[i]) ? step->h * entries[i] : 0;
        const Entry at = method->field->jacobian.items[i];
        if (at.row == at.column)
            method->diagonal[at.row] = entry;
        double *real = method->factors[method->places[i]].real;
        VECTORIZE()
        for (int k = 0; k < COMPLEX_LANES; k++)
            real[k] -= entry;
    }
    method->lu->factor(pattern, method->factors, method->scratch);
    method->factored_h = step->h;
    step->cost += factoring_cost(method);
}

/* The states must be in the inputs already. */
static void evaluate(const Radau13 *method, IvpStep *step, const double *fractions) {
    double *clock = method->inputs[step->clock];
    EACH_LANE (LANE_BLOCK)
        clock[k] = step->time + step->h * fractions[k];
    kernel_run(method->field->evaluate, method->inputs, method->rates, LANE_BLOCK);
    step->cost += pass_cost(method, step);
}

/* h F - D Z for one component, with D given. */
ALWAYS_INLINE void find_defect(const Radau13 *method, const StageMatrix slopes, double h, int i,
                               double *defect) {
    const double *rates = method->rates[i];
    transform(slopes, block_of(method->changes, i), defect);
    EACH_LANE (LANE_BLOCK)
        defect[k] = h * rates[k] - defect[k];
}

static void find_end(const Radau13 *method, IvpStep *step) {
    for (int i = 0; i < step->count; i++)
        step->after[i] = step->before[i] + block_of(method->changes, i)[LAST_NODE];
    tolerance_weigh(&step->tolerance, step->before, step->after, step->weights);
}

/* One iteration of Newton's method. Returns the size of its correction against the tolerance, or NAN. */
static double iterate(const Radau13 *method, IvpStep *step, bool first) {
    const int *pivots = method->pattern.pivots;
    for (int i = 0; i < step->states; i++) {
        const double *changes = block_of(method->changes, i), before = step->before[i];
        double *state = method->inputs[i];
        EACH_LANE (LANE_BLOCK)
            state[k] = before + changes[k];
    }
    evaluate(method, step, NODES);
    for (int i = 0; i < step->count; i++)
        find_defect(method, method->tables.slopes, step->h, i, block_of(method->sides, pivots[i]));
    for (int i = 0; i < step->count; i++)
        transform(TO_EIGENBASIS, block_of(method->sides, i), block_of(method->sides, i));
    method->lu->solve(&method->pattern, method->factors, (ComplexLanes *)method->sides);
    for (int i = 0; i < step->count; i++) {
        double *correction = block_of(method->sides, pivots[i]), *changes = block_of(method->changes, i);
        transform(FROM_EIGENBASIS, correction, correction);
        EACH_LANE (LANE_BLOCK)
            changes[k] += correction[k];
    }
    if (first)
        find_end(method, step);
    double worst[LANE_BLOCK] = {0};
    for (int i = 0; i < step->count; i++)
        keep_worst(worst, step->weights[i], block_of(method->sides, pivots[i]));
    return is_finite(worst) ? largest_lane(worst) : NAN;
}

static bool solve_stages(Radau13 *method, IvpStep *step) {
    double last = iterate(method, step, true);
    method->contraction = 0;
    for (int left = MOST_ITERATIONS - 1; last > NEWTON_ACCURACY; left--) {
        const double size = iterate(method, step, false), contraction = size / last;
        method->contraction = greater(contraction, method->contraction);
        if (contraction < 1 && size * contraction <= NEWTON_ACCURACY * (1 - contraction))
            return true;
        /* Within the tolerance, it may be rounding that stalls it. The estimate of the error will tell. */
        if (!(contraction < 1) || left == 1)
            return size <= 1;
        last = size;
    }
    return !isnan(last);
}

/* A defect d causes an error of about h d in a slow component, and d / rate in a fast one. Solving with the
 * real factors gives both. */
static bool estimate_errors(const Radau13 *method, IvpStep *step) {
    const RadauTables *tables = &method->tables;
    const int *pivots = method->pattern.pivots;
    for (int i = 0; i < step->states; i++) {
        double *state = method->inputs[i];
        const double before = step->before[i];
        transform(tables->check_values, block_of(method->changes, i), state);
        EACH_LANE (LANE_BLOCK)
            state[k] += before;
    }
    evaluate(method, step, tables->checks);
    for (int i = 0; i < step->count; i++) {
        double *defect = block_of(method->sides, pivots[i]);
        find_defect(method, tables->check_slopes, step->h, i, defect);
        method->end_defects[i] = fabs(defect[LAST_NODE]);
    }
    method->lu->solve_first(&method->pattern, method->factors, method->sides);
    double all[LANE_BLOCK] = {0};
    for (int i = 0; i < step->count; i++) {
        double *errors = block_of(method->sides, pivots[i]);
        EACH_LANE (LANE_BLOCK) {
            errors[k] = tables->check_weights[k] * fabs(errors[k]);
            all[k] += 0 * errors[k];
        }
        step->errors[i] = largest_lane(errors);
    }
    return is_finite(all);
}

static bool relies_on_stiffness(const Radau13 *method, const IvpStep *step, int state) {
    return method->end_defects[state] * step->weights[state] > LARGE_DEFECT;
}

/* A Jacobian that overstates a state's stiffness makes both its corrections and its error look small. It may
 * be out of date, or true only within the tolerance, as at the zero of a root. So where a large defect has
 * been put down to stiffness, that is confirmed just beside the step's end. If it fails, the new Jacobian is
 * kept. */
static bool confirm_stiffness(Radau13 *method, IvpStep *step) {
    bool any = false;
    for (int i = 0; i < step->states; i++)
        any |= relies_on_stiffness(method, step, i);
    if (!any)
        return true;
    update_jacobian(method, step, LAST_NODE, 1);
    const Pattern pattern = method->field->jacobian;
    const double *entries = method->jacobian->outputs + step->count;
    method->shifted = true;
    for (int i = 0; i < pattern.count; i++) {
        const int row = pattern.items[i].row;
        if (row == pattern.items[i].column && relies_on_stiffness(method, step, row) &&
            fabs(method->diagonal[row]) > MOST_OVERSTATEMENT * (1 + fabs(step->h * entries[i]))) {
            method->outdated = method->shifted = false;
            method->factored_h = 0;
            return false;
        }
    }
    return true;
}

static bool attempt(void *context, IvpStep *step) {
    Radau13 *method = context;
    step->cost = 0;
    method->outdated |= step->history == STEP_TAKES_OVER;
    const bool afresh = step->history == STEP_TAKES_OVER || step->history == STEP_STARTS;
    if (afresh)
        method->solved_h = 0;
    for (int i = step->states; (afresh || step->data_follow_h) && i < method->field->shape.inputs; i++)
        row_fill(method->inputs[i], LANE_BLOCK, step->field->inputs[i]);
    method->shifted |= step->data_follow_h;
    extrapolate(method, step);
    if (method->outdated || !(fabs(step->h - method->factored_h) <= SIMILAR_LENGTH * step->h)) {
        if (method->outdated || method->shifted) /* in the middle, it is nearest to those at all the nodes */
            update_jacobian(method, step, MIDDLE_NODE, 0);
        method->shifted = false;
        factor(method, step);
    }
    step->fastest_rate = method->fastest_rate;
    const bool solved = solve_stages(method, step) && estimate_errors(method, step);
    method->outdated = !solved || method->contraction > method->most_contraction;
    step->least_growth = method->outdated ? 0 : method->least_growth;
    method->solved_h = 0;
    if (!solved)
        return false;
    find_end(method, step);
    if (!confirm_stiffness(method, step))
        return false;
    method->solved_h = step->h;
    for (int i = 0; i < step->count; i++)
        transform(method->tables.differences, block_of(method->changes, i), block_of(method->dense, i));
    return true;
}

static const double *dense_output(void *context, const IvpStep *step) {
    const Radau13 *method = context;
    for (int i = 0; i < step->count; i++)
        *block_of(method->dense, i) = step->before[i];
    return method->dense;
}

const IvpMethod SIMD_NAME(RADAU13) = {create, attempt, dense_output, usual_cost, NODES, .widest_gap = 0.12};
