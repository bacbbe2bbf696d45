/* How a log is read: its `hold`, and what a review found in it. */
#pragma once

#include "common/json_write.h"
#include "format/fields.h"
#include "review/review.h"

FieldReader read_log_holds;       /* LogHolds: "zero", "linear", or those by name */
FieldReader read_requested_holds; /* const LogHolds *, which is NULL for "auto" */

void write_log_holds(Text *out, LogHolds holds);
void write_outliers(Text *out, OutlierRows outliers);
void write_gaps(Text *out, Gaps gaps);
void write_review(Text *out, const LogReview *review);
