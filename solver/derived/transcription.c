#include "derived/transcription.h"

#include <cblas.h>

#include "expr/compose.h"
#include "interior/interior.h"
#include "nlp/scaling.h"

/* Multipliers do not carry over into a transcription, so even a warm start needs some barrier. */
static const double WARM_MU = 1e-5;

void transcription_copy(const double *from, int from_stride, double *to, int to_stride, int count) {
    cblas_dcopy(count, from, from_stride, to, to_stride);
}

void transcription_copy_bounds(const Transcription *self, int from, int from_stride, int to, int to_stride,
                               int count) {
    const Program *source = self->shooting->program;
    transcription_copy(source->lower + from, from_stride, self->program->lower + to, to_stride, count);
    transcription_copy(source->upper + from, from_stride, self->program->upper + to, to_stride, count);
}

static int constraint_at(const Program *program, int term, RowLanes lanes) {
    return term_row(&program->terms[term], lanes.row) + lanes.first;
}

static int value_at(const Program *program, int term, RowLanes lanes) {
    return program_value_row(program, &program->terms[term], lanes.row) + lanes.first;
}

void transcription_bound_limit(Arena *arena, const Transcription *self, LimitPlace place) {
    const Program *source = self->shooting->program;
    Program *program = self->program;
    transcription_copy_bounds(self, value_at(source, place.term, place.source), place.source.stride,
                              value_at(program, place.term, place.own), place.own.stride, place.count);
    if (source->penalty && !program->penalty)
        program->penalty = NEW(arena, double, program->constraint_count);
    if (source->penalty)
        transcription_copy(
            source->penalty + constraint_at(source, place.term, place.source), place.source.stride,
            program->penalty + constraint_at(program, place.term, place.own), place.own.stride, place.count);
}

void transcription_unpack_limit(const Transcription *self, LimitPlace place, const NlpPoint *own,
                                NlpPoint *point) {
    const Program *source = self->shooting->program, *program = self->program;
    transcription_copy(own->w + value_at(program, place.term, place.own), place.own.stride,
                       point->w + value_at(source, place.term, place.source), place.source.stride,
                       place.count);
    transcription_copy(own->multipliers + constraint_at(program, place.term, place.own), place.own.stride,
                       point->multipliers + constraint_at(source, place.term, place.source),
                       place.source.stride, place.count);
}

const Map *transcription_end(Arena *arena, const Shooting *shooting, MapShape shape, const int *arguments) {
    const Map *end = shooting->program->terms[TERM_END].map;
    if (!end)
        return NULL;
    Composer *composer = composer_create(arena, shape);
    const Wire first = composer_call(composer, end, arguments);
    Wire *outputs = NEW(arena, Wire, end->outputs);
    for (int i = 0; i < end->outputs; i++)
        outputs[i] = first + i;
    return composer_finish(composer, outputs, end->outputs);
}

static LimitPlace end_place(int row) {
    return (LimitPlace){TERM_END, 1, {row, 0, 1}, {row, 0, 1}};
}

void transcription_bound_end(Arena *arena, const Transcription *self) {
    for (int i = 0; i < self->program->terms[TERM_END].constraints; i++)
        transcription_bound_limit(arena, self, end_place(i));
}

void transcription_unpack_end(const Transcription *self, const NlpPoint *own, NlpPoint *point) {
    for (int i = 0; i < self->program->terms[TERM_END].constraints; i++)
        transcription_unpack_limit(self, end_place(i), own, point);
}

/* A state at rest in the guess is scaled by those that drive it, and each link of such a chain may lose a
 * factor of five or so. With fewer states than this, that is too little to matter. */
enum { LONG_CHAIN = 5 };

/* The scales come from the dynamics, which are plainest to see in the shooting's own program. At the far end
 * of a rod they may be a million times too small. Shooting outgrows them unharmed. But a transcription's
 * equalities weigh on the Hessian as one over their scale squared, and the rounding errors of that would pass
 * for negative curvature. So one step of shooting tries the scales out. */
static void find_scales(Arena *arena, Nlp *nlp, const NlpOptions *options, const double *w) {
    if (nlp->program->states < LONG_CHAIN) {
        scaling_estimate(arena, nlp, w);
        return;
    }
    const ArenaMark mark = arena_mark(arena);
    NlpPoint trial = nlp_point_create(arena, nlp->program, NULL);
    transcription_copy(w, 1, trial.w, 1, nlp->program->first_value);
    const NlpOptions once = {options->tolerance, .max_iterations = 1, options->monitor, .fail_fast = true};
    nlp_solve(arena, interior_solve, nlp, &once, &trial);
    scaling_grow(nlp, trial.w);
    arena_rewind(arena, mark);
}

NlpOutcome transcription_solve(Arena *arena, const Shooting *shooting, Transcriber *transcribe, int factor,
                               NlpSolver *solver, const NlpOptions *options, NlpPoint *point) {
    Nlp *nlp = nlp_create(arena, shooting->program, NULL);
    if (!transcribe)
        return nlp_solve(arena, solver, nlp, options, point);

    if (!point->warm)
        find_scales(arena, nlp, options, point->w);
    const Transcription transcription = transcribe(arena, shooting, factor);
    NlpPoint own = nlp_point_create(arena, transcription.program, NULL);
    transcription.pack(&transcription, point->w, own.w);
    own.mu = point->warm && point->mu < WARM_MU ? WARM_MU : point->mu;
    const NlpOutcome outcome =
        nlp_solve(arena, solver, nlp_create(arena, transcription.program, NULL), options, &own);
    transcription.unpack(arena, &transcription, &own, point);
    point->cost_scale = own.cost_scale * transcription.program->stages / shooting->program->stages;
    point->warm = nlp_is_solved(outcome.status);
    if (point->warm)
        scaling_shrink(arena, nlp, point->w);
    return outcome;
}
