#include "jobs/lease_table.h"

#include <math.h>
#include <string.h>

#include "base/monitor.h"

/* Under the lock. The link points at NULL if there is no such entry. */
static LeaseEntry **link_to(LeaseTable *leases, const char *job, const char *token) {
    LeaseEntry **link = &leases->entries;
    while (*link &&
           (strcmp((*link)->lease.job, job) != 0 || (token && strcmp((*link)->lease.token, token) != 0)))
        link = &(*link)->next;
    return link;
}

static LeaseEntry *unlink_entry(LeaseEntry **link) {
    LeaseEntry *entry = *link;
    if (entry)
        *link = entry->next;
    return entry;
}

void lease_table_add(LeaseTable *leases, LeaseEntry *entry) {
    pthread_mutex_lock(&leases->lock);
    entry->next = leases->entries;
    leases->entries = entry;
    pthread_mutex_unlock(&leases->lock);
}

LeaseEntry *lease_table_remove(LeaseTable *leases, const char *job, const char *token) {
    pthread_mutex_lock(&leases->lock);
    LeaseEntry *entry = unlink_entry(link_to(leases, job, token));
    pthread_mutex_unlock(&leases->lock);
    return entry;
}

LeaseEntry *lease_table_remove_expired(LeaseTable *leases, double now) {
    pthread_mutex_lock(&leases->lock);
    LeaseEntry **link = &leases->entries;
    while (*link && now < (*link)->renewed + (*link)->timeout)
        link = &(*link)->next;
    LeaseEntry *entry = unlink_entry(link);
    pthread_mutex_unlock(&leases->lock);
    return entry;
}

bool lease_table_renew(LeaseTable *leases, const Lease *lease, const JobProgress *progress) {
    pthread_mutex_lock(&leases->lock);
    LeaseEntry *entry = *link_to(leases, lease->job, lease->token);
    if (entry) {
        entry->renewed = clock_seconds();
        entry->progress = progress ? *progress : entry->progress;
    }
    pthread_mutex_unlock(&leases->lock);
    return entry != NULL;
}

JobProgress lease_table_progress(LeaseTable *leases, const char *job) {
    pthread_mutex_lock(&leases->lock);
    const LeaseEntry *entry = *link_to(leases, job, NULL);
    const JobProgress progress = entry ? entry->progress : JOB_STARTING;
    pthread_mutex_unlock(&leases->lock);
    return progress;
}
