#include "simulation/dop853.h"

#include "base/numbers.h"
#include "base/simd.h"

/* Twelve stages make the step. The next is at its end, and three more serve only the dense output. */
enum { END_STAGE = 12, ALL_STAGES = 16 };

static const double NODES[ALL_STAGES] = {0,
                                         0.05260015195876773,
                                         0.0789002279381516,
                                         0.1183503419072274,
                                         0.2816496580927726,
                                         0.3333333333333333,
                                         0.25,
                                         0.3076923076923077,
                                         0.6512820512820513,
                                         0.6,
                                         0.8571428571428571,
                                         1.0,
                                         1.0,
                                         0.1,
                                         0.2,
                                         0.7777777777777778};
static const double COUPLING[ALL_STAGES][ALL_STAGES] = {
    {0},
    {0.05260015195876773},
    {0.0197250569845379, 0.0591751709536137},
    {0.02958758547680685, 0, 0.08876275643042054},
    {0.2413651341592667, 0, -0.8845494793282861, 0.924834003261792},
    {0.037037037037037035, 0, 0, 0.17082860872947386, 0.12546768756682242},
    {0.037109375, 0, 0, 0.17025221101954405, 0.06021653898045596, -0.017578125},
    {0.03709200011850479, 0, 0, 0.17038392571223998, 0.10726203044637328, -0.015319437748624402,
     0.008273789163814023},
    {0.6241109587160757, 0, 0, -3.3608926294469414, -0.868219346841726, 27.59209969944671, 20.154067550477894,
     -43.48988418106996},
    {0.47766253643826434, 0, 0, -2.4881146199716677, -0.590290826836843, 21.230051448181193,
     15.279233632882423, -33.28821096898486, -0.020331201708508627},
    {-0.9371424300859873, 0, 0, 5.186372428844064, 1.0914373489967295, -8.149787010746927, -18.52006565999696,
     22.739487099350505, 2.4936055526796523, -3.0467644718982196},
    {2.273310147516538, 0, 0, -10.53449546673725, -2.0008720582248625, -17.9589318631188, 27.94888452941996,
     -2.8589982771350235, -8.87285693353063, 12.360567175794303, 0.6433927460157636},
    {0.054293734116568765, 0, 0, 0, 0, 4.450312892752409, 1.8915178993145003, -5.801203960010585,
     0.3111643669578199, -0.1521609496625161, 0.20136540080403034, 0.04471061572777259},
    {0.056167502283047954, 0, 0, 0, 0, 0, 0.25350021021662483, -0.2462390374708025, -0.12419142326381637,
     0.15329179827876568, 0.00820105229563469, 0.007567897660545699, -0.008298},
    {0.03183464816350214, 0, 0, 0, 0, 0.028300909672366776, 0.053541988307438566, -0.05492374857139099, 0, 0,
     -0.00010834732869724932, 0.0003825710908356584, -0.00034046500868740456, 0.1413124436746325},
    {-0.42889630158379194, 0, 0, 0, 0, -4.697621415361164, 7.683421196062599, 4.06898981839711,
     0.3567271874552811, 0, 0, 0, -0.0013990241651590145, 2.9475147891527724, -9.15095847217987}};
static const double FIFTH_ORDER_ERROR[ALL_STAGES] = {0.01312004499419488,
                                                     0,
                                                     0,
                                                     0,
                                                     0,
                                                     -1.2251564463762044,
                                                     -0.4957589496572502,
                                                     1.6643771824549864,
                                                     -0.35032884874997366,
                                                     0.3341791187130175,
                                                     0.08192320648511571,
                                                     -0.022355307863886294};
static const double THIRD_ORDER_ERROR[ALL_STAGES] = {-0.18980075407240762,
                                                     0,
                                                     0,
                                                     0,
                                                     0,
                                                     4.450312892752409,
                                                     1.8915178993145003,
                                                     -5.801203960010585,
                                                     -0.4226823213237919,
                                                     -0.1521609496625161,
                                                     0.20136540080403034,
                                                     0.02265179219836082};
static const double DENSE_OUTPUT[4][ALL_STAGES] = {
    {-8.428938276109013, 0, 0, 0, 0, 0.5667149535193777, -3.0689499459498917, 2.38466765651207,
     2.117034582445028, -0.871391583777973, 2.2404374302607883, 0.6315787787694688, -0.08899033645133331,
     18.148505520854727, -9.194632392478356, -4.436036387594894},
    {10.427508642579134, 0, 0, 0, 0, 242.28349177525817, 165.20045171727028, -374.5467547226902,
     -22.113666853125306, 7.733432668472264, -30.674084731089398, -9.332130526430229, 15.697238121770845,
     -31.139403219565178, -9.35292435884448, 35.81684148639408},
    {19.985053242002433, 0, 0, 0, 0, -387.0373087493518, -189.17813819516758, 527.8081592054236,
     -11.57390253995963, 6.8812326946963, -1.0006050966910838, 0.7777137798053443, -2.778205752353508,
     -60.19669523126412, 84.32040550667716, 11.99229113618279},
    {-25.69393346270375, 0, 0, 0, 0, -154.18974869023643, -231.5293791760455, 357.6391179106141,
     93.40532418362432, -37.45832313645163, 104.0996495089623, 29.8402934266605, -43.53345659001114,
     96.32455395918828, -39.17726167561544, -149.72683625798564}};
