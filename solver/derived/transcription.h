/* The other direct methods. Each lays the multiple-shooting program's problem out as a program of its own,
 * and reads the answer back, so that guesses, checks and explanations need know only the one layout. */
#pragma once

#include "nlp/solve.h"
#include "transcribe/shooting.h"

typedef struct Transcription {
    const Shooting *shooting;
    Program *program;
    int factor; /* steps per stage, or stages per step */
    /* From the shooting's states and controls to its own. */
    void (*pack)(const struct Transcription *self, const double *w, double *own);
    /* And back, with the multipliers. */
    void (*unpack)(Arena *arena, const struct Transcription *self, const NlpPoint *own, NlpPoint *point);
} Transcription;

/* `factor` is as above. */
typedef Transcription Transcriber(Arena *arena, const Shooting *shooting, int factor);

/* As nlp_solve(), on a transcription, or with NULL on the shooting's own program. The point is the
 * shooting's. */
NlpOutcome transcription_solve(Arena *arena, const Shooting *shooting, Transcriber *transcribe, int factor,
                               NlpSolver *solver, const NlpOptions *options, NlpPoint *point);

/* Copies every `from_stride`th of `count` values to every `to_stride`th place. */
void transcription_copy(const double *from, int from_stride, double *to, int to_stride, int count);
/* The same for the bounds of variables, from the shooting's program to the transcription's. */
void transcription_copy_bounds(const Transcription *self, int from, int from_stride, int to, int to_stride,
                               int count);

/* Some of the lanes of a constraint's row. */
typedef struct {
    int row, first, stride;
} RowLanes;

/* Where `count` values of a term's constraint are, in the shooting's program and in the transcription's. */
typedef struct {
    int term, count;
    RowLanes source, own;
} LimitPlace;

/* Copies in its bounds and penalties; and later copies out its values and multipliers. */
void transcription_bound_limit(Arena *arena, const Transcription *self, LimitPlace place);
void transcription_unpack_limit(const Transcription *self, LimitPlace place, const NlpPoint *own,
                                NlpPoint *point);
/* The end's map, for a program with other inputs: `arguments` are the shooting's inputs, as that program's.
 */
const Map *transcription_end(Arena *arena, const Shooting *shooting, MapShape shape, const int *arguments);
/* The same two for all of the end's constraints. */
void transcription_bound_end(Arena *arena, const Transcription *self);
void transcription_unpack_end(const Transcription *self, const NlpPoint *own, NlpPoint *point);
