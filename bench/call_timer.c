/* Times calls to the daemon at $COSTATE_URL; see c_clients.py.
 *
 *     call_timer once PATH            posts standard input with bare libcurl, and prints the reply
 *     call_timer call ROUNDS PATH     posts it by turns with bare libcurl and with costate_call()
 *     call_timer step ROUNDS ID MORE STATES CONTROLS
 *                                     the same with costate_step(), from the state x0 = 1/3, x1 = 1/4...
 *
 * The last two print the median of each way, in microseconds. */
#include <costate_client.h>
#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_ROUNDS = 10000, MOST_NAMES = 128, NAME_SIZE = 16, MOST_BYTES = 64 << 20 };

typedef struct {
    char spellings[MOST_NAMES][NAME_SIZE];
    const char *names[MOST_NAMES];
    double values[MOST_NAMES];
} Variables;

static char body[MOST_BYTES], reply[MOST_BYTES];
static size_t reply_size;

static void require(bool holds, const char *cause) {
    if (!holds) {
        fprintf(stderr, "call_timer: %s\n", cause);
        exit(1);
    }
}

static int count_in(const char *word, int most) {
    const long count = strtol(word, NULL, 10);
    require(count > 0 && count <= most, "a count is out of range");
    return (int)count;
}

static size_t keep(char *bytes, size_t one, size_t size, void *context) {
    (void)one, (void)context;
    require(reply_size + size <= MOST_BYTES, "the reply is too large");
    memcpy(reply + reply_size, bytes, size);
    reply_size += size;
    return size;
}

static CURL *open_bare(const char *path) {
    char url[256];
    snprintf(url, sizeof url, "%s%s", getenv("COSTATE_URL"), path);
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep);
    return curl;
}

static void call_bare(CURL *curl) {
    reply_size = 0;
    const CURLcode code = curl_easy_perform(curl);
    require(code == CURLE_OK, curl_easy_strerror(code));
}

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, compare);
    return values[count / 2];
}

/* Without a step, the library makes a plain call. */
static void race(int rounds, const char *path, const char *id, const CostateStep *step) {
    static double bare[MOST_ROUNDS], library[MOST_ROUNDS];
    CostateError error;
    CostateClient *client = costate_open(NULL, &error);
    require(client, error.message);
    CURL *curl = open_bare(path);
    for (int i = 0; i < rounds; i++) {
        const double start = microseconds();
        call_bare(curl);
        const double middle = microseconds();
        require(step ? costate_step(client, id, step, &(CostateOutcome){0}, &error)
                     : costate_call(client, &(CostateRequest){.path = path, .body = body}, &(CostateReply){0},
                                    &error),
                error.message);
        library[i] = microseconds() - middle;
        bare[i] = middle - start;
    }
    printf("%f %f\n", median(bare, rounds), median(library, rounds));
    curl_easy_cleanup(curl);
    costate_close(client);
}

static CostateVector number_off(Variables *variables, char letter, int count) {
    for (int i = 0; i < count; i++) {
        snprintf(variables->spellings[i], NAME_SIZE, "%c%d", letter, i);
        variables->names[i] = variables->spellings[i];
        variables->values[i] = 1.0 / (i + 3);
    }
    return (CostateVector){variables->names, variables->values, .count = count};
}

static void race_steps(int rounds, const char *id, const char *more, int state_count, int control_count) {
    static Variables states, controls;
    const CostateStep step = {.state = number_off(&states, 'x', state_count),
                              .time = &(double){0},
                              .more = more,
                              .control = number_off(&controls, 'u', control_count)};
    char path[256];
    snprintf(path, sizeof path, "/v1/controllers/%s/step", id);
    race(rounds, path, id, &step);
}

int main(int argc, char **argv) {
    require(fread(body, 1, MOST_BYTES - 1, stdin) > 0, "standard input has no request");
    if (argc == 3 && strcmp(argv[1], "once") == 0) {
        CURL *curl = open_bare(argv[2]);
        call_bare(curl);
        fwrite(reply, 1, reply_size, stdout);
        curl_easy_cleanup(curl);
    } else if (argc == 4 && strcmp(argv[1], "call") == 0) {
        race(count_in(argv[2], MOST_ROUNDS), argv[3], NULL, NULL);
    } else {
        require(argc == 7 && strcmp(argv[1], "step") == 0, "the arguments are wrong");
        race_steps(count_in(argv[2], MOST_ROUNDS), argv[3], argv[4], count_in(argv[5], MOST_NAMES),
                   count_in(argv[6], MOST_NAMES));
    }
    return 0;
}
