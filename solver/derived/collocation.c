/* A stage's variables are
 *
 *   states     the shooting's; and, with substeps, the controls as they are being held
 *   controls   the shooting's, which only a step's first stage may choose; then the state at the stage's end
 * Its limits are a node's, at its start, and then a piece's, at its end. Its data is the shooting's, and with
 * substeps flags too: whether it is the first of its step, and the last, and whether each limit holds in it.
 */
#include "derived/collocation.h"
#include "base/numbers.h"
#include "expr/compose.h"
#include "integrate/implicit.h"
#include "transcribe/builder.h"
#include "transcribe/delay_states.h"

typedef struct {
    int n, m, data; /* the shooting's */
    int parts;
    int states, first_end; /* the stage's states, and its variable that is the first of the end state */
    int node_limits, limits;
    MapShape shape;
} StageLayout;

enum { FLAG_FIRST, FLAG_LAST, FLAG_LIMITS };

static StageLayout layout_of(const Shooting *shooting, int parts) {
    StageLayout layout = {shooting->program->states, shooting->program->controls, shooting->data.count,
                          .parts = parts};
    layout.states = layout.n + (layout.parts > 1 ? layout.m : 0);
    layout.first_end = layout.states + layout.m;
    const int variables = layout.first_end + layout.n;
    for (int i = 0; i < shooting->constraints.rows[TERM_PATH].count; i++) {
        layout.node_limits += shooting->constraints.rows[TERM_PATH].items[i].piece == 0;
        layout.limits += shooting->constraints.rows[TERM_PATH].items[i].piece <= 1;
    }
    const int flags = layout.parts > 1 ? FLAG_LIMITS + layout.limits : 0;
    layout.shape = (MapShape){variables + layout.data + flags, variables, 2};
    return layout;
}

/* The shooting lists the node's rows, and then each piece's: the first piece's again, or some of them. */
static LimitPlace limit_place(const Shooting *shooting, StageLayout layout, int row) {
    const ConstraintRow *rows = shooting->constraints.rows[TERM_PATH].items;
    int own = row < layout.limits ? row : layout.node_limits;
    while (rows[own].kind != rows[row].kind || rows[own].index != rows[row].index ||
           rows[own].range.min != rows[row].range.min)
        own++;
    const int part = max_int(rows[row].piece * shooting->substeps - 1, 0);
    return (LimitPlace){TERM_PATH, shooting->program->stages, {row, 0, 1}, {own, part, layout.parts}};
}

static Wire flag(Composer *composer, StageLayout layout, int which) {
    return layout.parts > 1 ? layout.shape.variables + layout.data + which : composer_constant(composer, 1);
}

static Wire choose(Composer *composer, Wire condition, Wire yes, Wire no) {
    const Wire one = composer_constant(composer, 1);
    const Wire otherwise =
        composer_sum(composer, (WeightedWire[]){{one, one}, {composer_constant(composer, -1), condition}}, 2);
    return composer_sum(composer, (WeightedWire[]){{condition, yes}, {otherwise, no}}, 2);
}

/* The inputs of the shooting's maps, with `gap` places left after the variables. Without a composer, the
 * controls are the stage's own. */
static Wire *shooting_arguments(Arena *arena, Composer *composer, StageLayout layout, int gap) {
    Wire *arguments = NEW(arena, Wire, layout.n + layout.m + gap + layout.data), *next = arguments;
    for (int i = 0; i < layout.n; i++)
        *next++ = i;
    for (int i = 0; i < layout.m; i++)
        *next++ = composer && layout.parts > 1
                      ? choose(composer, flag(composer, layout, FLAG_FIRST), layout.states + i, layout.n + i)
                      : layout.states + i;
    for (int i = 0; i < layout.data; i++)
        next[gap + i] = layout.shape.variables + i;
    return arguments;
}

static const Map *make_transition(Arena *arena, const Shooting *shooting, StageLayout layout) {
    Composer *composer = composer_create(arena, layout.shape);
    const Wire *arguments = shooting_arguments(arena, composer, layout, 0), *controls = arguments + layout.n;
    Wire *outputs = NEW(arena, Wire, layout.states + 1);
    for (int i = 0; i < layout.states; i++)
        outputs[i] = i < layout.n ? layout.first_end + i : controls[i - layout.n];
    Wire *at_node = COPY(arena, Wire, outputs, layout.n);
    const Wire jumps = shooting->jump ? composer_call(composer, shooting->jump, arguments) : 0;
    for (int i = 0; i < shooting->scenario->system->spec.control_count; i++)
        if (shooting->memory[i])
            at_node[shooting->memory[i]] =
                shooting->jump ? composer_add(composer, controls[i], jumps + shooting->memory[i])
                               : controls[i];
    delay_states_advance(shooting, composer, arguments, at_node);
    for (int i = 0; i < layout.n; i++)
        if (at_node[i] != outputs[i])
            outputs[i] = choose(composer, flag(composer, layout, FLAG_LAST), at_node[i], outputs[i]);
    outputs[layout.states] = composer_constant(composer, 0);
    return composer_finish(composer, outputs, layout.states + 1);
}

