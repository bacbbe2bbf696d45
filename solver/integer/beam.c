#include "integer/beam.h"

#include "base/numbers.h"
#include "base/random.h"
#include "integer/frontier.h"
#include "integer/merit.h"

/* In costs of a whole plan: the price of a violation where no cost makes up for any. */
static const double PROHIBITIVE = 1e6;

/* A plan's rows, after its states and controls. Each control with a dwell time then has two labels: the index
 * of its value, and the node from which that may change. */
enum { COST, VIOLATION, SCORE, PARENT, LABELS };
enum { ANY_VALUE = -1, OTHER_VALUE = -2 }; /* before the start */

typedef struct {
    const Shooting *shooting;
    const Program *program;
    const Guide *guide;
    BeamOptions options;
    bool strict;
    int size; /* states and controls */
    Frontier frontier;
    double **own; /* the frontier's rows after those */
    int label_count;
    double *least_cells;
    Random random;

    double **inputs, **outputs; /* of a term, for one tile */
    double *history;            /* per stage: a row for each control, and for each state that they lead to */
    int *parents;               /* per stage, a row */
} Beam;

static Beam create(Arena *arena, const Shooting *shooting, int width) {
    const Program *program = shooting->program;
    const System *system = shooting->scenario->system;
    Beam beam = {shooting, program, .size = program->states + program->controls};
    for (int i = 0; i < system->spec.control_count; i++)
        beam.label_count += system->spec.controls[i].min_dwell > 0 ? 2 : 0;
    beam.frontier =
        frontier_create(arena, beam.size + LABELS + beam.label_count, width * choices_branching(system));
    beam.own = beam.frontier.rows + beam.size;
    beam.least_cells = RESERVE(arena, double, program->states);
    for (int i = 0; i < program->states; i++)
        beam.least_cells[i] = MERIT_SLACK * *program_row(program, program->scale, i);
    int outputs = 0;
    for (int t = 0; t < TERM_COUNT; t++)
        outputs = max_int(outputs, program->terms[t].constraints + 1);
    beam.inputs = rows_create(arena, beam.size + shooting->data.count, TILE);
    beam.outputs = rows_create(arena, outputs, TILE);
    beam.history = RESERVE(arena, double, (size_t)program->stages *beam.size *width);
    beam.parents = RESERVE(arena, int, (size_t)program->stages *width);
    return beam;
}

void beam_dry_run(Arena *arena, const Shooting *shooting, int width) {
    create(arena, shooting, width);
}

/* The first node, from `node` on, that is `wait` later. */
static int node_after(const Beam *beam, int node, double wait, double dwell) {
    const double end = shooting_time(beam->shooting, beam->guide->w, node) + wait - DWELL_ROUNDING * dwell;
    while (node < beam->program->stages && shooting_time(beam->shooting, beam->guide->w, node) < end)
        node++;
    return node;
}

static void start(Beam *beam, const Held *held) {
    const SystemSpec *spec = &beam->shooting->scenario->system->spec;
    beam->frontier.count = 1;
    for (int i = 0; i < beam->program->states; i++)
        *beam->frontier.rows[i] = *program_row(beam->program, beam->guide->w, i);
    Rows labels = beam->own + LABELS;
    for (int i = 0; i < spec->control_count; i++) {
        const Variable *control = &spec->controls[i];
        if (control->min_dwell == 0)
            continue;
        *labels[0] = isnan(held[i].value) ? ANY_VALUE : OTHER_VALUE;
        for (int j = 0; j < control->value_count; j++)
            if (control->values[j] == held[i].value)
                *labels[0] = j;
        *labels[1] = *labels[0] < 0 ? 0 : node_after(beam, 0, held[i].wait, control->min_dwell);
        labels += 2;
    }
}

/* Points the inputs at the plans from lane `first` on, and returns how many of them fit a tile. */
static int take_tile(const Beam *beam, int first) {
    for (int i = 0; i < beam->size; i++)
        beam->inputs[i] = beam->frontier.rows[i] + first;
    return min_int(TILE, beam->frontier.count - first);
}

static void add_scores(const Beam *beam, int node, int first_place, int end_place) {
    for (int first = 0; first < beam->frontier.count; first += TILE) {
        const int lanes = take_tile(beam, first);
        for (int place = first_place; place < end_place; place++)
            guide_score(beam->guide, node, place, beam->inputs, beam->own[SCORE] + first, lanes);
    }
}

