/* Listing, showing, adding and deleting what the daemon stores. */
#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/names.h"
#include "commands.h"
#include "control.h"
#include "files.h"
#include "goal.h"
#include "help_texts.h"
#include "job.h"
#include "report.h"
#include "request.h"
#include "table.h"
#include "terminal.h"
#include "upload.h"

typedef struct {
    const char *name;
    const char *operand; /* what it takes, for messages; NULL if nothing */
    bool (*run)(Session *session, const char *operand);
    bool several, takes_fields, operand_is_optional;
    OptionSet options;
} Action;

static const char *collection(const Session *session) {
    return session->arguments.command->name;
}

static const char *collection_path(const Session *session) {
    return arena_printf(session->arena, "/v1/%s", collection(session));
}

/* For a call whose reply is a whole resource. */
static const char *call_saving_etag(Session *session, CostateRequest request) {
    const char *reply = session_call(session, request), *file = option(session, OPTION_SAVE_ETAG);
    return reply && (!file || write_file(session, file, session->etag)) ? reply : NULL;
}

static const char *fetch(Session *session, const char *id) {
    return call_saving_etag(session,
                            (CostateRequest){.path = resource_path(session, collection(session), id)});
}

/* Every page, unless a field asks for a certain one. */
static const cJSON *fetch_items(Session *session) {
    const char *first = collection_path(session);
    bool one_page = false;
    for (int i = 0; i < session->arguments.fields.count; i++) {
        const Assignment field = session->arguments.fields.items[i];
        first = with_query(session, first, field.name, field.value);
        one_page |= strcmp(field.name, "limit") == 0 || strcmp(field.name, "cursor") == 0;
    }
    return session_list(session, first, !one_page);
}

/* A column is a member, or a path to one, as in "fit/test/fit_percent", which "HEADING=" may come before. */
static const cJSON *cell_of(Arena *arena, const cJSON *item, const char *column) {
    const char *equals = strchr(column, '=');
    for (char *rest = arena_printf(arena, "%s", equals ? equals + 1 : column), *key;
         (key = strsep(&rest, "/"));)
        item = json_member(item, key);
    return item;
}

static void print_items(Session *session, const cJSON *items, Names columns) {
    if (option(session, OPTION_JSON)) {
        print_json(session, request_text(session, items));
        return;
    }
    TextTable table = {session->arena, .columns = columns.count};
    for (int i = 0; i < columns.count; i++) {
        char *heading = arena_printf(session->arena, "%.*s", (int)strcspn(names_at(columns, i), "="),
                                     names_at(columns, i));
        for (char *letter = heading; *letter; letter++)
            *letter = (char)toupper((unsigned char)*letter);
        table_add(&table, heading);
    }
    for (const cJSON *item = items->child; item; item = item->next)
        for (int i = 0; i < columns.count; i++)
            table_add(&table, describe(session->arena, cell_of(session->arena, item, names_at(columns, i))));
    table_print(&table);
}

static bool list(Session *session, Names columns) {
    const cJSON *items = fetch_items(session);
    if (items)
        print_items(session, items, columns);
    return items;
}

static bool show_steps(Session *session, const char *id) {
    static const char *const COLUMNS[] = {"step_time", "status",  "iterations", "solve_ms",
                                          "wait_ms",   "control", "reason"};
    const cJSON *controller = parse_reply(session, fetch(session, id));
    if (!controller)
        return false;
    const cJSON *steps = json_member(controller, "recent_steps");
    if (!steps)
        return session_fail(session, STATUS_REFUSED, "this daemon keeps no recent steps; upgrade it");
    print_items(session, steps, NAMES(COLUMNS, COUNT_OF(COLUMNS)));
    return true;
}

static bool show_document(Session *session, const char *id) {
    const char *document = fetch(session, id);
    if (!outline(session, document))
        return false;
    print_json(session, option(session, OPTION_JSON) ? document : laid_out(session->arena, document));
    return true;
}

static bool print_reply(Session *session, const char *reply) {
    const cJSON *summary = outline(session, reply);
    if (summary && option(session, OPTION_JSON))
        print_json(session, reply);
    else if (summary)
        print_summary(session, summary);
    return summary;
}

