#include "blackbox/student.h"

#include "base/parallel.h"

enum {
    MOST_VALUES = 4000, /* measured ones; with more, the log itself is guide enough */
    STUDENTS = 4,
    LEAST_UNITS = 16, /* unless they are given: a student has more to imitate, and more data */
};

const BlackBoxProblem *teachers_problem(Arena *arena, const BlackBoxProblem *problem) {
    const StepLog *log = problem->log;
    int *states = NEW(arena, int, log->outputs);
    bool differs = false;
    for (int i = 0; i < log->outputs; i++) {
        states[i] = NOT_A_STATE;
        differs |= problem->states[i] != NOT_A_STATE;
    }
    if (!differs || problem->validation == 0 || (double)log->rows * log->outputs > MOST_VALUES)
        return problem;
    BlackBoxProblem *teachers = COPY(arena, BlackBoxProblem, problem, 1);
    teachers->states = states;
    return teachers;
}

typedef struct {
    BlackBoxProblem problem;
    Recipe recipe;
    Monitor monitor;
    CandidateNetwork networks[STUDENTS];
} Students;

static void train_student(Arena *arena, void *context, int item) {
    Students *all = context;
    Recipe recipe = all->recipe;
    recipe.hidden.seed += (uint64_t)item;
    const TrainingSet set = {all->problem.log, step_log_whole(all->problem.log), &recipe, &all->monitor};
    if (!candidate_train(arena, &all->problem, set, &all->networks[item]) || monitor_stopped(&all->monitor))
        all->networks[item].loss = INFINITY;
}

/* The teacher's states, which began as the linear model's, but with the measured ones as they are. */
static double *first_path(Arena *arena, const BlackBoxProblem *problem, const CandidateNetwork *teacher) {
    const StepLog *log = problem->log;
    const size_t n = (size_t)teacher->shape.states;
    double *path = COPY(arena, double, teacher->path, (n * log->rows));
    for (int row = 0; row < log->rows; row++)
        for (int i = 0; i < log->outputs; i++)
            if (problem->states[i] != NOT_A_STATE) {
                double *state = &path[row * n + problem->states[i]];
                *state = given_or(step_log_measured(log, row)[i], *state);
            }
    return path;
}

bool student_train(Arena *arena, const BlackBoxProblem *problem, const StepLog *log, const Recipe *recipe,
                   const Monitor *monitor, CandidateNetwork *candidate) {
    static const int WIDE[] = {LEAST_UNITS};
    Students *all = NEW(arena, Students, 1);
    *all = (Students){*problem, *recipe, .monitor = monitor_silenced(monitor)};
    all->problem.log = log;
    StateSpace start = *recipe->start;
    start.path = first_path(arena, &all->problem, candidate);
    all->recipe.start = &start;
    if (!problem->hidden.widths && recipe->hidden.widths[0] < LEAST_UNITS)
        all->recipe.hidden.widths = WIDE;
    parallel_tasks(arena, STUDENTS, train_student, all);
    const CandidateNetwork *best = all->networks;
    for (int i = 1; i < STUDENTS; i++)
        best = all->networks[i].loss < best->loss ? &all->networks[i] : best;
    *candidate = *best;
    return isfinite(best->loss);
}
