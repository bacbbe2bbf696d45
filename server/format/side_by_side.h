/* Logs in which each sensor has a time column of its own, such as "time_u, u, time_y, y". */
#pragma once

#include "format/sheet.h"

/* Gives such a sheet a row for each moment, and each of its time columns all those moments. A time column
 * whose name repeats the first's is dropped. Other sheets stay as they are. */
bool merge_side_by_side(Arena *arena, Sheet *sheet, Error *error);
