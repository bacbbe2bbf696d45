/* Decides whether a column holds dates or times, and how they are written. */
#pragma once

#include "format/parsed_column.h"

/* For a column that is no `numbers`. If it is no stamps either, it stays text, and notes why. */
bool settle_stamps(const Interpreter *in, SheetColumn *column, const ParsedColumn *numbers);

/* 20240309 is a number unless a time follows it, and 235000 unless it is called a time and follows a date. */
void settle_digit_stamps(const Interpreter *in, SheetColumn *date, SheetColumn *time);
/* Refuses to guess: they are days to some users, and stand for dates to others. */
bool settle_serial_dates(const Interpreter *in, SheetColumn *column);

/* Finds `stamps` and `start` again from a stored origin. The order of its date is lost, and not needed. */
void column_recall_stamps(SheetColumn *column, int rows);
/* Refuses a column such as 0:00, 0:30 that no date has joined, and that may as well be a stopwatch's. */
bool check_time_of_day(const Interpreter *in, const SheetColumn *column);
