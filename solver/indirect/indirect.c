#include "indirect/indirect.h"

#include "nlp/scaling.h"
#include "transcribe/adjoint.h"
#include "transcribe/probe.h"

NlpOutcome indirect_solve(IndirectMethod *method, IndirectProblem problem) {
    Arena *arena = problem.arena = arena_create_child(problem.lasting);
    problem.nlp = nlp_create(arena, problem.shooting->program, NULL);
    if (!problem.point->warm) {
        *problem.result = (IndirectResult){0};
        problem.point->cost_scale = scaling_estimate(arena, problem.nlp, problem.point->w);
    }
    const NlpOutcome outcome = method(&problem);
    arena_rewind(arena, (ArenaMark){0});
    problem.point->warm = nlp_is_solved(outcome.status);
    return outcome;
}

NlpOutcome indirect_finish(const IndirectProblem *problem, NlpOutcome outcome) {
    const NlpPoint *point = problem->point;
    const Probe step = probe_create(problem->arena, problem->shooting, problem->shooting->step);
    double *constraints = NEW(problem->arena, double, point->constraint_count);
    probe_run(&step, NULL, NULL, point->w);
    adjoint_solve(problem->nlp, point->w, point->multipliers, constraints);
    outcome.cost = nlp_evaluate(problem->nlp, point->w, constraints);
    if (!isfinite(outcome.cost))
        outcome.status = NLP_UNDEFINED;
    return outcome;
}