static int choose_all(const Beam *beam) {
    for (int i = 0; i < beam->frontier.count; i++)
        beam->frontier.chosen[i] = i;
    return beam->frontier.count;
}

static void make_room(Beam *beam, int branches) {
    const int room = beam->frontier.capacity / branches;
    if (beam->frontier.count > room)
        frontier_keep_best(&beam->frontier, choose_all(beam), room, beam->own[SCORE]);
}

/* Whether the step is the first in one of the phases of a dwell time. */
static bool may_switch(const Beam *beam, int node, const Variable *control) {
    if (node == 0 || beam->options.phases == 0 ||
        timeline_is_junction(beam->shooting->scenario->timeline, node - 1))
        return true;
    const double *w = beam->guide->w, start = shooting_time(beam->shooting, w, 0),
                 rate = beam->options.phases / control->min_dwell;
    return floor((shooting_time(beam->shooting, w, node) - start) * rate + DWELL_ROUNDING) >
           floor((shooting_time(beam->shooting, w, node - 1) - start) * rate + DWELL_ROUNDING);
}

/* Gives a plan one of a control's values. Bounds win over the dwell time, but that counts as a violation. */
static void set_value(const Beam *beam, int node, int index, int value, Rows labels, int release, int lane) {
    const Variable *control = control_of(beam->shooting, index);
    Rows controls = beam->frontier.rows + beam->program->states;
    controls[index][lane] = control->values[value];
    for (int i = 0; i < weight_count(control); i++)
        controls[control->first_weight + i][lane] = value == i + 1;
    const int memory = beam->shooting->memory[index];
    if (node == 0 && memory && isnan(beam->shooting->scenario->applied[index]))
        beam->frontier.rows[memory][lane] = control->values[value];
    if (!labels)
        return;
    if (labels[0][lane] != value && labels[0][lane] != ANY_VALUE) {
        beam->own[VIOLATION][lane] += labels[1][lane] > node;
        labels[1][lane] = release;
    }
    labels[0][lane] = value;
    labels[1][lane] = greater(labels[1][lane], node + 1);
}

static ValueRange allowed_values(const Beam *beam, int node, int index) {
    const Variable *control = control_of(beam->shooting, index);
    const int at = (beam->program->states + index) * beam->program->stride + node;
    return values_within(control, (Interval){beam->program->lower[at], beam->program->upper[at]});
}

/* Those of the allowed that a plan which is free to change tries. */
static ValueRange tried_values(const Beam *beam, int node, int index, ValueRange allowed) {
    const double *values = control_of(beam->shooting, index)->values;
    const double followed =
        beam->options.followed ? sequence_at(beam->options.followed, beam->shooting, index, node) : NAN;
    for (int i = allowed.first; i < allowed.end; i++)
        if (values[i] == followed)
            return (ValueRange){i, i + 1};
    return allowed;
}

/* Each plan goes on with every value that a control may take. `labels` is NULL if that has no dwell time. */
static void branch(Beam *beam, int node, int index, Rows labels) {
    const Variable *control = control_of(beam->shooting, index);
    const ValueRange allowed = allowed_values(beam, node, index),
                     range = tried_values(beam, node, index, allowed);
    Frontier *frontier = &beam->frontier;
    make_room(beam, range.end - range.first);
    const int release = node_after(beam, node, control->min_dwell, control->min_dwell);
    const bool closed = labels && !may_switch(beam, node, control);
    int count = 0, *values = frontier->chosen + frontier->capacity;
    for (int lane = 0; lane < frontier->count; lane++) {
        const int now = labels && (closed || labels[1][lane] > node) ? (int)labels[0][lane] : ANY_VALUE;
        const bool kept = now >= allowed.first && now < allowed.end;
        for (int value = kept ? now : range.first; value < (kept ? now + 1 : range.end); value++) {
            frontier->chosen[count] = lane;
            values[count++] = value;
        }
    }
    frontier_gather(frontier, count);
    for (int lane = 0; lane < count; lane++)
        set_value(beam, node, index, values[lane], labels, release, lane);
}

