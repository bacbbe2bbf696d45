/* The files of the page at /, which are built into the program. */
#pragma once

/* The text of the file with this name, or NULL. */
const char *web_file(const char *name);