static Wire call_inner_limits(Arena *arena, Composer *composer, const Shooting *shooting,
                              StageLayout layout) {
    Wire *arguments = shooting_arguments(arena, composer, layout, 0);
    for (int i = 0; i < layout.n; i++)
        arguments[i] = layout.first_end + i;
    Wire *clock = &arguments[shooting->ode.clock];
    const WeightedWire end[] = {{composer_constant(composer, 1), *clock},
                                {composer_constant(composer, 1. / shooting->substeps),
                                 arguments[shooting->piece_step->shape.inputs - 1]}};
    *clock = composer_sum(composer, end, 2);
    return composer_call(composer, builder_path_rows(arena, shooting, 1), arguments);
}

/* The rule sees the `ends` without the jumps, which a junction's first stage makes. A memory's is no part of
 * them, for the transition sets that. */
static void take_off_jumps(Arena *arena, Composer *composer, const Shooting *shooting, StageLayout layout,
                           Wire *ends) {
    const Wire first =
                   composer_call(composer, shooting->jump, shooting_arguments(arena, composer, layout, 0)),
               less = composer_multiply(composer, composer_constant(composer, -1),
                                        flag(composer, layout, FLAG_FIRST));
    for (int i = 0; i < shooting->scenario->system->spec.state_count; i++)
        ends[i] = composer_add(composer, ends[i], composer_multiply(composer, less, first + i));
}

/* The limits, the defects, and the stage's cost. */
static const Map *make_path(Arena *arena, const Shooting *shooting, StageLayout layout) {
    const bool inner = layout.limits > layout.node_limits;
    const Map *at_node =
        inner ? builder_path_rows(arena, shooting, 0) : shooting->program->terms[TERM_PATH].map;
    Composer *composer = composer_create(arena, layout.shape);
    Wire *outputs = NEW(arena, Wire, layout.limits + layout.n + 1);
    const Wire first_at_node =
        at_node ? composer_call(composer, at_node, shooting_arguments(arena, composer, layout, 0)) : 0;
    const Wire first_inner = inner ? call_inner_limits(arena, composer, shooting, layout) : 0;
    for (int i = 0; i < layout.limits; i++)
        outputs[i] = composer_multiply(composer, flag(composer, layout, FLAG_LIMITS + i),
                                       i < layout.node_limits ? first_at_node + i
                                                              : first_inner + i - layout.node_limits);

    Wire *arguments = shooting_arguments(arena, composer, layout, layout.n);
    for (int i = 0; i < layout.n; i++)
        arguments[layout.n + layout.m + i] = layout.first_end + i;
    if (shooting->jump)
        take_off_jumps(arena, composer, shooting, layout, arguments + layout.n + layout.m);
    const Map *defect = implicit_defect_map(arena, shooting->ode, shooting->integrator->coefficients,
                                            shooting_substep(shooting));
    const Wire first = composer_call(composer, defect, arguments);
    for (int i = 0; i <= layout.n; i++)
        outputs[layout.limits + i] = first + i;
    Wire *cost = &outputs[layout.limits + layout.n];
    if (at_node) /* such as that of a move */
        *cost = composer_add(composer, *cost,
                             composer_multiply(composer, flag(composer, layout, FLAG_FIRST),
                                               first_at_node + at_node->outputs - 1));
    return composer_finish(composer, outputs, layout.limits + layout.n + 1);
}

static Rows spread_data(Arena *arena, const Shooting *shooting, StageLayout layout) {
    const int stages = shooting->program->stages * layout.parts, lanes = round_up(stages + 1, LANE_BLOCK);
    Rows rows = rows_create(arena, layout.data + FLAG_LIMITS + layout.limits, lanes),
         flags = rows + layout.data;
    for (int k = 0; k < lanes; k++) {
        const int step = min_int(k, stages) / layout.parts, part = min_int(k, stages) % layout.parts;
        for (int i = 0; i < layout.data; i++)
            rows[i][k] = shooting->data.items[i][step];
        const Piece *piece = &shooting->pieces[part / shooting->substeps];
        for (int i = 0; i < shooting->piece_step->shape.inputs - layout.n - layout.m; i++)
            rows[i][k] = shooting->data.items[piece->data[i]][step];
        rows[0][k] += piece->durations[step] * (part % shooting->substeps) / shooting->substeps;
        flags[FLAG_FIRST][k] = part == 0;
        flags[FLAG_LAST][k] = part == layout.parts - 1;
    }
    for (int i = 0; i < shooting->program->terms[TERM_PATH].constraints; i++) {
        const RowLanes own = limit_place(shooting, layout, i).own;
        for (int k = own.first; k < stages; k += own.stride)
            flags[FLAG_LIMITS + own.row][k] = 1;
    }
    return rows;
}