static void copy_solution(const Beam *beam, int node, int first_place, int end_place) {
    for (const int *row = beam->guide->order + first_place; row < beam->guide->order + end_place; row++)
        row_fill(beam->frontier.rows[*row], beam->frontier.count,
                 program_row(beam->program, beam->guide->w, *row)[node]);
}

/* Returns the place of the first continuous control. */
static int choose_values(Beam *beam, int node) {
    const SystemSpec *spec = &beam->shooting->scenario->system->spec;
    int place = beam->program->states, scored = place;
    Rows labels = beam->own + LABELS;
    for (int i = 0; i < spec->control_count; i++) {
        const Variable *control = &spec->controls[i];
        if (control->value_count == 0)
            continue;
        add_scores(beam, node, scored, place);
        if (control_is_idle(beam->shooting, i, node))
            copy_solution(beam, node, place, place + 1 + weight_count(control));
        else
            branch(beam, node, i, control->min_dwell > 0 ? labels : NULL);
        labels += control->min_dwell > 0 ? 2 : 0;
        scored = place;
        place += 1 + weight_count(control);
    }
    return place;
}

/* Of the tile that was taken, which starts at lane `first`. */
static void run_term(const Beam *beam, int t, int node, int first, int lanes) {
    const Program *program = beam->program;
    const Term *term = &program->terms[t];
    if (!term->map)
        return;
    double *costs = beam->own[COST] + first, *violations = beam->own[VIOLATION] + first;
    for (int i = 0; i < beam->size; i++)
        row_pad(beam->inputs[i], lanes);
    kernel_run(term->map->evaluate, beam->inputs, beam->outputs, round_up(lanes, LANE_BLOCK));
    for (int lane = 0; lane < lanes; lane++)
        costs[lane] += beam->outputs[term->constraints][lane];
    for (int i = 0, own = node - term->first_node; i < term->constraints; i++)
        if (t == TERM_STEP) {
            row_copy(beam->inputs[i], beam->outputs[i], (size_t)lanes);
            /* A bound that is a row would show only a step later, when the plan has displaced a sound one. */
            merit_add_violation(guide_state_bounds(beam->guide, i, node),
                                *program_row(program, program->scale, i), beam->outputs[i], violations,
                                lanes);
            merit_add_limit(program, i * program->stride + node + 1, 0, beam->outputs[i], costs, violations,
                            lanes);
        } else {
            merit_add_row(beam->shooting, t, i, own, beam->outputs[i], costs, violations, lanes);
        }
}

static void spread_data(const Beam *beam, int node) {
    for (int i = 0; i < beam->shooting->data.count; i++)
        row_fill(beam->inputs[beam->size + i], min_int(TILE, round_up(beam->frontier.count, LANE_BLOCK)),
                 beam->shooting->data.items[i][node]);
}

/* The guide does not know what later values will rule out, such as charging while a plant is off. So each
 * plan gets a twin, in the lanes from the returned one on, whose continuous controls stray at random. */
static int add_twins(Beam *beam) {
    make_room(beam, 2);
    const int count = beam->frontier.count;
    for (int i = 0; i < 2 * count; i++)
        beam->frontier.chosen[i] = i % count;
    frontier_gather(&beam->frontier, 2 * count);
    return count;
}

static void steer(Beam *beam, int node, int place, int first_twin, int lanes) {
    double offsets[TILE];
    for (int lane = 0; lane < lanes; lane++) {
        const double draw = lane < first_twin ? 0 : random_uniform(&beam->random, -1, 1);
        offsets[lane] = draw * fabs(draw); /* mostly small */
    }
    guide_steer(beam->guide, node, place, offsets, beam->inputs, lanes);
}

static void advance(Beam *beam, int node) {
    for (int lane = 0; lane < beam->frontier.count; lane++)
        beam->own[PARENT][lane] = lane;
    const int continuous = choose_values(beam, node), twins = continuous < beam->size ? add_twins(beam) : 0;
    spread_data(beam, node);
    for (int first = 0; first < beam->frontier.count; first += TILE) {
        const int lanes = take_tile(beam, first);
        for (int place = continuous; place < beam->size; place++)
            steer(beam, node, place, twins - first, lanes);
        run_term(beam, TERM_PATH, node, first, lanes);
        run_term(beam, TERM_STEP, node, first, lanes);
    }
}

