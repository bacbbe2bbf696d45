#include "review/review.h"

#include "base/footprint.h"
#include "data/forcing.h"
#include "review/readings.h"
#include "review/smoothness.h"

/* Twice a gain in log-likelihood. A column that looks smooth ramps unless a hold gains the first; any other
 * only if a ramp gains the second, which chance gives once in a thousand. */
static const double HOLD_GAIN = 2, RAMP_GAIN = 11;
/* Losses, as shares of the spread. Below the first, a fit may differ from another only by its integration,
 * which a pause changes. Below the second, two holds both fit exactly, as they do a single sine. */
static const double EXACT = 1e-4, ROUNDING = 1e-6;
/* A ratio of losses that is more than two fits of a network differ by, or that a real pulse could cause. */
static const double FAR_WORSE = 1.2;
/* And one that a change of hold may not cost a physical model, however few of the errors are independent. */
static const double WORSE = 1.02;
/* A fit runs across pauses only while they have at most this many intervals for each row, as each costs a
 * step. */
static const double MOST_BRIDGED = 20;
static const double FEWEST_INDEPENDENT = 5; /* so that errors cut to a third are a gain, however smooth */
/* Rows per gap. Fewer may not fix the parameters well enough for a fit across the gaps to start from them. */
enum { FEWEST_FOR_WARM_START = 50 };
enum { MOST_HOLD_TRIALS = 8, OUTLIER_ROUNDS = 2 };

/* Where a fit begins: at the guess, at the fit that is kept, or at both. */
typedef enum { FROM_GUESS, FROM_KEPT, FROM_BOTH } RefitStart;

typedef struct {
    Arena *arena;
    const Records *records;
    const Pilot *pilot;
    const Monitor *monitor;
    LoggedCells outliers, faults; /* of the measurements, and of the forcing */
    Gaps gaps;
    Hold *holds; /* per item of the forcing */
    PilotFit fit;
    Arena *spare; /* for the next fit. That of one which is kept stays, since a trial may share its parts. */
    bool lacked_memory;
} Reviewer;

static int logged_count(const Records *records) {
    return records->forcing_count - records->system->delays.count;
}

static LoggedCells left_out(Arena *arena, const Reviewer *reviewer) {
    LoggedCells all = {0};
    for (int i = 0; i < reviewer->outliers.count; i++)
        *PUSH(arena, all) = reviewer->outliers.items[i];
    for (int i = 0; i < reviewer->faults.count; i++)
        *PUSH(arena, all) = reviewer->faults.items[i];
    return all;
}

static Treatment treatment_of(Arena *arena, const Reviewer *reviewer) {
    const LoggedCells cells = left_out(arena, reviewer);
    Treatment treatment = {.outliers = cells.items, .outlier_count = cells.count};
    treatment.holds = forcing_name_holds(arena, reviewer->records, reviewer->holds);
    gaps_split(arena, reviewer->gaps, &treatment);
    return treatment;
}

/* Under the treatment as it now stands. The fit lasts until the next, unless it is kept. */
static bool refit(Reviewer *reviewer, RefitStart start, PilotFit *fit) {
    const Treatment treatment = treatment_of(reviewer->spare, reviewer);
    const Pilot *pilot = reviewer->pilot;
    return pilot->fit(reviewer->spare, pilot->context, COPY(reviewer->spare, Treatment, &treatment, 1),
                      start == FROM_GUESS ? NULL : &reviewer->fit, start != FROM_KEPT, fit);
}

typedef struct {
    Reviewer *reviewer;
    RefitStart start;
    bool finite;
    PilotFit *fit;
} RefitAttempt;

static void attempt_refit(void *context) {
    RefitAttempt *attempt = context;
    attempt->finite = refit(attempt->reviewer, attempt->start, attempt->fit);
}

/* False too if there is no memory for it, or no time to finish it. The first fit then stands. */
static bool try_refit(Reviewer *reviewer, RefitStart start, PilotFit *fit) {
    RefitAttempt attempt = {reviewer, start, .fit = fit};
    arena_rewind(reviewer->spare, (ArenaMark){0});
    if (monitor_stopped(reviewer->monitor))
        return false;
    const bool fits = footprint_attempt(reviewer->spare, attempt_refit, &attempt);
    reviewer->lacked_memory |= !fits;
    return fits && attempt.finite && !monitor_stopped(reviewer->monitor);
}

