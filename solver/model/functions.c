#include "model/functions.h"

static bool check_declared(const LearnedFunction *function, const SystemSpec *spec, Error *error) {
    const int index =
        function->table
            ? names_require(NAMES(spec->tables, spec->table_count), function->name, "table", error)
            : names_require(NAMES(spec->functions, spec->function_count), function->name, "function", error);
    if (index < 0)
        return false;
    const int arguments =
        function->table ? spec->tables[index].table->dimensions : spec->functions[index].arguments;
    return arguments == learned_arguments(function) ||
           error_set(error, ERROR_INVALID, "the system's '%s' has %d argument%s, and the model's has %d",
                     function->name, arguments, arguments == 1 ? "" : "s", learned_arguments(function));
}

static bool check_compiled(const LearnedFunction *function, const System *system, Error *error) {
    const LearnedFunction *own = system_function(system, function->name);
    const bool serves = own && (own->variable ? learned_same_shape(own, function)
                                              : own->table == function->table &&
                                                    own->network.layers == function->network.layers);
    return serves ||
           error_set(error, ERROR_INVALID, "'%s' must have the %s that it has in the request's own model",
                     function->name, function->table ? "knots" : "layers");
}

/* The first function that is called, and not given; or NULL. */
static const char *find_missing(Names given, bool with_dynamics, const System *system) {
    for (int i = 0; i < system->argument_count; i++) {
        const CallArgument *argument = &system->arguments[i];
        const bool is_table =
            names_find(NAMES(system->spec.tables, system->spec.table_count), argument->function) >= 0;
        if (!is_table && names_find(given, argument->function) < 0 &&
            (with_dynamics || argument->beside_dynamics))
            return argument->function;
    }
    return NULL;
}

bool functions_check(const LearnedFunction *functions, int count, bool with_dynamics, const System *system,
                     Error *error) {
    for (const LearnedFunction *own = functions; own < functions + count; own++)
        if (!check_declared(own, &system->spec, error) || !check_compiled(own, system, error)) {
            error_in_field(error, own->name);
            error_in_field(error, own->table ? "tables" : "functions");
            return error_in_field(error, "model");
        }
    const char *missing = find_missing(NAMES(functions, count), with_dynamics, system);
    return !missing ||
           error_invalid(error, "model",
                         "the system's function '%s' is unknown, and needs a parametric model that gives it; "
                         "train one with \"fit\": {\"%s\": {}}",
                         missing, missing);
}