static bool show_dataset(Session *session, const char *id) {
    if (!option(session, OPTION_CSV))
        return print_reply(session, fetch(session, id));
    if (option(session, OPTION_SAVE_ETAG) && !fetch(session, id)) /* the CSV form has another */
        return false;
    const char *path = with_query(session, resource_path(session, "datasets", id), "format", "csv"),
               *csv = session_call(session, (CostateRequest){.path = path});
    if (csv)
        print_data(session->arena, csv, strlen(csv));
    return csv;
}

static bool add_dataset(Session *session, const char *file) {
    return print_reply(session, upload_file(session, file, option(session, OPTION_NAME)));
}

static bool add_document(Session *session, const char *file) {
    cJSON *document = request_start(session, file);
    if (!document || !request_set_fields(session, document))
        return false;
    CostateRequest request = {"POST", collection_path(session), .body = request_text(session, document)};
    request.if_match = option(session, OPTION_IF_MATCH);
    if ((option(session, OPTION_REPLACE) || request.if_match) && *text_of(document, "name")) {
        request.method = "PUT";
        request.path = resource_path(session, collection(session), text_of(document, "name"));
    }
    const char *reply = call_saving_etag(session, request);
    if (!reply && session->status == STATUS_REFUSED)
        return session_blame(session, file);
    return report_id(session, reply);
}

static bool add_controller(Session *session, const char *word) {
    const cJSON *controller = controller_request(session, word);
    if (!controller)
        return false;
    const char *reply = session_call(session, (CostateRequest){.path = collection_path(session),
                                                               .body = request_text(session, controller)});
    if (!reply && word && session->status == STATUS_REFUSED)
        return session_blame(session, word);
    return report_id(session, reply);
}

static bool delete_item(Session *session, const char *id) {
    return session_call(session, (CostateRequest){"DELETE", resource_path(session, collection(session), id),
                                                  .if_match = option(session, OPTION_IF_MATCH)});
}

static bool show_job(Session *session, const char *id) {
    const char *job = fetch(session, id);
    if (option(session, OPTION_CSV))
        return job_report(session, job);
    if (!print_reply(session, job))
        return false;
    const cJSON *result = json_member(outline(session, job), "result");
    if (result && !option(session, OPTION_JSON)) {
        putchar('\n');
        print_summary(session, result);
    }
    return true;
}

static bool wait_for_job(Session *session, const char *id) {
    catch_interruptions();
    return job_report(session, job_await(session, fetch(session, id), false));
}

static bool cancel_job(Session *session, const char *id) {
    const char *job = job_cancel(session, collection(session), id);
    const cJSON *summary = outline(session, job);
    if (summary && option(session, OPTION_JSON))
        print_json(session, job);
    else if (summary)
        puts(printable(session->arena, arena_printf(session->arena, "%s %s", id, text_of(summary, "state"))));
    return summary;
}

static const char *fetch_batch(Session *session, const char *id, const char *wait) {
    const bool whole = !wait && (option(session, OPTION_JSON) || option(session, OPTION_SAVE_ETAG));
    const char *path =
        with_query(session, resource_path(session, "batches", id), "detail", whole ? "results" : "counts");
    return call_saving_etag(session, (CostateRequest){.path = with_query(session, path, "wait", wait)});
}

static bool show_batch(Session *session, const char *id) {
    return print_reply(session, fetch_batch(session, id, NULL));
}

static bool wait_for_batch(Session *session, const char *id) {
    const cJSON *batch;
    do
        batch = parse_reply(session, fetch_batch(session, id, "30"));
    while (batch && strcmp(text_of(batch, "state"), "running") == 0);
    return batch && show_batch(session, id) &&
           (strcmp(text_of(batch, "state"), "succeeded") == 0 ||
            session_fail(session, STATUS_UNSOLVED, "not every job of %s succeeded", id));
}

static const Action LIST_ITEMS = {"list", .takes_fields = true},
                    SHOW = {"show", "an id", show_document, .options = TAKES(SAVE_ETAG)},
                    ADD = {"add", "a JSON file", add_document, true, .takes_fields = true},
                    DELETE = {"delete", "an id", delete_item, .several = true, .options = TAKES(IF_MATCH)};

