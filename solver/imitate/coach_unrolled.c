/* Algorithm 7 of Howe (2021). No plan is ever solved: each update takes a few more iterations of
 * extragradient from where the last one ended, back-propagates through them, and takes a step of Adam. Each
 * stage goes back to the first guess. */
#include <string.h>

#include "base/numbers.h"
#include "data/moments.h"
#include "imitate/coach.h"
#include "optimize/descent.h"
#include "sensitivity/unrolled.h"

enum { STAGES = 15, DEFAULT_UPDATES = 1500, LOOKAHEAD = 5 };
static const double PARAMETER_RATE = 0.03, WEIGHT_RATE = 0.02, LAST_SHARE = 0.01;

static PrimalDualState begin(const Troupe *troupe, Rehearsal *rehearsal, const NlpOptions *options) {
    memcpy(rehearsal->point.w, rehearsal->sketch, (size_t)rehearsal->point.variable_count * sizeof(double));
    rehearsal_scale(troupe->arena, rehearsal, &rehearsal->point);
    return primal_dual_begin(troupe->arena, rehearsal->nlp, options, &rehearsal->point);
}

/* False if the play left where the functions are defined. */
static bool add_gradient(const Troupe *troupe, const Rehearsal *rehearsal, PrimalDualState *game,
                         Moments *misses, double *gradient) {
    const Pupil *pupil = troupe->pupil;
    const Unrolled *unrolled = iterate_differentiate(&game->iterate) && primal_dual_refresh(game)
                                   ? unrolled_run(troupe->arena, game, LOOKAHEAD)
                                   : NULL;
    if (!unrolled)
        return false;
    double *slopes = NEW(troupe->arena, double, rehearsal->nlp->variable_count);
    for (const Aim *aim = rehearsal->shown.items; aim < rehearsal->shown.items + rehearsal->shown.count;
         aim++) {
        const double miss = aim->gain * (game->iterate.w[aim->at] - aim->wanted);
        moments_add(misses, square(miss));
        slopes[aim->at] = aim->gain * miss;
    }
    const double *own = unrolled_pull_back(troupe->arena, unrolled, rehearsal->kkt, slopes) +
                        pupil->request->system->spec.state_count;
    double total = 0;
    for (int i = 0; i < pupil->count; i++)
        total += own[i];
    for (int i = 0; isfinite(total) && i < pupil->count; i++)
        gradient[i] += pupil_slope(pupil, i) * own[i];
    return isfinite(total);
}

/* False once a play has failed, which only a fresh start can mend. */
static bool update(Troupe *troupe, PrimalDualState *games, Descent *descent, double rate) {
    const Pupil *pupil = troupe->pupil;
    const ArenaMark mark = arena_mark(troupe->arena);
    double *gradient = NEW(troupe->arena, double, pupil->count);
    Moments misses = {0};
    bool played = true;
    for (int i = 0; played && i < troupe->count; i++) {
        const ArenaMark part = arena_mark(troupe->arena);
        played = !monitor_stopped(troupe->monitor) &&
                 add_gradient(troupe, troupe->items[i], &games[i], &misses, gradient);
        troupe->items[i]->point.warm = played;
        troupe->record->solves++;
        arena_rewind(troupe->arena, part);
    }
    troupe->record->failed_solves += !played && !monitor_stopped(troupe->monitor);
    if (played) {
        descent_step(descent, rate, gradient, pupil->x);
        for (int i = 0; pupil->lower && i < pupil->count; i++)
            pupil->x[i] = clamp(pupil->x[i], pupil->lower[i], pupil->upper[i]);
        troupe_set(troupe, pupil->x);
        coach_note(troupe, sqrt(misses.mean));
    }
    arena_rewind(troupe->arena, mark);
    return played;
}

bool coach_unrolled(Troupe *troupe, int stage) {
    const Pupil *pupil = troupe->pupil;
    const MinibatchOptions asked = pupil->request->minibatch;
    const long updates = asked.updates ? asked.updates : DEFAULT_UPDATES;
    const double first_rate = asked.learning_rate > 0   ? asked.learning_rate
                              : pupil->unknowns.weights ? WEIGHT_RATE
                                                        : PARAMETER_RATE;
    if (stage >= STAGES)
        return false;
    const ArenaMark mark = arena_mark(troupe->arena);
    const NlpOptions options = {0};
    PrimalDualState *games = NEW(troupe->arena, PrimalDualState, troupe->count);
    for (int i = 0; i < troupe->count; i++)
        games[i] = begin(troupe, troupe->items[i], &options);
    Descent descent = descent_create(troupe->arena, DESCENT_ADAM, pupil->count);
    for (long i = updates * stage / STAGES; i < updates * (stage + 1) / STAGES; i++)
        if (!update(troupe, games, &descent, first_rate * pow(LAST_SHARE, (double)i / (double)updates)))
            break;
    arena_rewind(troupe->arena, mark);
    return true;
}
