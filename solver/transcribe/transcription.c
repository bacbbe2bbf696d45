#include "transcribe/transcription.h"

#include <cblas.h>

#include "expr/compose.h"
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

void transcription_copy_limit(Arena *arena, const Transcription *self, int term, int from_row, int from_node,
                              int from_stride, int to_row, int to_stride, int count) {
    const Program *source = self->shooting->program;
    Program *program = self->program;
    const Term *from = &source->terms[term], *to = &program->terms[term];
    transcription_copy_bounds(self, program_value_row(source, from, from_row) + from_node, from_stride,
                              program_value_row(program, to, to_row), to_stride, count);
    if (source->penalty && !program->penalty)
        program->penalty = NEW(arena, double, program->constraint_count);
    if (source->penalty)
        transcription_copy(source->penalty + term_row(from, from_row) + from_node, from_stride,
                           program->penalty + term_row(to, to_row), to_stride, count);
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

void transcription_bound_end(Arena *arena, const Transcription *self) {
    for (int i = 0; i < self->program->terms[TERM_END].constraints; i++)
        transcription_copy_limit(arena, self, TERM_END, i, 0, 1, i, 1, 1);
}

void transcription_unpack_end(const Transcription *self, const NlpPoint *own, NlpPoint *point) {
    const Term *from = &self->program->terms[TERM_END], *to = &self->shooting->program->terms[TERM_END];
    transcription_copy(own->multipliers + from->offset, 1, point->multipliers + to->offset, 1,
                       from->constraints);
}

NlpOutcome transcription_solve(Arena *arena, const Shooting *shooting, Transcriber *transcribe, int factor,
                               NlpSolver *solver, const NlpOptions *options, NlpPoint *point) {

    Nlp *nlp = nlp_create(arena, shooting->program, NULL);
    if (!transcribe)
        return nlp_solve(arena, solver, nlp, options, point);

    /* The scales come from the dynamics, which are plainest to see in the shooting's own program. */
    if (!point->warm)
        point->cost_scale = scaling_estimate(arena, nlp, point->w);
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
