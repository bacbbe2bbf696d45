#include "nlp/program.h"

#include "base/numbers.h"

static Term make_term(const Map *map, int first_node, int nodes, int offset, int stride) {
    return (Term){map, first_node, nodes, map ? map->outputs - 1 : 0, offset, stride};
}

Program *program_create(Arena *arena, int states, int stages, const Map *step, const Map *path,
                        const Map *end, Rows data) {
    Program *program = NEW(arena, Program, 1);
    const int stride = round_up(stages + 1, LANE_BLOCK);
    *program = (Program){.states = states,
                         .controls = step->shape.variables - states,
                         .quantities = step->shape.variables - states,
                         .stages = stages,
                         .stride = stride,
                         .data = data,
                         .first_value = step->shape.variables * stride};
    Term *terms = program->terms;
    terms[TERM_STEP] = make_term(step, 0, stages, 0, stride);
    terms[TERM_PATH] = make_term(path, 0, stages, states * stride, stride);
    terms[TERM_END] = make_term(end, stages, 1, term_row(&terms[TERM_PATH], terms[TERM_PATH].constraints), 1);
    program->constraint_count = round_up(term_row(&terms[TERM_END], terms[TERM_END].constraints), LANE_BLOCK);
    program->variable_count = program->constraint_count + program->controls * stride;

    program->lower = NEW(arena, double, program->variable_count);
    program->upper = NEW(arena, double, program->variable_count);
    program->scale = RESERVE(arena, double, program->variable_count);
    program->first_scales = NEW(arena, double, step->shape.variables);
    program->pushes = NEW(arena, double, step->shape.variables);
    row_fill(program->scale, program->variable_count, 1);
    for (int row = 0; row < step->shape.variables; row++) {
        row_fill(program_row(program, program->lower, row), program_row_nodes(program, row), -INFINITY);
        row_fill(program_row(program, program->upper, row), program_row_nodes(program, row), INFINITY);
    }
    return program;
}