static void keep(Reviewer *reviewer, PilotFit fit) {
    reviewer->spare = arena_create_child(reviewer->arena);
    reviewer->fit = fit;
}

/* How many of a fit's errors are as good as independent. */
static double independent_errors(const Reviewer *reviewer, const PilotFit *fit) {
    const Records *records = fit->flow->records;
    const ArenaMark mark = arena_mark(reviewer->spare);
    const double *predicted =
        readings_for(reviewer->spare, records, fit->flow, fit->estimate->parameters, fit->estimate->path);
    double total = 0;
    for (int i = 0; i < records->channel_count; i++) {
        double count = 0, squares = 0, products = 0, last = 0;
        for (size_t at = (size_t)i; at < (size_t)records->rows * records->channel_count;
             at += records->channel_count) {
            const double error = channel_error(&records->channels[i], predicted[at], records->measured[at]);
            if (!isfinite(error))
                continue;
            count++;
            squares += square(error);
            products += error * last;
            last = error;
        }
        const double correlation = squares > 0 ? clamp(products / squares, 0, 1) : 0;
        total += count * (1 - correlation) / (1 + correlation);
    }
    arena_rewind(reviewer->spare, mark);
    return greater(total, FEWEST_INDEPENDENT);
}

/* Those of a linear model, which can stand in for the right hold by a feedthrough or a dead time. */
static int count_unknowns(const PilotFit *fit) {
    const Network *network = model_network(fit->model);
    if (!network)
        return 0;
    const int n = network->state_count, width = network_width(network);
    int count = n * (width - n + fit->flow->records->channel_count);
    for (int column = n; column < width; column++) {
        count += network->dead_times && network->dead_times[column - n] > 0;
        for (int row = n; network->linear && row < network_height(network); row++)
            count += network->linear[row * width + column] != 0;
    }
    return count;
}

/* Twice the log of the likelihood ratio of a fit to another, with further unknowns charged by Schwarz's
 * criterion. */
static double gain_over(const Reviewer *reviewer, const PilotFit *fit, const PilotFit *other,
                        double least_loss) {
    const double loss = hypot(fit->estimate->loss, least_loss),
                 other_loss = hypot(other->estimate->loss, least_loss);
    const double errors = independent_errors(reviewer, loss < other_loss ? fit : other);
    return 2 * errors * log(other_loss / loss) - (count_unknowns(fit) - count_unknowns(other)) * log(errors);
}

static const double *predictions(const Reviewer *reviewer) {
    const PilotFit *fit = &reviewer->fit;
    arena_rewind(reviewer->spare, (ArenaMark){0});
    return readings_for(reviewer->spare, reviewer->records, fit->flow, fit->estimate->parameters,
                        fit->estimate->path);
}

/* Spikes in the forcing were real unless they ruin the fit. */
static void settle_faults(Reviewer *reviewer) {
    const LoggedCells suspects = reviewer->faults;
    reviewer->faults = (LoggedCells){0};
    PilotFit fit;
    if (try_refit(reviewer, FROM_GUESS, &fit) &&
        fit.estimate->loss < FAR_WORSE * hypot(reviewer->fit.estimate->loss, EXACT))
        keep(reviewer, fit);
    else
        reviewer->faults = suspects;
}

static void settle_outliers(Reviewer *reviewer) {
    for (int round = 0; round < OUTLIER_ROUNDS && !monitor_stopped(reviewer->monitor); round++) {
        const LoggedCells before = reviewer->outliers;
        reviewer->outliers = outliers_confirm(reviewer->arena, reviewer->records, predictions(reviewer));
        PilotFit fit;
        if (outliers_equal(before, reviewer->outliers) || !try_refit(reviewer, FROM_GUESS, &fit)) {
            reviewer->outliers = before;
            return;
        }
        keep(reviewer, fit);
    }
}

static void swap_holds(const Reviewer *reviewer, const bool *marks) {
    for (int i = 0; i < logged_count(reviewer->records); i++)
        if (marks[i])
            reviewer->holds[i] = reviewer->holds[i] == HOLD_ZERO ? HOLD_LINEAR : HOLD_ZERO;
}

