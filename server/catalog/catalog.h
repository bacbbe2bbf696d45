/* The built-in systems: the JSON files of this folder, embedded at build time. */
#pragma once

#include "store/documents.h"

/* Checks each of them and puts it in the store, read-only. */
bool catalog_install(Store *store, Arena *arena, Error *error);
