#include "blackbox/window_fit.h"

#include "base/parallel.h"
#include "base/rows.h"
#include "blackbox/runner.h"
#include "data/moments.h"
#include "fit/noise_limits.h"
#include "optimize/levenberg.h"
#include <stdlib.h>

static const double MOST_INFLATION = 12; /* of the prior, or smooth errors would freeze a poor model */
/* A part for a thread should outweigh waking it. Summing parts costs time too, so they grow as a root. */
static const double PART_WORK = 2e6;
enum { MOST_PARTS = 8 };

/* Windows that run side by side, each thread with a runner of its own. */
typedef struct {
    const StepLog *log;
    Windows windows;
    CandidateNetwork *candidate;
    Runner *runners;
    int parts, slots;
    const double *starts; /* NULL for those in the path */
    atomic_bool blown;
} WindowRun;

typedef struct {
    WindowRun run;
    int shared;
    double *gains; /* per output */
    double *prior_weight, *prior_mean;
    double run_work, linearize_work;
} WindowProblem;

/* Of one run through the windows. The constant is a stage's overhead. */
static double run_work(const StepLog *log, Windows windows, const CandidateNetwork *candidate) {
    double steps = 0;
    for (const Span *span = windows.items; span < windows.items + windows.count; span++)
        steps += log->first_steps[span->end] - log->first_steps[span->first];
    return steps * candidate->substeps * RUNNER_STAGES * (candidate->shape.weights + 100);
}

static void prepare_run(Arena *arena, const StepLog *log, Windows windows, bool in_weights,
                        const Monitor *monitor, CandidateNetwork *candidate, WindowRun *run) {
    const int parts = clamp_to_int(sqrt(run_work(log, windows, candidate) / PART_WORK), 1,
                                   max_int(1, min_int(windows.count, MOST_PARTS)));
    const int slots = min_int(parts, parallel_threads());
    *run = (WindowRun){log, windows, candidate, RESERVE(arena, Runner, slots), parts, slots, NULL, false};
    for (int i = 0; i < slots; i++) {
        run->runners[i] =
            runner_create(arena, &candidate->shape, log, candidate->substeps, in_weights, monitor);
        runner_set_weights(&run->runners[i], candidate->weights);
    }
}

static void run_part(void *context, int part, int slot) {
    WindowRun *run = context;
    const CandidateNetwork *candidate = run->candidate;
    const size_t n = (size_t)candidate->shape.states;
    for (int i = part; i < run->windows.count && !run->blown; i += run->parts) {
        const Span window = run->windows.items[i];
        const double *start = run->starts ? run->starts + i * n : candidate->path + window.first * n;
        if (!SIMD_SELECT(runner_kernels)
                 ->run(&run->runners[slot], window, start, candidate->path, candidate->outputs))
            run->blown = true;
    }
}

static bool run_windows(WindowRun *run) {
    run->blown = false;
    parallel_for(run->parts, run->slots, run_part, run);
    return !run->blown;
}

bool window_run(Arena *arena, const StepLog *log, Windows windows, const Monitor *monitor,
                CandidateNetwork *candidate) {
    const ArenaMark mark = arena_mark(arena);
    WindowRun run;
    prepare_run(arena, log, windows, false, monitor, candidate, &run);
    const bool finite = run_windows(&run);
    candidate->work += run_work(log, windows, candidate);
    arena_rewind(arena, mark);
    return finite;
}

double window_loss(const StepLog *log, const double *outputs, Windows windows, double *errors) {
    double logs = 0, total = 0;
    for (int i = 0; i < log->outputs; i++) {
        double squares = 0, count = 0;
        for (const Span *span = windows.items; span < windows.items + windows.count; span++)
            for (size_t at = (size_t)span->first * log->outputs + i; at < (size_t)span->end * log->outputs;
                 at += log->outputs)
                if (!isnan(log->measured[at])) {
                    squares += square(step_log_error(log, outputs, at));
                    count++;
                }
        const double error = greater(NETWORK_MIN_NOISE, sqrt(squares / greater(1, count)));
        logs += count * log1p(error - 1);
        total += count;
        if (errors)
            errors[i] = error;
    }
    return exp(logs / greater(1, total));
}