static bool shows_feedback(const Reviewer *reviewer, const PilotFit *fit, const bool *marks) {
    const ResidualTests *tests = reviewer->pilot->test(fit);
    for (int i = 0; tests && i < tests->inputs; i++)
        if (marks[i] && tests->fed_back[i])
            return true;
    return false;
}

/* Under feedback a ramp always seems to gain, since its next value tells the next measurement. A wrong hold
 * mimics feedback, but of the opposite sign: so a true ramp ends the signs of it, and if it is rough, it
 * helps the earlier fit as that stands. A false one does so only by turning the model into the controller's
 * inverse. */
static bool is_feedback(const Reviewer *reviewer, const PilotFit *trial, const bool *marks, Looks looks) {
    return shows_feedback(reviewer, &reviewer->fit, marks) &&
           ((looks == LOOKS_ROUGH && !reviewer->pilot->suits(&reviewer->fit, trial)) ||
            shows_feedback(reviewer, trial, marks));
}

/* Changes the hold of the marked items, if the fit gains so much by that. */
static bool try_holds(Reviewer *reviewer, const bool *marks, Looks looks, double least_gain) {
    swap_holds(reviewer, marks);
    PilotFit fit;
    const double most_loss =
        reviewer->pilot->physical ? WORSE * hypot(reviewer->fit.estimate->loss, EXACT) : INFINITY;
    if (try_refit(reviewer, FROM_KEPT, &fit) && fit.estimate->loss < most_loss &&
        gain_over(reviewer, &fit, &reviewer->fit, ROUNDING) > least_gain &&
        (!reviewer->pilot->doubtful || FAR_WORSE * fit.estimate->loss < reviewer->fit.estimate->loss) &&
        !is_feedback(reviewer, &fit, marks, looks)) {
        keep(reviewer, fit);
        return true;
    }
    swap_holds(reviewer, marks);
    return false;
}

static double ramp_gain(const Reviewer *reviewer, Looks looks) {
    return looks == LOOKS_SMOOTH && !reviewer->pilot->doubtful ? -HOLD_GAIN : RAMP_GAIN;
}

/* A fit of a linear model takes longer than a trial of a physical one, and gains less by the right hold. */
static bool is_in_question(const Reviewer *reviewer, Looks looks, int index, const double *predicted) {
    if (looks == LOOKS_STEPPED || reviewer->fit.estimate->loss < EXACT)
        return false;
    if (!reviewer->pilot->physical)
        return looks == LOOKS_STAIRED;
    return looks != LOOKS_ROUGH || smoothness_shows_in_errors(reviewer->records, index, predicted);
}

/* The smooth ones are tried together, and then each that is in question by itself. True if any ramps. */
static bool settle_holds(Reviewer *reviewer, const Looks *looks) {
    const int count = logged_count(reviewer->records);
    bool *asked = NEW(reviewer->arena, bool, count), *marks = NEW(reviewer->arena, bool, count);
    const double *predicted = predictions(reviewer);
    int smooth = 0, ramps = 0;
    for (int i = 0; i < count; i++) {
        marks[i] = looks[i] == LOOKS_SMOOTH;
        smooth += marks[i];
        asked[i] = is_in_question(reviewer, looks[i], i, predicted);
    }
    if (smooth > 0)
        try_holds(reviewer, marks, LOOKS_SMOOTH, ramp_gain(reviewer, LOOKS_SMOOTH));
    for (int i = 0, trials = 0; i < count; i++) {
        for (int k = 0; k < count; k++)
            marks[k] = k == i;
        if (asked[i] && (looks[i] != LOOKS_SMOOTH || smooth > 1) && trials++ < MOST_HOLD_TRIALS)
            try_holds(reviewer, marks, looks[i],
                      (reviewer->holds[i] == HOLD_LINEAR ? -1 : 1) * ramp_gain(reviewer, looks[i]));
        ramps += reviewer->holds[i] == HOLD_LINEAR;
    }
    return ramps > 0;
}

/* Runs the fit across the pauses, or across all the gaps, unless the starts that it saves fitted far better:
 * by four standard deviations of that chi-square. */
