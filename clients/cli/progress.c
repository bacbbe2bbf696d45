#include "progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/numbers.h"
#include "terminal.h"
#include "tree.h"

#define ERASE_TO_END "\033[K"

static const char FULL_BAR[] = "########################";
enum { BAR_WIDTH = sizeof FULL_BAR - 1, USUAL_COLUMNS = 80 };

bool progress_is_wanted(void) {
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

static int terminal_columns(void) {
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_COLUMNS;
}

void progress_draw(Arena *arena, const cJSON *job) {
    const cJSON *progress = json_member(job, "progress"), *fraction = json_member(progress, "fraction"),
                *iteration = json_member(progress, "iteration"),
                *objective = json_member(progress, "objective");
    const double done = fraction ? greater(0, lesser(fraction->valuedouble, 1)) : 0;
    const char *line =
        arena_printf(arena, "[%-*.*s] %3.0f%%  %s", BAR_WIDTH, (int)(done * BAR_WIDTH), FULL_BAR, 100 * done,
                     iteration ? text_of(progress, "phase") : text_of(job, "state"));
    if (objective)
        line = arena_printf(arena, "%s  %s %.4g", line,
                            strcmp(text_of(job, "type"), "train") == 0 ? "loss" : "cost",
                            objective->valuedouble);
    if (iteration)
        line = arena_printf(arena, "%s  iteration %d", line, iteration->valueint);
    /* A line that wrapped could not be drawn over. */
    fprintf(stderr, "\r%.*s" ERASE_TO_END, terminal_columns() - 1, printable(arena, line));
}

void progress_erase(void) {
    fputs("\r" ERASE_TO_END, stderr);
}
