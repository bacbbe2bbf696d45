/* Sentences that the help of several commands has. */
#pragma once

#define ABOUT_SYSTEM                                                   \
    "SYSTEM is a JSON file, or a name that 'costate systems' lists.\n" \
    "With --model, the default is the system that it was trained for.\n"
#define ABOUT_DATA "DATA is a CSV file, or the id of a stored data set.\n"
#define ABOUT_FIELDS                                                                   \
    "\nFIELD=VALUE sets any field of the request. Dots lead into objects, and VALUE\n" \
    "is a number, a word, JSON or @FILE. "
