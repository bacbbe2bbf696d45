#include "jobs/board.h"

#include <math.h>
#include <string.h>

#include "base/monitor.h"

/* Under the lock. The link points at NULL if there is no such posting. */
static Posting **link_to(Board *board, const char *job, const char *token) {
    Posting **link = &board->postings;
    while (*link &&
           (strcmp((*link)->lease.job, job) != 0 || (token && strcmp((*link)->lease.token, token) != 0)))
        link = &(*link)->next;
    return link;
}

static Posting *unlink_posting(Posting **link) {
    Posting *posting = *link;
    if (posting)
        *link = posting->next;
    return posting;
}

void board_pin(Board *board, Posting *posting) {
    pthread_mutex_lock(&board->lock);
    posting->next = board->postings;
    board->postings = posting;
    pthread_mutex_unlock(&board->lock);
}

Posting *board_unpin(Board *board, const char *job, const char *token) {
    pthread_mutex_lock(&board->lock);
    Posting *posting = unlink_posting(link_to(board, job, token));
    pthread_mutex_unlock(&board->lock);
    return posting;
}

Posting *board_unpin_expired(Board *board, double now) {
    pthread_mutex_lock(&board->lock);
    Posting **link = &board->postings;
    while (*link && now < (*link)->heard + (*link)->patience)
        link = &(*link)->next;
    Posting *posting = unlink_posting(link);
    pthread_mutex_unlock(&board->lock);
    return posting;
}

bool board_renew(Board *board, const Lease *lease, const JobProgress *progress) {
    pthread_mutex_lock(&board->lock);
    Posting *posting = *link_to(board, lease->job, lease->token);
    if (posting) {
        posting->heard = clock_seconds();
        posting->progress = progress ? *progress : posting->progress;
    }
    pthread_mutex_unlock(&board->lock);
    return posting != NULL;
}

JobProgress board_progress(Board *board, const char *job) {
    pthread_mutex_lock(&board->lock);
    const Posting *posting = *link_to(board, job, NULL);
    const JobProgress progress = posting ? posting->progress : JOB_STARTING;
    pthread_mutex_unlock(&board->lock);
    return progress;
}
