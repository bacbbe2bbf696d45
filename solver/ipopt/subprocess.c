#include "ipopt/subprocess.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OURS, THEIRS }; /* the ends of a socket pair or a pipe */
enum { IMAGE_FILENO = 3 };
static const char IMAGE_PATH[] = "/proc/self/fd/3";
enum { PIPE_BYTES = 1 << 16, QUOTED_BYTES = 200 };

static int open_about(pid_t id, const char *name, int flags) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)id, name);
    return open(path, flags | O_CLOEXEC);
}

/* Of two with one name, the first counts. */
static char **environment_with(Arena *arena, const char *variable) {
    int count = 0;
    while (environ && environ[count])
        count++;
    char **variables = NEW(arena, char *, count + 2);
    variables[0] = (char *)variable;
    for (int i = 0; i < count; i++)
        variables[i + 1] = environ[i];
    return variables;
}

/* All signals are blocked. One to stop may go to the whole group, and is the parent's to act on; and a fault
 * then kills at once, whatever handler a library has set. */
static int spawn(const char *name, char **environment, int channel, int output, int image, pid_t *id) {
    sigset_t blocked;
    sigfillset(&blocked);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    const bool listed = posix_spawn_file_actions_adddup2(&files, channel, STDIN_FILENO) == 0 &&
                        posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO) == 0 &&
                        posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO) == 0 &&
                        posix_spawn_file_actions_adddup2(&files, image, IMAGE_FILENO) == 0 &&
                        posix_spawn_file_actions_addclosefrom_np(&files, IMAGE_FILENO + 1) == 0;
    const int cause =
        listed ? posix_spawn(id, IMAGE_PATH, &files, &attributes, (char *[]){(char *)name, NULL}, environment)
               : ENOMEM;
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

/* The kernel then kills it when our end of the pipe is closed, or read. PR_SET_PDEATHSIG would do so as soon
 * as this thread ended. */
static void tie_to_parent(pid_t id, int its_output) {
    fcntl(its_output, F_SETOWN, id);
    fcntl(its_output, F_SETSIG, SIGKILL);
    fcntl(its_output, F_SETFL, O_ASYNC | O_NONBLOCK);
}

/* If the machine runs out of memory, it goes before its parent. */
static void offer_to_oom_killer(pid_t id) {
    const int score = open_about(id, "oom_score_adj", O_WRONLY);
    if (score < 0)
        return;
    dprintf(score, "1000");
    close(score);
}

static void close_if_open(int file) {
    if (file >= 0)
        close(file);
}

int subprocess_start(Arena *arena, const SubprocessProgram *program, Subprocess *process) {
    char **environment = environment_with(arena, program->variable);
    const struct timeval wait = {.tv_usec = (suseconds_t)(1e6 * program->wait_seconds)};
    int channel[2] = {-1, -1}, output[2] = {-1, -1};
    /* Opened in the order in which they are renumbered, so that none is overwritten. */
    const bool connected = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) == 0 &&
                           setsockopt(channel[OURS], SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof wait) == 0 &&
                           setsockopt(channel[OURS], SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof wait) == 0 &&
                           pipe2(output, O_CLOEXEC | O_NONBLOCK) == 0;
    const int image = connected ? memfd_create(program->name, MFD_CLOEXEC) : -1;
    const ssize_t written = image >= 0 ? write(image, program->image, program->size) : -1;
    pid_t id = 0;
    const int cause = written < 0 ? errno
                      : (size_t)written < program->size
                          ? EFBIG
                          : spawn(program->name, environment, channel[THEIRS], output[THEIRS], image, &id);
    *process = (Subprocess){cause ? 0 : id, channel[OURS], output[OURS]};
    if (cause) {
        subprocess_end(process);
    } else {
        tie_to_parent(id, output[THEIRS]);
        offer_to_oom_killer(id);
    }
    close_if_open(channel[THEIRS]);
    close_if_open(output[THEIRS]);
    close_if_open(image);
    return cause;
}

/* Returns its wait status, or 0 if that is gone. */
static int reap(Subprocess *process) {
    int status = 0;
    if (process->id && waitpid(process->id, &status, WNOHANG) == 0 && kill(process->id, SIGKILL) == 0)
        while (waitpid(process->id, &status, 0) < 0 && errno == EINTR)
            continue;
    process->id = 0;
    return status;
}

void subprocess_end(Subprocess *process) {
    reap(process);
    close_if_open(process->channel);
    close_if_open(process->output);
}

bool subprocess_is_running(Subprocess *process) {
    if (process->id && waitpid(process->id, NULL, WNOHANG) != 0)
        process->id = 0;
    return process->id != 0;
}

size_t subprocess_memory(const Subprocess *process) {
    char text[128] = "", *next = text;
    const int file = open_about(process->id, "statm", O_RDONLY);
    const bool known = file >= 0 && read(file, text, sizeof text - 1) > 0;
    close_if_open(file);
    enum { MAPPED, RESIDENT, OF_FILES, FIGURES };
    size_t pages[FIGURES];
    for (int i = 0; i < FIGURES; i++)
        pages[i] = strtoul(next, &next, 10);
    return known ? (pages[RESIDENT] - pages[OF_FILES]) * (size_t)getpagesize() : 0;
}

/* As one line of ASCII. */
static const char *last_words(Arena *arena, const Subprocess *process) {
    char *text = NEW(arena, char, PIPE_BYTES + 1);
    ssize_t size = read(process->output, text, PIPE_BYTES);
    while (size > 0 && !isgraph((unsigned char)text[size - 1]))
        text[--size] = '\0';
    for (ssize_t i = 0; i < size; i++)
        text[i] = (char)(text[i] > ' ' && text[i] <= '~' ? text[i] : ' ');
    text += size > QUOTED_BYTES ? size - QUOTED_BYTES : 0;
    return text + strspn(text, " ");
}

const char *subprocess_explain_end(Arena *arena, Subprocess *process) {
    const int status = reap(process);
    const char *words = last_words(arena, process);
    const char *how = !WIFSIGNALED(status) ? "quit"
                      : WTERMSIG(status) == SIGKILL
                          ? "was killed, perhaps by the kernel for want of memory"
                          : arena_printf(arena, "crashed (%s)", strsignal(WTERMSIG(status)));
    return *words ? arena_printf(arena, "%s, after saying \"%s\"", how, words) : how;
}
