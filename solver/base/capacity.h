/* The largest inputs that the library accepts. docs/limits.md lists them for users. */
#pragma once

enum {
    MAX_STATES = 512,
    MAX_CONTROLS = 64,
    MAX_CONTROL_VALUES = 128,
    MAX_ALGEBRAIC = 1024,          /* variables, and as many equations */
    MAX_ELIMINATION_WORK = 100000, /* in solving those that are coupled: a full matrix of 66 rows */
    MAX_PARAMETERS = 2000,         /* inputs included */
    MAX_DESIGN_PARAMETERS = 256,   /* among those; each is a state of a plan */
    MAX_DEFINITIONS = 5000,
    MAX_TABLES = 1000,
    MAX_TABLE_VALUES = 2000000, /* in one */
    MAX_FUNCTIONS = 64,         /* unknown ones */
    MAX_FUNCTION_ARGUMENTS = 16,
    MAX_OUTPUTS = 256,
    MAX_CONSTRAINTS = 512, /* along the path, and again at its end */
    MAX_PHASES = 1000,
    MAX_NAME_LENGTH = 64,
    MAX_EXPRESSION_LENGTH = 100000,
    MAX_EXPRESSION_DEPTH = 200,  /* of brackets, calls, signs and powers */
    MAX_GRAPH_NODES = 2000000,   /* operations in a system's equations and their derivatives */
    MAX_DELAYS = 256,            /* different calls of delay() */
    MAX_DELAY_OPERATIONS = 2048, /* in all their times */
    MAX_DELAY_STATES = 1024,     /* past values of controls that each step of a plan carries */
    MAX_ESTIMATOR_WINDOW = 1000, /* steps of a moving-horizon estimator */
    MAX_HISTORY = 1 << 20,       /* a controller's steps within its longest dead time */

    MAX_LAYERS = 16,
    MAX_LAYER_WIDTH = 1024,
    MAX_NETWORK_WEIGHTS = 1000000,

    MAX_STEPS = 100000,
    MAX_SEGMENT_CONTROLS = 512, /* the control values of one shooting segment */
    MAX_SUBSTEPS = 4096,
    MAX_PIECES = 1024,                /* into which events cut one step of a plan */
    MAX_EVENT_OPERATIONS = 100000000, /* in finding a run's events in t: a second or two */
    MAX_ITERATIONS = 100000,
    MAX_STARTS = 256,
    MAX_SCENARIOS = 1000,
    MAX_SCENARIO_VARIABLES = 4096, /* the states and controls of all scenarios together */
    MAX_DEMONSTRATIONS = 1000,
    MAX_SENSITIVITIES = 2000000, /* numbers in one plan's */
};
