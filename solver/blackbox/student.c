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
    CandidateNetwork students[STUDENTS];
} Classroom;

static void train_student(Arena *arena, void *context, int item) {
    Classroom *room = context;
    Recipe recipe = room->recipe;
    recipe.hidden.seed += (uint64_t)item;
    const TrainingSet set = {room->problem.log, step_log_whole(room->problem.log), &recipe, &room->monitor};
    if (!candidate_train(arena, &room->problem, set, &room->students[item]) ||
        monitor_stopped(&room->monitor))
        room->students[item].loss = INFINITY;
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
    Classroom *room = NEW(arena, Classroom, 1);
    *room = (Classroom){*problem, *recipe, .monitor = monitor_silenced(monitor)};
    room->problem.log = log;
    StateSpace start = *recipe->start;
    start.path = first_path(arena, &room->problem, candidate);
    room->recipe.start = &start;
    if (!problem->hidden.widths && recipe->hidden.widths[0] < LEAST_UNITS)
        room->recipe.hidden.widths = WIDE;
    parallel_tasks(arena, STUDENTS, train_student, room);
    const CandidateNetwork *best = room->students;
    for (int i = 1; i < STUDENTS; i++)
        best = room->students[i].loss < best->loss ? &room->students[i] : best;
    *candidate = *best;
    return isfinite(best->loss);
}
