/* A child process that runs a program from memory. It inherits no open file, and dies with its parent. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"

typedef struct {
    const char *name;
    const void *image; /* an executable file's bytes */
    size_t size;
    const char *variable; /* NAME=VALUE, which overrides the environment */
    double wait_seconds;  /* the time-out of sending and receiving; under 1 */
} SubprocessProgram;

typedef struct {
    pid_t id;    /* 0 once it is known to have ended */
    int channel; /* a socket whose other end is its standard input */
    int output;  /* a pipe with what it has printed */
} Subprocess;

/* Returns 0, or the errno that prevented it. */
int subprocess_start(Arena *arena, const SubprocessProgram *program, Subprocess *process);
/* Kills it if need be, and closes the files. */
void subprocess_end(Subprocess *process);

/* Also false in a fork of its parent. */
bool subprocess_is_running(Subprocess *process);
/* Resident bytes, without those of files. */
size_t subprocess_memory(const Subprocess *process);
/* For one whose channel has closed: such as "crashed (Aborted)", and its last words. */
const char *subprocess_explain_end(Arena *arena, Subprocess *process);
