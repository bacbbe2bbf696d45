#include "api/margins.h"

#include "base/numbers.h"
#include "common/json_write.h"

/* The field of a system that states the limit. */
static const char *kind_name(const Margin *margin) {
    static const char *const NAMES_BY_KIND[] = {[ROW_CONSTRAINT] = "constraint",
                                                [ROW_TERMINAL_CONSTRAINT] = "terminal_constraint",
                                                [ROW_FINAL] = "final",
                                                [ROW_BOUNDS] = "min",
                                                [ROW_RATE] = "max_rate"};
    const ConstraintKind kind = margin->variable ? ROW_BOUNDS : margin->kind;
    return kind == ROW_BOUNDS && margin->upper ? "max" : NAMES_BY_KIND[kind];
}

static bool is_limit(const Margin *margin) {
    return margin->text != NULL;
}

static bool gave_way(const Margin *margin) {
    return margin->penalty > 0 && margin->least < 0 && margin_is_broken(margin);
}

/* An algebraic variable's bounds are constraints to the solver, so they are read from the system. */
static Interval bounds_of(const SystemSpec *spec, const Margin *margin) {
    const int at =
        margin->variable ? names_find(NAMES(spec->algebraic, spec->algebraic_count), margin->variable) : -1;
    return at < 0 ? margin->range : (Interval){spec->algebraic[at].min, spec->algebraic[at].max};
}

static void write_extent(Text *out, const System *system, const Margin *margin) {
    const MarginCurve *curve = &margin->curve;
    const Interval range = bounds_of(&system->spec, margin);
    if (range.min > -NO_REAL_BOUND)
        json_number(out, "min", range.min);
    if (range.max < NO_REAL_BOUND)
        json_number(out, "max", range.max);
    if (curve->steps == 0)
        return;
    json_begin_object(out, "curve");
    json_numbers(out, "time", curve->time, curve->steps);
    json_numbers(out, "margin", curve->margin, curve->steps);
    if (margin->kind == ROW_BOUNDS) {
        json_numbers(out, "min", curve->min, curve->steps);
        json_numbers(out, "max", curve->max, curve->steps);
    }
    json_end_object(out);
}

static void write_list(Text *out, const char *name, const System *system, const PlanCheck *check,
                       bool (*listed)(const Margin *)) {
    const int along_path = check->margins.count;
    int written = 0;
    for (int i = 0; i < along_path + check->node_margins.count; i++) {
        const Margin *margin =
            i < along_path ? &check->margins.items[i] : &check->node_margins.items[i - along_path];
        if (!listed(margin))
            continue;
        if (written++ == 0)
            json_begin_array(out, name);
        json_begin_object(out, NULL);
        json_string(out, "limit", margin->variable ? margin->variable : margin->text);
        json_string(out, "kind", kind_name(margin));
        json_number(out, "margin", margin->least);
        json_number(out, "time", margin->time);
        if (margin->scenario > 0)
            json_integer(out, "scenario", margin->scenario - 1);
        if (i < along_path && listed == is_limit)
            write_extent(out, system, margin);
        json_end_object(out);
    }
    if (written)
        json_end_array(out);
}

void write_margins(Text *out, const System *system, const PlanCheck *check) {
    write_list(out, "margins", system, check, is_limit);
    write_list(out, "gave_way", system, check, gave_way);
}