static bool evaluate(void *context, const double *x, double *residuals) {
    WindowProblem *problem = context;
    WindowRun *run = &problem->run;
    const StepLog *log = run->log;
    for (int i = 0; problem->shared > 0 && i < run->slots; i++)
        runner_set_weights(&run->runners[i], x);
    run->starts = x + problem->shared;
    run->candidate->work += problem->run_work;
    if (!run_windows(run))
        return false;
    const double *outputs = run->candidate->outputs;
    for (const Span *span = run->windows.items; span < run->windows.items + run->windows.count; span++)
        for (size_t at = (size_t)span->first * log->outputs; at < (size_t)span->end * log->outputs;)
            for (int i = 0; i < log->outputs; i++, at++)
                if (!isnan(log->measured[at]))
                    *residuals++ = problem->gains[i] * step_log_error(log, outputs, at);
    return true;
}

static bool linearize_part(void *context, NormalPart *part, int first, int end, int slot) {
    const WindowProblem *problem = context;
    const WindowRun *run = &problem->run;
    const size_t n = (size_t)run->candidate->shape.states;
    for (int i = first; i < end; i++)
        if (!SIMD_SELECT(runner_kernels)
                 ->linearize(&run->runners[slot], run->windows.items[i], run->starts + i * n, problem->gains,
                             part))
            return false;
    return true;
}

static bool linearize(void *context, NormalEquations *normal) {
    WindowProblem *problem = context;
    problem->run.candidate->work += problem->linearize_work;
    return normal_fill_parts(normal, problem->run.slots, linearize_part, problem);
}

/* That of an AR(1) process with the errors' lag-one correlation c: (1 + c) / (1 - c). */
static double correlation_time(const WindowProblem *problem) {
    const StepLog *log = problem->run.log;
    double products = 0, squares = 0;
    for (int i = 0; i < log->outputs; i++)
        for (int window = 0; window < problem->run.windows.count; window++) {
            double previous = 0;
            for (int row = problem->run.windows.items[window].first;
                 row < problem->run.windows.items[window].end; row++) {
                const size_t at = (size_t)row * log->outputs + i;
                const double error =
                    problem->gains[i] * step_log_error(log, problem->run.candidate->outputs, at);
                if (isnan(error))
                    continue;
                products += error * previous;
                squares += error * error;
                previous = error;
            }
        }
    return products > 0 ? (squares + products) / (squares - products) : 1;
}

/* Known noise levels keep their ratios, but grow together to cover the model's own errors. */
static void weigh_outputs(const StepLog *log, const CandidateNetwork *candidate, double *gains) {
    double most = 0, squares = 0, known = 0;
    for (int i = 0; i < log->outputs; i++) {
        most = greater(candidate->noise[i], most);
        squares += log->noise[i] > 0 ? square(candidate->noise[i] / log->noise[i]) : 0;
        known += log->noise[i] > 0;
    }
    for (int i = 0; i < log->outputs; i++)
        gains[i] =
            candidate->loss / (log->noise[i] > 0 ? log->noise[i] * sqrt(squares / known)
                                                 : greater(candidate->noise[i], most / NETWORK_NOISE_RANGE));
}

/* Estimates the noise from the latest run, and weighs the outputs and the prior by it. Correlated errors
 * carry less information than their number suggests, so the prior on the weights is inflated. */
static void reweigh(const WindowProblem *problem, double strength) {
    CandidateNetwork *candidate = problem->run.candidate;
    const StepLog *log = problem->run.log;
    const int shared = problem->shared;
    candidate->loss = window_loss(log, candidate->outputs, problem->run.windows, candidate->noise);
    weigh_outputs(log, candidate, problem->gains);
    const double variance = square(candidate->loss);
    const double inflation = shared > 0 ? lesser(correlation_time(problem), MOST_INFLATION) : 1;
    for (int i = 0; i < shared; i++)
        problem->prior_weight[i] = variance * inflation * strength * candidate->precision[i];
    row_fill(problem->prior_weight + shared, problem->run.windows.count * candidate->shape.states, variance);
}

static BlockStructure count_residuals(Arena *arena, const StepLog *log, Windows windows, int shared,
                                      int states) {
    int *ends = RESERVE(arena, int, windows.count), count = 0;
    for (int i = 0; i < windows.count; i++) {
        for (const double *value = step_log_measured(log, windows.items[i].first);
             value < step_log_measured(log, windows.items[i].end); value++)
            count += !isnan(*value);
        ends[i] = count;
    }
    return (BlockStructure){.shared = shared,
                            .blocks = windows.count,
                            .block_size = states,
                            .residuals = count,
                            .block_ends = ends};
}

