/* Mutations that keep a JSON document well-formed, so that most inputs get past the parser. libFuzzer's own,
 * which do not, still have their turn. */
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "base/random.h"
#include "common/json_read.h"
#include "common/json_write.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t most);

enum { BUDGET = 64 << 20, STRING_GROWTH = 32, TRIES_FOR_A_NAMESAKE = 40 };

typedef struct {
    cJSON *node, *parent;
} Place;

typedef LIST(Place) Places;

typedef struct {
    Arena *arena;
    Random random;
    const uint8_t *bytes, *donor; /* the donor may be NULL */
    size_t size, donor_size;
    Text out;
} Mutation;

static void list_places(Arena *arena, cJSON *parent, Places *places) {
    for (cJSON *node = parent->child; node; node = node->next) {
        *PUSH(arena, *places) = (Place){node, parent};
        list_places(arena, node, places);
    }
}

/* Every value below the root, which is the first one's parent. None if it is not JSON. */
static Places parse_places(Arena *arena, const uint8_t *bytes, size_t size) {
    char *text = memcpy(NEW(arena, char, size + 1), bytes, size);
    cJSON *root = (cJSON *)json_parse(arena, text, size, &(Error){0});
    Places places = {0};
    if (root)
        list_places(arena, root, &places);
    return places;
}

static Place pick(Mutation *mutation, Places places) {
    return places.items[random_index(&mutation->random, places.count)];
}

static double other_number(Random *random, double number) {
    static const double EDGES[] = {0,   1,    2,   3,    8,      9,     105,   4096,   1e5,     0x1p31,
                                   0.5, 1e-9, 1e9, 1e17, 1e-160, 1e160, 1e300, 1e-300, DBL_MAX, DBL_TRUE_MIN};
    const double edge = EDGES[random_index(random, COUNT_OF(EDGES))];
    const double choices[] = {edge,       edge,       -edge,        -number,      number + 1,
                              number - 1, 2 * number, number / 100, number * 100, nextafter(number, 0)};
    return choices[random_index(random, COUNT_OF(choices))];
}

static void change_value(Mutation *mutation, cJSON *node) {
    if (cJSON_IsString(node)) {
        const size_t size = strlen(node->valuestring);
        char *text = memcpy(NEW(mutation->arena, char, size + STRING_GROWTH + 1), node->valuestring, size);
        text[LLVMFuzzerMutate((uint8_t *)text, size, size + STRING_GROWTH)] = '\0';
        node->valuestring = text;
    } else if (cJSON_IsBool(node)) {
        node->type = cJSON_IsTrue(node) ? cJSON_False : cJSON_True;
    } else {
        node->type = cJSON_Number;
        node->valuedouble = other_number(&mutation->random, node->valuedouble);
    }
}

static void unlink_place(Place place) {
    cJSON **link = &place.parent->child;
    while (*link != place.node)
        link = &(*link)->next;
    *link = place.node->next;
}

/* Puts a copy of `node` into `parent`, in place of any member of that name. */
static void graft(Arena *arena, cJSON *parent, const cJSON *node) {
    cJSON *namesake = node->string ? cJSON_GetObjectItemCaseSensitive(parent, node->string) : NULL;
    if (namesake)
        unlink_place((Place){namesake, parent});
    cJSON *copy = COPY(arena, cJSON, node, 1);
    copy->next = parent->child;
    parent->child = copy;
}

/* Turns a value into an array of two such. */
static void make_series(Arena *arena, cJSON *node) {
    cJSON item = *node;
    item.string = NULL;
    *node = (cJSON){.type = cJSON_Array, .string = node->string, .next = node->next};
    graft(arena, node, &item);
    graft(arena, node, &item);
}

static void mutate_place(Mutation *mutation, Place place) {
    switch (random_index(&mutation->random, 10)) {
    case 0:
        unlink_place(place);
        break;
    case 1:
        place.node->type = cJSON_NULL;
        break;
    case 2:
        if (cJSON_IsArray(place.parent))
            graft(mutation->arena, place.parent, place.node);
        else
            make_series(mutation->arena, place.node);
        break;
    default:
        if (place.node->child)
            unlink_place((Place){place.node->child, place.node});
        else
            change_value(mutation, place.node);
    }
}

static bool are_alike(const cJSON *a, const cJSON *b) {
    return a->type == b->type && strcmp(a->string ? a->string : "", b->string ? b->string : "") == 0;
}

/* Takes over one of the donor's values, into a parent of the same name. */
static bool cross(Mutation *mutation, Places places) {
    const Places offered = parse_places(mutation->arena, mutation->donor, mutation->donor_size);
    for (int i = 0; offered.count && i < TRIES_FOR_A_NAMESAKE; i++) {
        const Place from = pick(mutation, offered), to = pick(mutation, places);
        if (are_alike(from.parent, to.parent)) {
            graft(mutation->arena, to.parent, from.node);
            return true;
        }
    }
    return false;
}

static bool mutate(void *context, Error *error) {
    (void)error;
    Mutation *mutation = context;
    const Places places = parse_places(mutation->arena, mutation->bytes, mutation->size);
    if (!places.count || (mutation->donor && !cross(mutation, places)))
        return false;
    if (!mutation->donor)
        mutate_place(mutation, pick(mutation, places));
    json_tree(&mutation->out, NULL, places.items[0].parent);
    return true;
}

/* The size of the result, or 0 if there is none. */
static size_t apply(Mutation mutation, uint8_t *out, size_t most) {
    mutation.arena = mutation.out.arena = arena_create(BUDGET);
    const bool fits = arena_try(mutation.arena, mutate, &mutation, &(Error){0}) && mutation.out.size <= most;
    if (fits)
        memcpy(out, mutation.out.bytes, mutation.out.size);
    arena_destroy(mutation.arena);
    return fits ? mutation.out.size : 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t most, unsigned seed) {
    const size_t mutated =
        seed % 8 ? apply((Mutation){.random = {seed}, bytes, .size = size}, bytes, most) : 0;
    return mutated ? mutated : LLVMFuzzerMutate(bytes, size, most);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *bytes, size_t size, const uint8_t *donor, size_t donor_size,
                                 uint8_t *out, size_t most, unsigned seed) {
    return apply((Mutation){.random = {seed}, bytes, donor, size, donor_size}, out, most);
}