static const double DENSE_NODES[DENSE_DEGREE] = {0, 1, 0, 1, 0, 1, 0};

typedef struct {
    double (*rates)[ALL_STAGES]; /* per component */
    double *last_stage;          /* the state at the last stage before the end's, which has the same time */
    double *dense;
} Dop853;

#define EACH_STAGE(first, end) \
    PRAGMA(GCC unroll 16)      \
    for (int stage = (first); stage < (end); stage++)

static void *create(Arena *arena, const IvpStep *step, const Map *field) {
    (void)field;
    const Dop853 method = {arena_alloc(arena, (size_t)step->count, sizeof *method.rates),
                           NEW(arena, double, step->states), NEW(arena, double, step->count *LANE_BLOCK)};
    return COPY(arena, Dop853, &method, 1);
}

/* Unrolled, so that the tableau's zeros cost nothing. */
ALWAYS_INLINE double combine(const double *weights, const double *rates, int stages) {
    double sum = -0.0;
    EACH_STAGE (0, stages)
        if (weights[stage] != 0)
            sum += weights[stage] * rates[stage];
    return sum;
}

ALWAYS_INLINE void run_stage(const Dop853 *method, const IvpStep *step, int stage) {
    const PointKernel *field = step->field;
    const double h = step->h;
    for (int i = 0; i < step->states; i++)
        field->inputs[i] = step->before[i] + h * combine(COUPLING[stage], method->rates[i], stage);
    field->inputs[step->clock] = step->time + NODES[stage] * h;
    point_run(field);
    for (int i = 0; i < step->count; i++)
        method->rates[i][stage] = field->outputs[i];
}

/* The estimates of orders 5 and 3 combine into one that behaves as order 7. */
static bool estimate_errors(const Dop853 *method, IvpStep *step) {
    double fifth = 0, third = 0, total = 0;
    for (int i = 0; i < step->count; i++) {
        const double *rates = method->rates[i];
        step->errors[i] = fabs(step->h * combine(FIFTH_ORDER_ERROR, rates, END_STAGE));
        fifth = greater(step->weights[i] * step->errors[i], fifth);
        third =
            greater(step->weights[i] * fabs(step->h * combine(THIRD_ORDER_ERROR, rates, END_STAGE)), third);
        total += 0 * rates[END_STAGE];
    }
    const double factor = fifth > 0 ? 1 / sqrt(1 + square(0.1 * third / fifth)) : 1;
    for (int i = 0; i < step->count; i++)
        step->errors[i] *= factor;
    return total == 0;
}

/* Two stages are at the step's end, and differ mostly in the fastest mode (Hairer and Wanner, IV.2). */
static double estimate_fastest_rate(const Dop853 *method, const IvpStep *step) {
    double rates = 0, states = 0;
    for (int i = 0; i < step->states; i++) {
        rates += square(step->weights[i] * (method->rates[i][END_STAGE] - method->rates[i][END_STAGE - 1]));
        states += square(step->weights[i] * (step->after[i] - method->last_stage[i]));
    }
    return states > 0 ? sqrt(rates / states) : 0;
}

static double usual_cost(const void *method, const IvpStep *step) {
    (void)method;
    const double per_component = 120, overhead = 300; /* the tableau's entries; and a round guess */
    return END_STAGE * step->field->cost + per_component * step->count + overhead;
}

static bool attempt(void *context, IvpStep *step) {
    const Dop853 *method = context;
    if (step->history == STEP_CONTINUES)
        for (int i = 0; i < step->count; i++)
            method->rates[i][0] = method->rates[i][END_STAGE];
    else
        run_stage(method, step, 0);
    EACH_STAGE (1, END_STAGE)
        run_stage(method, step, stage);
    for (int i = 0; i < step->states; i++)
        method->last_stage[i] = step->field->inputs[i];
    run_stage(method, step, END_STAGE);
    for (int i = 0; i < step->count; i++)
        step->after[i] =
            step->before[i] + step->h * combine(COUPLING[END_STAGE], method->rates[i], END_STAGE);
    tolerance_weigh(&step->tolerance, step->before, step->after, step->weights);
    step->fastest_rate = estimate_fastest_rate(method, step);
    step->least_growth = 0;
    step->cost = usual_cost(method, step);
    return estimate_errors(method, step);
}

static const double *dense_output(void *context, const IvpStep *step) {
    const Dop853 *method = context;
    EACH_STAGE (END_STAGE + 1, ALL_STAGES)
        run_stage(method, step, stage);
    for (int i = 0; i < step->count; i++) {
        const double *rates = method->rates[i], h = step->h, change = step->after[i] - step->before[i];
        double *c = method->dense + (size_t)i * LANE_BLOCK;
        c[0] = step->before[i];
        c[1] = change;
        c[2] = change - h * rates[0];
        c[3] = h * (rates[0] + rates[END_STAGE]) - 2 * change;
        UNROLLED
        for (int row = 0; row < 4; row++)
            c[4 + row] = (row < 2 ? h : -h) * combine(DENSE_OUTPUT[row], rates, ALL_STAGES);
        /* The further stages may stray where the field is undefined. What is left is Hermite's cubic. */
        if (!isfinite(c[4]))
            row_fill(c + 4, 4, 0);
    }
    return method->dense;
}

const IvpMethod DOP853 = {create, attempt, dense_output, usual_cost, DENSE_NODES, .widest_gap = 0.27};