bool window_fit(Arena *arena, const StepLog *log, WindowStage stage, const Monitor *monitor,
                CandidateNetwork *candidate) {
    const ArenaMark mark = arena_mark(arena);
    const size_t n = (size_t)candidate->shape.states;
    const size_t shared = stage.strength > 0 ? (size_t)candidate->shape.weights : 0;
    BlockStructure structure = count_residuals(arena, log, stage.windows, (int)shared, (int)n);
    const int size = structure_unknowns(structure);
    WindowProblem problem = {.shared = (int)shared,
                             .gains = NEW(arena, double, log->outputs),
                             .prior_weight = NEW(arena, double, size),
                             .prior_mean = NEW(arena, double, size),
                             .run_work = run_work(log, stage.windows, candidate)};
    prepare_run(arena, log, stage.windows, shared > 0, monitor, candidate, &problem.run);
    structure.parts = problem.run.parts;
    problem.linearize_work = problem.run_work * (1 + (double)n) +
                             square((double)shared) * (structure.residuals + (double)size) / 8;
    Levenberg *solver = levenberg_create(arena,
                                         (LeastSquares){.structure = structure,
                                                        .evaluate = evaluate,
                                                        .linearize = linearize,
                                                        .context = &problem,
                                                        .prior_weight = problem.prior_weight,
                                                        .prior_mean = problem.prior_mean,
                                                        .uniform_scale = true},
                                         monitor);
    double *x = RESERVE(arena, double, size), *residuals = RESERVE(arena, double, structure.residuals);
    row_copy(x, candidate->weights, shared);
    row_copy(problem.prior_mean, candidate->centre, shared);
    for (int i = 0; i < stage.windows.count; i++)
        row_copy(x + shared + i * n, candidate->path + stage.windows.items[i].first * n, n);

    const bool finite = evaluate(&problem, x, residuals);
    StepOutcome outcome = finite ? STEP_TAKEN : STEP_STOPPED;
    for (int done = 0; outcome != STEP_STOPPED; done++) {
        reweigh(&problem, stage.strength);
        if (outcome != STEP_TAKEN || done == stage.iterations)
            break;
        problem.run.starts = x + shared;
        outcome = levenberg_step(solver, x, stage.tolerance * structure.residuals * square(candidate->loss));
        candidate->iterations += shared > 0;
    }
    candidate->converged = outcome == STEP_CONVERGED;
    /* A step that was stopped leaves its trial in the path. */
    for (int i = 0; i < stage.windows.count; i++)
        row_copy(candidate->path + stage.windows.items[i].first * n, x + shared + i * n, n);
    row_copy(candidate->weights, x, shared);
    arena_rewind(arena, mark);
    return finite;
}

CandidateNetwork candidate_with_room(Arena *arena, const CandidateNetwork *source, int rows,
                                     const StepLog *log) {
    const size_t n = (size_t)source->shape.states, outputs = (size_t)log->outputs;
    CandidateNetwork copy = *source;
    copy.weights = COPY(arena, double, source->weights, source->shape.weights);
    copy.noise = COPY(arena, double, source->noise, outputs);
    copy.path = NEW(arena, double, (n * log->rows));
    copy.outputs = NEW(arena, double, (outputs * log->rows));
    row_copy(copy.path, source->path, n * rows);
    return copy;
}

CandidateNetwork candidate_keep(Arena *arena, const CandidateNetwork *source, int row, const StepLog *log) {
    CandidateNetwork kept = *source;
    kept.shape.sensed = COPY(arena, int, source->shape.sensed, log->outputs);
    kept.shape.rates = COPY(arena, double, source->shape.rates, source->shape.states);
    kept.weights = COPY(arena, double, source->weights, source->shape.weights);
    kept.centre = COPY(arena, double, source->centre, source->shape.weights);
    kept.precision = COPY(arena, double, source->precision, source->shape.weights);
    kept.noise = COPY(arena, double, source->noise, log->outputs);
    kept.path = COPY(arena, double, source->path + (size_t)row * source->shape.states, source->shape.states);
    kept.outputs = NULL;
    return kept;
}

void candidate_standardize(const StepLog *log, CandidateNetwork *candidate) {
    const int n = candidate->shape.states;
    for (int state = 0; state < n; state++) {
        bool measured = false;
        for (int i = 0; i < log->outputs; i++)
            measured |= candidate->shape.sensed[i] == state;
        if (measured)
            continue;
        const Moments values = moments_of(candidate->path + state, log->rows, n);
        const double spread = moments_spread(values);
        packed_rescale(&candidate->shape, state, values.mean, spread, candidate->weights);
        for (size_t at = (size_t)state; at < (size_t)log->rows * n; at += n)
            candidate->path[at] = (candidate->path[at] - values.mean) / spread;
    }
}