/* The shooting's row that a row stands for. */
static int source_row(StageLayout layout, int row) {
    return row < layout.states      ? row
           : row < layout.first_end ? layout.n + row - layout.states
                                    : row - layout.first_end;
}

static void pack(const Transcription *self, const double *w, double *own) {
    const StageLayout layout = layout_of(self->shooting, self->factor);
    const int first_memory = self->shooting->scenario->system->spec.state_count + self->shooting->free_time;
    for (int row = 0; row < layout.shape.variables; row++) {
        const int source = source_row(layout, row), nodes = program_row_nodes(self->program, row);
        const double *from = program_row(self->shooting->program, w, source);
        double *to = program_row(self->program, own, row);
        for (int k = 0; k < nodes; k++) {
            const int step = (row >= layout.n && row < layout.states ? max_int(k - 1, 0) : k) / layout.parts;
            const double fraction = (double)(k % layout.parts + (row >= layout.first_end)) / layout.parts;
            to[k] = source < first_memory && fraction > 0
                        ? from[step] + fraction * (from[step + 1] - from[step])
                        : from[step];
        }
        row_pad(to, nodes);
    }
}

static void unpack(Arena *arena, const Transcription *self, const NlpPoint *own, NlpPoint *point) {
    (void)arena;
    const StageLayout layout = layout_of(self->shooting, self->factor);
    const Program *program = self->program, *source = self->shooting->program;
    for (int row = 0; row < layout.n + layout.m; row++)
        transcription_copy(
            program_row(program, own->w, row < layout.n ? row : layout.states + row - layout.n), layout.parts,
            program_row(source, point->w, row), 1, program_row_nodes(source, row));
    for (int i = 0; i < layout.n; i++)
        transcription_copy(program_row(program, own->multipliers, i) + layout.parts - 1, layout.parts,
                           program_row(source, point->multipliers, i), 1, source->stages);
    for (int i = 0; i < source->terms[TERM_PATH].constraints; i++)
        transcription_unpack_limit(self, limit_place(self->shooting, layout, i), own, point);
    transcription_unpack_end(self, own, point);
}

static void set_bounds(Arena *arena, const Transcription *self, StageLayout layout) {
    const Program *program = self->program, *source = self->shooting->program;
    for (int row = 0; row < layout.first_end; row++) {
        const int first = row * program->stride, from = source_row(layout, row);
        /* What is held before the first stage, and chosen in the later ones of a step, has no effect. */
        const int unused = row < layout.n ? 0 : row < layout.states ? 1 : program->stages;
        row_fill(program->lower + first, unused, 0);
        row_fill(program->upper + first, unused, 0);
        if (row < layout.n || row >= layout.states)
            transcription_copy_bounds(self, from * source->stride, 1, first, layout.parts,
                                      program_row_nodes(source, from));
    }
    for (int i = 0; i < layout.limits; i++) { /* where a limit does not hold, its value is 0 */
        const int first = program_value_row(program, &program->terms[TERM_PATH], i);
        const double scale = source->scale[program_value_row(source, &source->terms[TERM_PATH], i)];
        row_fill(program->lower + first, program->stages, -scale);
        row_fill(program->upper + first, program->stages, scale);
    }
    for (int i = 0; i < source->terms[TERM_PATH].constraints; i++)
        transcription_bound_limit(arena, self, limit_place(self->shooting, layout, i));
    transcription_bound_end(arena, self);
}

Transcription collocation_transcribe(Arena *arena, const Shooting *shooting, int parts) {
    const StageLayout layout = layout_of(shooting, parts);
    const Program *source = shooting->program;
    const Map *end =
        transcription_end(arena, shooting, layout.shape, shooting_arguments(arena, NULL, layout, 0));
    Program *program = program_create(
        arena, layout.states, source->stages * layout.parts, make_transition(arena, shooting, layout),
        make_path(arena, shooting, layout), end, spread_data(arena, shooting, layout));
    const Transcription self = {shooting, program, layout.parts, pack, unpack};
    for (int row = 0; row < layout.shape.variables; row++)
        program->first_scales[row] = *program_row(source, source->scale, source_row(layout, row));
    set_bounds(arena, &self, layout);
    return self;
}
