/* The folder in memory whose files outlive the process. A database's are named costate-ID-*, by its file's
 * id, and a link named costate-ID.db leads to it, so that what a crash left can go once the database has. */
#pragma once

#include <stdbool.h>

const char *lasting_folder(void);

/* Makes the link, and deletes this user's files whose link no longer leads to their database. */
void lasting_folder_enter(const char *file_id, const char *database_path);
/* Deletes the database's files, but for those named costate-ID-OWNER.* whose owner `keeps` accepts. */
void lasting_folder_sweep(const char *file_id, bool (*keeps)(void *context, const char *owner),
                          void *context);
/* Deletes the link and returns true, unless files remain. */
bool lasting_folder_leave(const char *file_id);
