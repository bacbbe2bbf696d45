/* The calls of delay() in a system. Each stands for a further setting of the system, which no request gives:
 * whoever runs the system fills it with the control or input as it was that long ago. */
#pragma once

#include "parse/parse.h"

enum { NOT_DELAYED = -1 };

typedef struct {
    const char *name;   /* of its setting, such as "delay(u, 10)" */
    int control, input; /* what it delays: one is NOT_DELAYED, and an input counts among the settings */
    Node time;          /* in the graph of the dead times */
    int value;          /* the setting that has its value, as far as that is known beforehand */
    /* For a control, a second setting: how many steps ago a plan chose what arrives, or LAG_KNOWN while
     * `value` holds. */
    int lag;
} Delay;

enum { LAG_KNOWN = -1 };

typedef struct {
    Delay *items;
    int count, capacity;
    Graph *times;      /* its inputs are the system's parameters */
    int setting_count; /* that they add */
} Delays;

/* A system is parsed once to find its delays and, if it has any, again with their settings. */
typedef struct {
    Arena *arena;
    Delays *delays;
    Names controls, parameters, inputs;
    int first_control, time_symbol; /* the symbols of those are in between, and then the delays' */
} DelayScope;

/* The scope must last as long as the function. */
Function delay_function(DelayScope *scope);

/* Whether a node is there only to show that a delay depends on its control, and is no use of that control's
 * present value. */
bool delay_is_marker(const Graph *graph, Node node);

/* A dead time per delay, from a value per parameter. */
void delays_evaluate(const Delays *delays, const double *parameters, double *times);
/* Whether a dead time depends on this setting. */
bool delays_use_parameter(const Delays *delays, int setting);
bool delays_have_control(const Delays *delays, int control);
/* The delay of a control or an input whose time is this number, or NULL. */
const Delay *delays_find(const Delays *delays, int control, int input, double time);
/* The first delay of a control, or NULL. */
const Delay *delays_first_of_control(const Delays *delays);
/* The dead times must not be negative, and must be whole numbers in a discrete system. */
bool delays_check_times(const Delays *delays, const double *times, bool discrete, Error *error);
