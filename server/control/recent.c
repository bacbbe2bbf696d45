#include "control/recent.h"

#include <stdio.h>

#include "api/controller.h"
#include "api/step.h"
#include "api/vectors.h"
#include "bounds.h"
#include "common/json_write.h"

typedef struct {
    ControllerReply reply; /* without its arrays */
    bool measured;         /* and so the state is an estimate */
    char reason[400];
} RecentStep;

/* A ring, in which step i is at i % RECENT_STEPS. */
struct RecentSteps {
    const System *system;
    long count;
    RecentStep steps[RECENT_STEPS];
    double *points; /* per step: the state, the control, and any measurements */
};

static int measurable_count(const System *system) {
    return system->spec.state_count + system->spec.output_count;
}

static size_t point_width(const System *system) {
    return (size_t)system->first_setting + (size_t)measurable_count(system);
}

static double *point_of(const RecentSteps *recent, long step) {
    return recent->points + step % RECENT_STEPS * point_width(recent->system);
}

RecentSteps *recent_create(Arena *arena, const System *system) {
    RecentSteps *recent = NEW(arena, RecentSteps, 1);
    recent->system = system;
    recent->points = NEW(arena, double, RECENT_STEPS *point_width(system));
    return recent;
}

void recent_add(RecentSteps *recent, const ControllerStep *step, const ControllerReply *reply) {
    const System *system = recent->system;
    double *point = point_of(recent, recent->count);
    row_copy(point, step->state ? step->state : reply->estimate, system->spec.state_count);
    row_copy(point + system->first_control, reply->control, system->spec.control_count);
    if (step->measurements)
        row_copy(point + system->first_setting, step->measurements, measurable_count(system));
    RecentStep *kept = &recent->steps[recent->count++ % RECENT_STEPS];
    kept->reply = (ControllerReply){.status = reply->status,
                                    .time = reply->time,
                                    .cold = reply->cold,
                                    .iterations = reply->iterations,
                                    .solve_ms = reply->solve_ms,
                                    .wait_ms = reply->wait_ms};
    kept->measured = step->measurements != NULL;
    kept->reason[0] = '\0';
    if (reply->reason)
        snprintf(kept->reason, sizeof kept->reason, "%s", reply->reason);
}

RecentSteps *recent_copy(Arena *arena, const RecentSteps *recent) {
    RecentSteps *copy = COPY(arena, RecentSteps, recent, 1);
    copy->points = COPY(arena, double, recent->points, RECENT_STEPS *point_width(recent->system));
    return copy;
}

static void write_step(Text *out, const RecentSteps *recent, long step) {
    const System *system = recent->system;
    const RecentStep *kept = &recent->steps[step % RECENT_STEPS];
    const double *point = point_of(recent, step);
    ControllerReply reply = kept->reply;
    reply.control = point + system->first_control;
    reply.reason = kept->reason[0] ? kept->reason : NULL;
    json_begin_object(out, NULL);
    write_step_outcome(out, system, &reply);
    write_vector_by_name(out, kept->measured ? "estimate" : "state", system_states(system), point);
    if (kept->measured) {
        const Names names = measurable_names(out->arena, system);
        json_begin_object(out, "measurements");
        for (int i = 0; i < names.count; i++)
            if (!isnan(point[system->first_setting + i]))
                json_number(out, names_at(names, i), point[system->first_setting + i]);
        json_end_object(out);
    }
    json_end_object(out);
}

void recent_write(Text *out, const char *name, const RecentSteps *recent) {
    const long count = recent ? recent->count : 0;
    json_begin_array(out, name);
    for (long step = count > RECENT_STEPS ? count - RECENT_STEPS : 0; step < count; step++)
        write_step(out, recent, step);
    json_end_array(out);
}
