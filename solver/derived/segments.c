/* A segment's variables are its first state and then the controls of each of its steps; its data is likewise
 * that of each step in turn. Its path has every step's limits. */
#include "derived/segments.h"
#include "base/numbers.h"
#include "expr/compose.h"
#include "transcribe/adjoint.h"
#include "transcribe/guess.h"

static MapShape segment_shape(const Shooting *shooting, int length) {
    const int variables = shooting->program->states + length * shooting->program->controls;
    return (MapShape){variables + length * shooting->data.count, variables, 2};
}

/* Puts in `arguments`, after the state, the controls and the data of one step of a segment. */
static void select_step(const Shooting *shooting, int length, int step, Wire *arguments) {
    const int n = shooting->program->states, m = shooting->program->controls, data = shooting->data.count;
    for (int i = 0; i < m; i++)
        arguments[n + i] = n + step * m + i;
    for (int i = 0; i < data; i++)
        arguments[n + m + i] = segment_shape(shooting, length).variables + step * data + i;
}

static Wire *first_arguments(Arena *arena, const Shooting *shooting, int length) {
    Wire *arguments = NEW(arena, Wire, shooting->step->shape.inputs);
    for (int i = 0; i < shooting->program->states; i++)
        arguments[i] = i;
    select_step(shooting, length, 0, arguments);
    return arguments;
}

/* The segment's transition, or its path. */
static const Map *chain(Arena *arena, const Shooting *shooting, int length, int term) {
    const Term *terms = shooting->program->terms;
    const int n = shooting->program->states, limits = terms[TERM_PATH].constraints;
    if (!terms[term].map)
        return NULL;
    Composer *composer = composer_create(arena, segment_shape(shooting, length));
    composer_limit_points(composer, shooting->program->stages / length);
    const int count = term == TERM_STEP ? n : length * limits;
    Wire *arguments = first_arguments(arena, shooting, length), *outputs = NEW(arena, Wire, count + 1);
    WeightedWire *costs = NEW(arena, WeightedWire, length);
    const Wire one = composer_constant(composer, 1);
    for (int step = 0; step < length; step++) {
        select_step(shooting, length, step, arguments);
        const Wire first = composer_call(composer, terms[term].map, arguments);
        costs[step] = (WeightedWire){one, first + terms[term].constraints};
        for (int i = 0; i < terms[term].constraints; i++)
            outputs[term == TERM_STEP ? i : step * limits + i] = first + i;
        const Wire next = term == TERM_STEP || step + 1 == length
                              ? first
                              : composer_call(composer, shooting->step, arguments);
        for (int i = 0; i < n; i++)
            arguments[i] = next + i;
    }
    outputs[count] = composer_sum(composer, costs, length);
    return composer_finish(composer, outputs, count + 1);
}

static Rows gather_data(Arena *arena, const Shooting *shooting, int length, int segments) {
    const int data = shooting->data.count, lanes = round_up(segments + 1, LANE_BLOCK);
    Rows rows = rows_create(arena, length * data, lanes);
    for (int row = 0; row < length * data; row++)
        for (int k = 0; k < lanes; k++)
            rows[row][k] =
                shooting->data.items[row % data][min_int(k * length + row / data, segments * length)];
    return rows;
}

/* Where a row of the segments' program starts in the shooting's, in which it has every `length`th lane. */
static int source_of(const Transcription *self, int row) {
    const Program *source = self->shooting->program;
    const int control = row - source->states;
    return control < 0
               ? row * source->stride
               : (source->states + control % source->controls) * source->stride + control / source->controls;
}

static void pack(const Transcription *self, const double *w, double *own) {
    const Program *program = self->program;
    for (int row = 0; row < program->states + program->controls; row++) {
        transcription_copy(w + source_of(self, row), self->factor, program_row(program, own, row), 1,
                           program_row_nodes(program, row));
        row_pad(program_row(program, own, row), program_row_nodes(program, row));
    }
}

static LimitPlace limit_place(const Transcription *self, int row) {
    const int limits = self->shooting->program->terms[TERM_PATH].constraints;
    return (LimitPlace){
        TERM_PATH, self->program->stages, {row % limits, row / limits, self->factor}, {row, 0, 1}};
}

static void unpack(Arena *arena, const Transcription *self, const NlpPoint *own, NlpPoint *point) {
    const Program *program = self->program, *source = self->shooting->program;
    const int length = self->factor, limits = source->terms[TERM_PATH].constraints;
    for (int row = 0; row < program->states + program->controls; row++)
        transcription_copy(program_row(program, own->w, row), 1, point->w + source_of(self, row), length,
                           program_row_nodes(program, row));
    guess_roll_out_segments(arena, self->shooting, length, point->w);

    for (int i = 0; i < program->states; i++)
        transcription_copy(program_row(program, own->multipliers, i), 1,
                           program_row(source, point->multipliers, i) + length - 1, length, program->stages);
    for (int row = 0; row < length * limits; row++)
        transcription_unpack_limit(self, limit_place(self, row), own, point);
    transcription_unpack_end(self, own, point);
    adjoint_fill_segments(arena, source, length, point);
}

Transcription segments_transcribe(Arena *arena, const Shooting *shooting, int length) {
    const Program *source = shooting->program;
    const int segments = source->stages / length;
    const int limits = source->terms[TERM_PATH].constraints;
    const Map *end = transcription_end(arena, shooting, segment_shape(shooting, length),
                                       first_arguments(arena, shooting, length));
    Program *program = program_create(
        arena, source->states, segments, chain(arena, shooting, length, TERM_STEP),
        chain(arena, shooting, length, TERM_PATH), end, gather_data(arena, shooting, length, segments));
    const Transcription self = {shooting, program, length, pack, unpack};
    for (int row = 0; row < program->states + program->controls; row++) {
        transcription_copy_bounds(&self, source_of(&self, row), length, row * program->stride, 1,
                                  program_row_nodes(program, row));
        program->first_scales[row] = source->scale[source_of(&self, row)];
    }
    program->least_scales = program->first_scales;
    for (int row = 0; row < length * limits; row++)
        transcription_bound_limit(arena, &self, limit_place(&self, row));
    transcription_bound_end(arena, &self);
    return self;
}
