#include "simulate/simulate.h"

#include "base/names.h"
#include "base/random.h"

#include <inttypes.h>
#include <string.h>

enum { PAPER_BATCHES = 3, USUAL_GENES = 2000, ATLAS_TYPES = 40 };

/* Splits, depths and groups have a digit for each type. Without them, they are drawn at random. */
typedef struct {
    const char *name;
    int64_t cells, batches;
    const char *splits, *depths[PAPER_BATCHES];
    const char *groups[PAPER_BATCHES]; /* instead of depths */
    ca_twist twist;
} recipe;

/* The first five have as many cells, types and annotations as in the OTHarmonizer paper, 2.1. */
static const recipe recipes[] = {
    {"coarse", 5500, 3, "1221212111", .depths = {"1111111111", "1111111111", "1111111111"}},
    {"fine", 5500, 3, "1221212111", .depths = {"2222222222", "2222222222", "2222222222"}},
    {"different", 9000, 3, "132313211", .depths = {"111111111", "222222222", "333333333"}},
    {"mixed", 9000, 3, "132313211", .depths = {"333311111", "111133311", "223322211"}},
    {"composition", 5000, 3, "132313211", .depths = {"333311100", "222233310", "003322211"}},
    {"atlas", 4000, 8, .splits = NULL},
    {"unbatched",
     5500,
     3,
     "1221212111",
     {"1111111111", "1111111111", "1111111111"},
     .twist = CA_UNBATCHED},
    {"orthogonal", 4500, 2, "122122122", .groups = {"111222333", "123123123", "111222333"},
     CA_ORTHOGONAL},
    {"overlapping", 4500, 3, "12211", .groups = {"11234", "12234", "12345"}},
    {"misaligned",
     9000,
     3,
     "132313211",
     {"111111111", "222222222", "333333333"},
     .twist = CA_MISALIGNED},
};

ca_clade ca_clade_of(const ca_scenario *scenario, int32_t type, int level) {
    ca_clade clade = {type, type + 1};
    while (scenario->splits[clade.first] > level)
        clade.first--;
    while (clade.end < scenario->size.types && scenario->splits[clade.end] > level)
        clade.end++;
    return clade;
}

static void follow_recipe(const recipe *chosen, ca_scenario *scenario) {
    const int64_t types = scenario->size.types;
    scenario->skew = 0.25;
    for (int64_t type = 0; type < types; type++) {
        scenario->splits[type] = (int8_t)(chosen->splits[type] - '0');
        for (int64_t batch = 0; batch < scenario->size.batches; batch++) {
            const char *depths = chosen->depths[batch % PAPER_BATCHES];
            const char *groups = chosen->groups[batch % PAPER_BATCHES];
            scenario->depths[batch * types + type] =
                (int8_t)(depths ? depths[type] - '0' : CA_TAXONOMY_LEVELS);
            scenario->groups[batch * types + type] = (int8_t)(groups ? groups[type] - '0' : 0);
        }
    }
}

/* A batch stops at a clade, or splits it, for all of the clade's types alike. */
static int8_t draw_depth(const ca_scenario *scenario, uint64_t key, int32_t type) {
    int8_t level = 1;
    while (level < CA_TAXONOMY_LEVELS &&
           ca_random_uniform(ca_random(key, level), ca_clade_of(scenario, type, level).first) >
               0.15 * level)
        level++;
    return level;
}

static void draw_atlas(ca_scenario *scenario) {
    const int64_t types = scenario->size.types, batches = scenario->size.batches;
    const uint64_t splits = ca_random_key(scenario->seed, "simulated splits");
    const uint64_t presence = ca_random_key(scenario->seed, "simulated presence");
    const uint64_t depths = ca_random_key(scenario->seed, "simulated label depths");
    const int64_t lineages = ca_max(2, llround(sqrt((double)types)));
    scenario->skew = 0.8;
    for (int64_t type = 0; type < types; type++)
        scenario->splits[type] = ca_random_uniform(splits, type) < 0.4 ? 2 : 3;
    for (int64_t lineage = 0; lineage < lineages; lineage++)
        scenario->splits[lineage * types / lineages] = 1;
    for (int64_t batch = 0; batch < batches; batch++)
        for (int32_t type = 0; type < types; type++) {
            /* No type is in no batch, and no batch is empty. */
            const bool owed = type % batches == batch || batch % types == type;
            if (owed || ca_random_uniform(ca_random(presence, batch), type) < 0.8)
                scenario->depths[batch * types + type] =
                    draw_depth(scenario, ca_random(depths, batch), type);
        }
}

static ca_status find_recipe(const char *name, const recipe **found, ca_error *error) {
    const char *names[CA_COUNT(recipes)];
    for (int at = 0; at < CA_COUNT(recipes); at++) {
        *found = &recipes[at];
        names[at] = recipes[at].name;
        if (strcmp(name, names[at]) == 0)
            return CA_OK;
    }
    char list[256];
    ca_names_preview((ca_names){names, CA_COUNT(names)}, CA_COUNT(names), list, sizeof list);
    return ca_fail_usage(error, "there is no scenario '%s'; choose from %s", name, list);
}

ca_status ca_scenario_new(ca_arena *arena, const char *name, ca_scenario_size size, int64_t seed,
                          ca_scenario *scenario) {
    const recipe *chosen;
    CA_TRY(find_recipe(name, &chosen, arena->error));
    if (chosen->splits && size.types)
        return ca_fail_usage(arena->error, "--types is for atlas; %s has its own types", name);
    if (!size.types)
        size.types = chosen->splits ? (int64_t)strlen(chosen->splits) : ATLAS_TYPES;
    if (!size.batches)
        size.batches = chosen->batches;
    if (!size.cells)
        size.cells = chosen->cells;
    if (!size.genes)
        size.genes = USUAL_GENES;
    if (size.cells < size.types)
        return ca_fail_usage(arena->error,
                             "--cells must be at least %" PRId64 ", one for each type", size.types);
    if (size.donors > size.cells)
        return ca_fail_usage(arena->error, "--donors must not exceed --cells");
    if (chosen->twist == CA_UNBATCHED)
        size.batch_strength = 0;
    *scenario = (ca_scenario){.size = size, .twist = chosen->twist, .seed = seed};
    CA_NEW(arena, scenario->groups, size.batches * size.types);
    CA_NEW(arena, scenario->splits, size.types);
    CA_NEW(arena, scenario->depths, size.batches * size.types);
    if (chosen->splits)
        follow_recipe(chosen, scenario);
    else
        draw_atlas(scenario);
    return CA_OK;
}