static bool try_joining(Reviewer *reviewer, bool all) {
    const Gaps gaps = reviewer->gaps;
    double budget = MOST_BRIDGED * reviewer->records->rows, starts = 0;
    for (Gap *gap = gaps.items; gap < gaps.items + gaps.count; gap++)
        if ((gap->joined = (all || gap->pause) && gap->intervals <= budget)) {
            budget -= gap->intervals;
            starts += reviewer->fit.flow->states;
        }
    const int rows = reviewer->records->rows;
    const double chance = (RAMP_GAIN + starts + 4 * sqrt(2 * starts)) * rows / greater(1, rows - starts);
    PilotFit fit;
    const bool joins =
        starts > 0 &&
        try_refit(reviewer, rows >= FEWEST_FOR_WARM_START * (gaps.count + 1) ? FROM_KEPT : FROM_GUESS,
                  &fit) &&
        gain_over(reviewer, &reviewer->fit, &fit, EXACT) < chance;
    for (Gap *gap = gaps.items; gap < gaps.items + gaps.count; gap++) {
        gap->pause = gap->joined ? joins || (all && gap->pause) : gap->pause;
        gap->joined &= joins;
    }
    if (joins)
        keep(reviewer, fit);
    return joins;
}

/* A run across a gap may fail only because the pieces did not fix the parameters that it rests on. So a
 * physical model is also fitted across them. */
static void settle_gaps(Reviewer *reviewer) {
    const PilotFit *fit = &reviewer->fit;
    gaps_judge(reviewer->arena, reviewer->gaps, fit->flow, fit->model, fit->estimate, reviewer->monitor);
    int pauses = 0;
    for (int i = 0; i < reviewer->gaps.count; i++)
        pauses += reviewer->gaps.items[i].pause;
    if (reviewer->pilot->physical && !try_joining(reviewer, true) && pauses < reviewer->gaps.count)
        try_joining(reviewer, false);
}

static void settle(Reviewer *reviewer, const Looks *looks) {
    if (reviewer->faults.count > 0)
        settle_faults(reviewer);
    settle_outliers(reviewer);
    PilotFit fit;
    /* Under the wrong hold, the search for a physical model may have gone astray. */
    if (looks && settle_holds(reviewer, looks) && reviewer->pilot->physical &&
        try_refit(reviewer, FROM_BOTH, &fit))
        keep(reviewer, fit);
    if (reviewer->gaps.count > 0)
        settle_gaps(reviewer);
}

/* NULL if there is no hold to choose. */
static const Looks *look_at_forcing(Arena *arena, const Records *records, bool rough_too) {
    Looks *looks = NEW(arena, Looks, records->forcing_count);
    bool any = false;
    for (int i = 0; !records->system->spec.discrete && i < logged_count(records); i++) {
        looks[i] = smoothness_of(records, i);
        any |= looks[i] > (rough_too ? LOOKS_STEPPED : LOOKS_ROUGH);
    }
    return any ? looks : NULL;
}

PilotFit review_log(Arena *arena, const Records *records, bool choose_holds, const Pilot *pilot,
                    const Monitor *monitor, Treatment *treatment, LogReview *review) {
    Reviewer reviewer = {arena,
                         records,
                         pilot,
                         monitor,
                         outliers_suspect(arena, records),
                         outliers_suspect_forcing(arena, records),
                         gaps_find(arena, records, pilot->physical),
                         NEW(arena, Hold, records->forcing_count),
                         .spare = arena_create_child(arena)};
    const Looks *looks = choose_holds ? look_at_forcing(arena, records, pilot->physical) : NULL;
    if (!pilot->stand_in || looks ||
        reviewer.outliers.count + reviewer.faults.count + reviewer.gaps.count > 0) {
        PilotFit fit = {0};
        const bool finite = refit(&reviewer, FROM_GUESS, &fit);
        keep(&reviewer, finite ? fit : (PilotFit){.result = fit.result});
        if (finite && !monitor_stopped(monitor))
            settle(&reviewer, looks);
        arena_rewind(reviewer.spare, (ArenaMark){0});
    }
    *treatment = treatment_of(arena, &reviewer);
    *review =
        (LogReview){outliers_rows(arena, left_out(arena, &reviewer)), reviewer.gaps, reviewer.lacked_memory};
    return reviewer.fit;
}

LogReview review_copy(Arena *arena, LogReview review) {
    review.outliers.numbers = COPY(arena, int, review.outliers.numbers, review.outliers.count);
    review.gaps.items = COPY(arena, Gap, review.gaps.items, review.gaps.count);
    review.gaps.capacity = review.gaps.count;
    return review;
}
