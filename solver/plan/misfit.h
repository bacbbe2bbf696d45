/* How far the spread tables of a request are from the held ones, along its plan. */
#pragma once

#include "kinks/switching.h"
#include "planner/result.h"

typedef struct {
    double mean;        /* the worst table's difference, over time and relative to its size */
    double not_sliding; /* the same, without the tables along whose jumps a state may be sliding */
    TableList coarse;   /* all but those that are as good as held with the widest spread */
    double pace;        /* the most cells that an argument of those moves within a step */
} Misfit;

/* The list stays in the arena. */
Misfit misfit_measure(Arena *arena, const PlanRequest *request, const Plan *plan);