static void score_so_far(const Beam *beam) {
    for (int lane = 0; lane < beam->frontier.count; lane++)
        beam->own[SCORE][lane] = beam->own[COST][lane] + beam->options.price * beam->own[VIOLATION][lane];
}

/* Chooses the plans that are defined and, if there are enough that break their limits least, only those. */
static int choose_viable(const Beam *beam) {
    const double *scores = beam->own[SCORE], *violations = beam->own[VIOLATION];
    double least = INFINITY;
    int sound = 0, count = 0;
    for (int lane = 0; lane < beam->frontier.count; lane++)
        if (isfinite(scores[lane]))
            least = lesser(violations[lane], least);
    for (int lane = 0; lane < beam->frontier.count; lane++)
        sound += violations[lane] == least;
    const double most = beam->strict && 4 * sound >= beam->options.width ? least : INFINITY;
    for (int lane = 0; lane < beam->frontier.count; lane++)
        if (isfinite(scores[lane]) && violations[lane] <= most)
            beam->frontier.chosen[count++] = lane;
    return count;
}

static void thin(Beam *beam, int node) {
    score_so_far(beam);
    add_scores(beam, node, 0, beam->program->states);
    const int count = choose_viable(beam), width = beam->options.width;
    const Likeness likeness = {beam->frontier.rows, beam->least_cells, beam->program->states,
                               beam->own + LABELS, beam->label_count};
    frontier_thin(&beam->frontier, count, width + (int)(beam->options.merging * max_int(count - width, 0)),
                  width, likeness, beam->own[SCORE]);
}

static double *history_row(const Beam *beam, int node, int row) {
    return beam->history + ((size_t)node * beam->size + row) * beam->options.width;
}

static void record(const Beam *beam, int node) {
    for (int i = 0; i < beam->size; i++)
        row_copy(history_row(beam, node, i), beam->frontier.rows[i], (size_t)beam->frontier.count);
    for (int lane = 0; lane < beam->frontier.count; lane++)
        beam->parents[(size_t)node * beam->options.width + lane] = (int)beam->own[PARENT][lane];
}

/* Leaves only the best of the plans that have come through the last step. */
static void finish(Beam *beam) {
    spread_data(beam, beam->program->stages);
    for (int first = 0; first < beam->frontier.count; first += TILE)
        run_term(beam, TERM_END, beam->program->stages, first, take_tile(beam, first));
    score_so_far(beam);
    frontier_keep_best(&beam->frontier, choose_viable(beam), 1, beam->own[SCORE]);
}

static void trace_back(const Beam *beam, double *w) {
    const Program *program = beam->program;
    for (int k = program->stages - 1, lane = 0; k >= 0; k--) {
        for (int i = 0; i < beam->size; i++)
            program_row(program, w, i)[k + (i < program->states)] = history_row(beam, k, i)[lane];
        lane = beam->parents[(size_t)k * beam->options.width + lane];
    }
    for (int i = 0; i < program->states; i++)
        *program_row(program, w, i) = *program_row(program, beam->guide->w, i);
    const Scenario *scenario = beam->shooting->scenario;
    for (int i = 0; i < scenario->system->spec.control_count; i++)
        if (beam->shooting->memory[i] && isnan(scenario->applied[i]) &&
            scenario->system->spec.controls[i].value_count > 0)
            *program_row(program, w, beam->shooting->memory[i]) = *shooting_control(beam->shooting, w, i);
}

bool beam_search(Arena *arena, const Shooting *shooting, const Guide *guide, const Held *held,
                 BeamOptions options, double *w) {
    const ArenaMark mark = arena_mark(arena);
    const int stages = shooting->program->stages;
    Beam beam = create(arena, shooting, options.width);
    beam.guide = guide;
    beam.options = options;
    beam.strict = options.price == INFINITY;
    beam.options.price = (beam.strict ? PROHIBITIVE : options.price) * guide->stage_cost * stages;
    start(&beam, held);
    for (int k = 0; k < stages && beam.frontier.count > 0; k++) {
        advance(&beam, k);
        if (k + 1 < stages)
            thin(&beam, k + 1);
        else
            finish(&beam);
        record(&beam, k);
    }
    if (beam.frontier.count > 0)
        trace_back(&beam, w);
    arena_rewind(arena, mark);
    return beam.frontier.count > 0;
}
