#include "api/policy.h"

#include "api/model.h"
#include "api/vectors.h"
#include "base/capacity.h"
#include "base/numbers.h"
#include "common/json_write.h"

/* A state and its side of the box, or a control with its bounds and its network. */
typedef struct {
    const char *name;
    Interval range;
    double offset, scale;
    Layer *layers;
    int layer_count;
} PolicyVariable;

typedef struct {
    double horizon;
    PolicyVariable *states, *controls;
    int state_count, control_count;
} PolicyDocument;

static void begin_variable(Text *out, const char *name, Interval range) {
    json_begin_object(out, NULL);
    json_string(out, "name", name);
    json_number(out, "min", range.min);
    json_number(out, "max", range.max);
}

bool policy_export(Arena *arena, const System *system, const PlanLaw *law, NewDocument *document,
                   Error *error) {
    static const char *const SUMMARISED[] = {"system", "horizon", "residual", "states"};
    const Policy *policy = law->policy;
    Text out = {.arena = arena};
    json_begin_object(&out, NULL);
    json_string(&out, "system", system->spec.name);
    json_number(&out, "horizon", policy->box[policy->states].max);
    json_number(&out, "residual", law->residual);
    json_begin_array(&out, "states");
    for (int i = 0; i < policy->states; i++) {
        begin_variable(&out, system->spec.states[i].name, policy->box[i]);
        json_end_object(&out);
    }
    json_end_array(&out);
    json_begin_array(&out, "controls");
    for (int i = 0; i < policy->controls; i++) {
        begin_variable(&out, system->spec.controls[i].name, policy->bounds[i]);
        json_number(&out, "offset", *policy->networks[i].output_offset);
        json_number(&out, "scale", *policy->networks[i].output_scale);
        write_layers(&out, &policy->networks[i]);
        json_end_object(&out);
    }
    json_end_array(&out);
    json_end_object(&out);
    const cJSON *json = json_parse(arena, text_string(&out), out.size, error);
    if (json)
        *document = new_document(arena, DOCUMENT_POLICY, new_id(arena, "policy"), json,
                                 NAMES(SUMMARISED, COUNT_OF(SUMMARISED)));
    return json != NULL;
}

static bool read_variable(Reading in, void *value) {
    static const Field VARIABLE[] = {
        {"name", read_text, AT(PolicyVariable, name)},
        {"min", read_number, AT(PolicyVariable, range.min)},
        {"max", read_number, AT(PolicyVariable, range.max)},
        {"offset", read_number, AT(PolicyVariable, offset)},
        {"scale", read_number, AT(PolicyVariable, scale)},
        {"layers", read_layer, ARRAY_AT(PolicyVariable, layers, layer_count, MAX_LAYERS)},
    };
    *(PolicyVariable *)value = (PolicyVariable){.range = {-INFINITY, INFINITY}};
    return read_fields(in, FIELDS(VARIABLE), value);
}

static const Field POLICY[] = {
    {.name = "system"},
    {.name = "residual"},
    {"horizon", read_positive, AT(PolicyDocument, horizon)},
    {"states", read_variable, ARRAY_AT(PolicyDocument, states, state_count, MAX_STATES)},
    {"controls", read_variable, ARRAY_AT(PolicyDocument, controls, control_count, MAX_CONTROLS)},
};

static Policy restore(Arena *arena, const PolicyDocument *stored) {
    const int n = stored->state_count, m = stored->control_count;
    const Policy policy = {n, m, NEW(arena, Interval, n + 1), NEW(arena, Interval, m),
                           NEW(arena, Network, m)};
    for (int i = 0; i < n; i++)
        policy.box[i] = stored->states[i].range;
    policy.box[n] = (Interval){0, stored->horizon};
    for (int i = 0; i < m; i++) {
        const PolicyVariable *control = &stored->controls[i];
        policy.bounds[i] = control->range;
        policy.networks[i] = perceptron_over(arena, policy.box, n + 1, control->offset, control->scale);
        policy.networks[i].layers = control->layers;
        policy.networks[i].layer_count = control->layer_count;
    }
    return policy;
}

static bool read_question(Reading in, Names states, double **state, double *time) {
    static const Field QUESTION[] = {
        {.name = "state", .required = true},
        {"time", read_number, .required = true},
    };
    static const Field STATE = {"state", read_number, .item_size = sizeof(double)};
    if (!read_fields(in, FIELDS(QUESTION), time) || !read_vector_by_name(in, &STATE, states, "state", state))
        return false;
    for (int i = 0; i < states.count; i++)
        if (isnan((*state)[i]))
            return error_invalid(in.error, "state", "the state lacks '%s'; add it", names_at(states, i));
    return true;
}

bool policy_answer(Reading question, const cJSON *document, Text *reply) {
    Arena *arena = question.arena;
    PolicyDocument stored = {0};
    double *state, time;
    if (!read_fields(reading_at(question, document), FIELDS(POLICY), &stored) ||
        !read_question(question, NAMES(stored.states, stored.state_count), &state, &time))
        return false;
    const Policy policy = restore(arena, &stored);
    const PolicyEvaluator evaluator = policy_evaluator_create(arena, &policy);
    double *controls = NEW(arena, double, policy.controls);
    policy_evaluate_point(&evaluator, state, clamp(time, 0, stored.horizon), controls);

    bool inside = time >= 0 && time <= stored.horizon;
    for (int i = 0; i < policy.states; i++)
        inside &= state[i] >= policy.box[i].min && state[i] <= policy.box[i].max;
    json_begin_object(reply, NULL);
    write_vector_by_name(reply, "control", NAMES(stored.controls, stored.control_count), controls);
    json_bool(reply, "inside", inside);
    json_end_object(reply);
    return true;
}