#define ETAG_OPTIONS (TAKES(IF_MATCH) | TAKES(SAVE_ETAG))

static bool check_usage(Session *session, const Action *action, int operands) {
    const Arguments *arguments = &session->arguments;
    const char *what = arena_printf(session->arena, "'%s %s'", collection(session), action->name);
    const int most = !action->operand ? 0 : action->several ? INT_MAX : 1;
    if (action->operand && !action->operand_is_optional && operands < 1)
        return session_fail(session, STATUS_USAGE, "%s needs %s", what, action->operand);
    if (operands > most)
        return session_fail(session, STATUS_USAGE, "%s does not take '%s' as well", what,
                            arguments->operands.items[most + 1]);
    if (arguments->fields.count && !action->takes_fields)
        return session_fail(session, STATUS_USAGE, "%s takes no FIELD=VALUE", what);
    return arguments_allow(arguments, action->options, what, &session->error);
}

/* The first action is the list, which is also the default. */
static bool dispatch(Session *session, Names columns, const Action *actions, int action_count) {
    const char **words = session->arguments.operands.items;
    const int count = session->arguments.operands.count,
              index = count ? names_require(NAMES(actions, action_count), words[0], "action", &session->error)
                            : 0;
    if (index < 0 || !check_usage(session, &actions[index], count - 1))
        return false;
    if (count == 1 && actions[index].operand_is_optional)
        return actions[index].run(session, NULL);
    for (int i = 1; i < count; i++)
        if (!actions[index].run(session, words[i]))
            return false;
    return index > 0 || list(session, columns);
}

#define DISPATCH(session, columns, actions) \
    dispatch(session, NAMES(columns, COUNT_OF(columns)), actions, COUNT_OF(actions))

static bool systems(Session *session) {
    static const char *const COLUMNS[] = {"name", "built_in", "description"};
    Action add = ADD;
    add.options = TAKES(REPLACE) | ETAG_OPTIONS;
    const Action actions[] = {LIST_ITEMS, SHOW, add, DELETE};
    return DISPATCH(session, COLUMNS, actions);
}

static bool models(Session *session) {
    static const char *const COLUMNS[] = {"id",
                                          "kind",
                                          "created",
                                          "name",
                                          "system",
                                          "data=datasets",
                                          "fit_%=fit/fit_percent",
                                          "test_%=fit/test/fit_percent"};
    const Action actions[] = {LIST_ITEMS, SHOW, ADD, DELETE};
    return DISPATCH(session, COLUMNS, actions);
}

static bool datasets(Session *session) {
    static const char *const COLUMNS[] = {"id", "created", "name", "rows", "columns"};
    const Action actions[] = {LIST_ITEMS,
                              {"show", "an id", show_dataset, .options = TAKES(CSV) | TAKES(SAVE_ETAG)},
                              {"add", "a file", add_dataset, true, .options = CSV_OPTIONS | TAKES(NAME)},
                              DELETE};
    return DISPATCH(session, COLUMNS, actions);
}

static bool jobs(Session *session) {
    static const char *const COLUMNS[] = {"id",
                                          "type",
                                          "state",
                                          "created",
                                          "system=source/system",
                                          "model=source/model",
                                          "data=source/datasets",
                                          "error"};
    const Action actions[] = {LIST_ITEMS,
                              {"show", "an id", show_job, .options = TAKES(CSV) | TAKES(SAVE_ETAG)},
                              {"wait", "an id", wait_for_job, .options = TAKES(CSV)},
                              {"cancel", "an id", cancel_job, .several = true},
                              DELETE};
    return DISPATCH(session, COLUMNS, actions);
}

static bool batches(Session *session) {
    static const char *const COLUMNS[] = {"id", "state", "created", "size", "succeeded", "failed"};
    const Action actions[] = {LIST_ITEMS,
                              {"show", "an id", show_batch, .options = TAKES(SAVE_ETAG)},
                              ADD,
                              {"wait", "an id", .run = wait_for_batch},
                              {"cancel", "an id", cancel_job, .several = true},
                              DELETE};
    return DISPATCH(session, COLUMNS, actions);
}

