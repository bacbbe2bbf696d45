#include "search/improve.h"

#include "search/local.h"
#include "search/moves.h"
#include "transcribe/guess.h"

/* Each round frees the controls that the last one made worth moving; a chain of more is rare. */
enum { MOST_IMPROVEMENTS = 8 };
static const double MOVED_MU = 1e-4; /* a barrier that does not push a moved control back */

typedef enum { MOVE_FAILED, MOVE_UNDONE, MOVE_KEPT } MoveResult;

static MoveResult try_moved(Search *search, Candidate *best, const double *start) {
    if (local_is_spent(search))
        return MOVE_FAILED;
    const ArenaMark mark = arena_mark(search->arena);
    const SavedScales scales = local_save_scales(search);
    Candidate moved = local_restart(search, start, best->solver);
    moved.point.mu = MOVED_MU;
    local_descend(search, &moved, PATIENT);
    const bool better = local_is_cheaper(search, &moved, best) || moved.outcome.status == NLP_UNBOUNDED;
    if (better)
        local_adopt(best, &moved);
    else
        local_restore_scales(search, scales);
    arena_rewind(search->arena, mark);
    /* That a solver which is drawn to any stationary point comes back proves nothing. */
    const bool undone = nlp_is_solved(moved.outcome.status) && !SOLVERS[moved.solver].finds_saddles;
    return better ? MOVE_KEPT : undone ? MOVE_UNDONE : MOVE_FAILED;
}

/* Copies `w`, with every control moved by a fraction of its first scale. */
static void shift_controls(const Program *program, const double *w, double fraction, double *shifted) {
    memcpy(shifted, w, (size_t)program->first_value * sizeof(double));
    for (int at = program->states * program->stride; at < program->first_value; at++)
        shifted[at] = clamp(w[at] + fraction * program->first_scales[at / program->stride],
                            program->lower[at], program->upper[at]);
}

/* Whether any of the starts led to a better solution. */
static bool follow_moves(Search *search, Candidate *candidate, BetterStarts starts) {
    if (starts.far && try_moved(search, candidate, starts.far) == MOVE_KEPT)
        return true;
    const MoveResult near = starts.near ? try_moved(search, candidate, starts.near) : MOVE_UNDONE;
    if (near == MOVE_FAILED)
        candidate->outcome.status = NLP_APPROXIMATE;
    if (near == MOVE_KEPT || !starts.flat)
        return near == MOVE_KEPT;
    double *aside = COPY(search->arena, double, candidate->point.w, search->shooting->program->first_value);
    guess_perturb(search->shooting, DETOUR, &search->random, aside);
    if (try_moved(search, candidate, aside) == MOVE_KEPT)
        return true;
    /* A product of odd order, such as u^2*w, falls when all its factors move one way or all the other. */
    bool doubtful = false;
    for (int sign = 1; sign >= -1; sign -= 2) {
        shift_controls(search->shooting->program, candidate->point.w, sign * DETOUR, aside);
        const MoveResult shifted = try_moved(search, candidate, aside);
        if (shifted == MOVE_KEPT)
            return true;
        doubtful |= shifted == MOVE_FAILED;
    }
    if (doubtful)
        candidate->outcome.status = NLP_APPROXIMATE;
    return false;
}

void search_improve(Search *search, Candidate *candidate, bool warm) {
    bool improved = true;
    for (int round = 0; improved && nlp_is_solved(candidate->outcome.status); round++) {
        const ArenaMark mark = arena_mark(search->arena);
        const BetterStarts starts = moves_find(search->arena, search->shooting, &candidate->point, warm);
        if (round == MOST_IMPROVEMENTS && starts.near)
            candidate->outcome.status = NLP_APPROXIMATE;
        improved = round < MOST_IMPROVEMENTS && follow_moves(search, candidate, starts);
        arena_rewind(search->arena, mark);
    }
}
