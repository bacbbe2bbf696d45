/* A free run that misses needs an excuse: that only noise is left once the filter has followed the plant, or
 * that the model forecasts well for as long as the data takes to change. Process noise alone is no excuse,
 * since it lets a filter follow anything. */
#include "report/poor_fit.h"

#include "data/moments.h"

/* Round choices for a free run's error, in spreads: half of the variance is left; it is far worse than a
 * constant; it is nowhere near the data. */
static const double MISSES = 0.7, WORSE_THAN_CONSTANT = 1.5, DIVERGES = 100;
/* The same, once an input explains this share of the residuals. */
static const double PLAIN_SHARE = 0.2, MISSES_PLAINLY = 0.5, MISSES_UNDER_FEEDBACK = 0.2;
static const double SLIGHT_SHARE = 0.1; /* of the residuals: no model of a real unstable plant leaves none */
/* A forecast is good if its error is this fraction of a standstill's, once that has reached a spread. */
static const double GOOD_FORECAST = 0.35;

/* Twice the gain in log-likelihood, over a constant, that chance seldom gives a few parameters. */
static const double CHANCE_GAIN = 16;
static const double SKILL = 0.8; /* a ratio of forecasts' errors: three of its standard errors below 1 */

static bool forecasts_well(const StepsAhead *ahead, int channel, double spread) {
    const double *rmse = ahead->rmse + (size_t)channel * MOST_HORIZONS;
    const double *standstill = ahead->standstill + (size_t)channel * MOST_HORIZONS;
    int horizon = -1;
    for (int i = 0; i < ahead->count && !(horizon >= 0 && standstill[horizon] >= spread); i++)
        if (standstill[i] > (horizon < 0 ? 0 : standstill[horizon]))
            horizon = i;
    return horizon >= 0 && rmse[horizon] < GOOD_FORECAST * standstill[horizon];
}

/* Whether the model does better than a first-order autoregression, which needs no equations: in a free run,
 * or where disturbances or chaos spoil that, in forecasts. True if that cannot be told. */
static bool explains_anything(const Records *records, const FitReport *report, int channel) {
    const StepsAhead *ahead = &report->ahead;
    const double spread = records->channels[channel].spread;
    const double *rmse = ahead->rmse + (size_t)channel * MOST_HORIZONS;
    const double *standstill = ahead->standstill + (size_t)channel * MOST_HORIZONS;
    const bool by_forecasts = report->process_noise || report->unpredictable;
    if (!(report->fit.evidence[channel] < CHANCE_GAIN) || (by_forecasts && ahead->count == 0))
        return true;
    for (int i = 0; by_forecasts && i < ahead->count; i++) {
        const double correlation = clamp(1 - square(standstill[i] / spread) / 2, 0, 1);
        if (!(rmse[i] >= SKILL * spread * sqrt(1 - square(correlation))))
            return true;
    }
    return false;
}

static bool forcing_varies(const Records *records) {
    for (int i = 0; i < records->forcing_count; i++) {
        const Moments moments = moments_of(records->forcing + i, records->rows, records->forcing_count);
        if (moments.max > moments.min)
            return true;
    }
    return false;
}

/* Noise that is left excuses a miss only beside something that is explained. A plant that only disturbances
 * move, or that a controller holds still, may show no more than how it answers those. */
static const char *judge_emptiness(Arena *arena, const Records *records, const FitReport *report) {
    if (report->exact || residuals_show_feedback(&report->tests) ||
        (report->process_noise && !forcing_varies(records)))
        return NULL;
    for (int i = 0; i < records->channel_count; i++)
        if (!(report->fit.rmse[i].value > MISSES * records->channels[i].spread) ||
            explains_anything(records, report, i))
            return NULL;
    return arena_printf(arena,
                        "a free run of '%s' is no better than a constant, but for chance: the column may be "
                        "the wrong one, or the inputs may not move it enough to show above its noise",
                        records->channels[0].name);
}

static const char *cause_of(Arena *arena, const FitReport *report, int channel) {
    const int input = report->tests.channels > 0 ? residuals_likeliest_input(&report->tests, channel) : -1;
    if (input >= 0)
        return arena_printf(
            arena,
            "what is left follows '%s', so the model's response to that is wrong: check its sign, "
            "gain and delay",
            report->inputs[input]);
    return "what is left is not noise, so the model lacks some dynamics or an input, or the fit ended far "
           "from the "
           "best values";
}

/* A plant that is unstable keeps near its data only under feedback, which shows in the inputs. A black box
 * with hidden states can forecast well by a spurious unstable mode, so it must leave only noise. */
static const char *judge_divergence(Arena *arena, const Records *records, const FitReport *report,
                                    int channel, ModelKind kind) {
    const ResidualTests *tests = &report->tests;
    const Channel *of = &records->channels[channel];
    const bool physical = kind == MODEL_PARAMETRIC || records->hidden_count == 0;
    if (tests->channels > 0 &&
        (residuals_leave_noise(tests, channel, physical ? SLIGHT_SHARE : 0)
             ? residuals_show_feedback(tests)
             : physical && tests->fed_back_later && forecasts_well(&report->ahead, channel, of->spread)))
        return NULL;
    return arena_printf(
        arena, "a free run of '%s' diverges, though the data does not: %s", of->name,
        tests->channels > 0 && tests->fed_back_later
            ? cause_of(arena, report, channel)
            : "the model is unstable, and the inputs show no feedback that would have held it");
}

/* Less is allowed of equations that plainly mistake an input's effect, and least under feedback, where a free
 * run can follow the data by inverting the controller. A black box has no equations to be wrong. */
static double allowed_error(const ResidualTests *tests, int channel, ModelKind kind) {
    const int input =
        kind == MODEL_PARAMETRIC && tests->channels > 0 ? residuals_likeliest_input(tests, channel) : -1;
    if (input < 0 || tests->on_input[channel * tests->inputs + input].dependence.share < PLAIN_SHARE)
        return MISSES;
    return tests->fed_back[input] ? MISSES_UNDER_FEEDBACK : MISSES_PLAINLY;
}

static const char *judge_channel(Arena *arena, const Records *records, const FitReport *report, int channel,
                                 ModelKind kind) {
    const Channel *of = &records->channels[channel];
    const double error = report->fit.rmse[channel].value / of->spread;
    if (!(error > allowed_error(&report->tests, channel, kind)) ||
        (report->exact && forecasts_well(&report->ahead, channel, of->spread)))
        return NULL;
    if (error > DIVERGES)
        return judge_divergence(arena, records, report, channel, kind);
    const bool tested =
        report->tests.channels > 0 && !isnan(report->tests.own_past[channel].dependence.p_value);
    if ((error > MISSES && forecasts_well(&report->ahead, channel, of->spread)) ||
        (tested ? residuals_leave_noise(&report->tests, channel, 0) : error < WORSE_THAN_CONSTANT))
        return NULL;
    return arena_printf(arena, "a free run misses '%s' by %.0f%% of its standard deviation, and %s", of->name,
                        100 * error, cause_of(arena, report, channel));
}

const char *poor_fit_reason(Arena *arena, const Records *records, const FitReport *report, ModelKind kind) {
    const char *reason = NULL;
    for (int i = 0; !reason && i < records->channel_count; i++)
        reason = judge_channel(arena, records, report, i, kind);
    return reason ? reason : judge_emptiness(arena, records, report);
}