static bool controllers(Session *session) {
    static const char *const COLUMNS[] = {"id", "created", "system", "mode", "horizon", "steps"};
    const Action add = {"add", "a system", add_controller, true, true, true, GOAL_OPTIONS | TAKES(MODEL)};
    const Action actions[] = {LIST_ITEMS, SHOW, {"steps", "an id", .run = show_steps}, add, DELETE};
    return DISPATCH(session, COLUMNS, actions);
}

static bool policies(Session *session) {
    static const char *const COLUMNS[] = {"id", "created", "system"};
    const Action actions[] = {LIST_ITEMS, SHOW, DELETE};
    return DISPATCH(session, COLUMNS, actions);
}

#define LIST_USAGE "[list] [limit=N]\n"
#define DOCUMENT_USAGE LIST_USAGE "show ID\nadd FILE... [FIELD=VALUE]...\ndelete ID..."

const Command SYSTEMS = {"systems",
                         "List, show, add or delete systems",
                         DOCUMENT_USAGE,
                         "A system's id is its name.\n\n"
                         "  costate systems show cart_pole > mine.json\n"
                         "  costate systems add mine.json name=my_pole --replace\n"
                         "  costate systems show my_pole --save-etag tag > mine.json\n"
                         "  costate systems add mine.json horizon=3 --if-match \"$(cat tag)\"\n",
                         TAKES(REPLACE) | ETAG_OPTIONS,
                         systems};

const Command MODELS = {"models",
                        "List, show, add or delete models",
                        DOCUMENT_USAGE,
                        "\n  costate models show model_3f9a0c51d2e87b46 > model.json\n"
                        "  costate models add model.json name=heater\n",
                        ETAG_OPTIONS,
                        models};

const Command DATASETS = {"datasets",
                          "List, show, add or delete data sets",
                          LIST_USAGE "show ID\nadd FILE...\ndelete ID...",
                          "Adding a file prints how the daemon read it.\n\n"
                          "  costate datasets add log.csv --charset windows-1252 --decimal comma\n"
                          "  costate datasets show data_3f9a0c51d2e87b46 --csv\n",
                          CSV_OPTIONS | TAKES(NAME) | TAKES(CSV) | ETAG_OPTIONS,
                          datasets};

const Command JOBS = {"jobs",
                      "List, show, wait for, cancel or delete jobs",
                      "[list] [state=STATE] [limit=N]\nshow ID\nwait ID\ncancel ID...\ndelete ID...",
                      "'wait' ends as the command that started the job would, but Ctrl-C leaves the\n"
                      "job running.\n\n"
                      "  costate jobs state=running\n"
                      "  costate jobs wait $(costate train heater.json log.csv --detach)\n",
                      TAKES(CSV) | ETAG_OPTIONS,
                      jobs};

const Command BATCHES = {"batches",
                         "List, show, add, wait for, cancel or delete batches of jobs",
                         DOCUMENT_USAGE "\nwait ID\ncancel ID...",
                         "With --json, a batch that has ended is shown with its results.\n\n"
                         "  costate batches wait $(costate batches add sweep.json) --json\n",
                         ETAG_OPTIONS,
                         batches};

const Command CONTROLLERS = {"controllers",
                             "List, show, add or delete MPC controllers",
                             LIST_USAGE "show ID\nsteps ID\nadd [SYSTEM] [FIELD=VALUE]... [OPTION]...\n"
                                        "add FILE... [FIELD=VALUE]...\ndelete ID...",
                             ABOUT_SYSTEM
                             "'costate try' tries one first, and 'costate step' steps it.\n\n"
                             "  costate controllers add --model oven --setpoint T=50 --max T=52 --period 4\n"
                             "  costate controllers add controller.json mode=realtime\n",
                             ETAG_OPTIONS | GOAL_OPTIONS | TAKES(MODEL),
                             controllers};

const Command POLICIES = {"policies",
                          "List, show or delete feedback policies",
                          LIST_USAGE "show ID\ndelete ID...",
                          "A plan with method=hjb stores one.\n",
                          ETAG_OPTIONS,
                          policies};
