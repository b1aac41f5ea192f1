/* Studies whose tree is known: their plan, their cells and their counts. */
#ifndef CA_SIMULATE_SIMULATE_H
#define CA_SIMULATE_SIMULATE_H

#include "base/arena.h"
#include "base/names.h"
#include "device/device.h"
#include "tree/tree.h"

/*
 * The plan of a simulation: a taxonomy, and which types each batch holds and how finely it labels
 * them. Types are the taxonomy's leaves, in order, so a clade is a run of them.
 */

enum { CA_TAXONOMY_LEVELS = 3 };

typedef struct {
    int64_t cells; /* in each batch */
    int64_t batches, genes, types;
    int64_t donors;                        /* in each batch */
    double batch_strength, donor_strength; /* times the usual effects */
    double depth;                          /* times the usual counts */
} ca_scenario_size;

/* How a scenario departs from labels that nest. */
typedef enum {
    CA_NESTED,
    CA_UNBATCHED,  /* there are no batch effects */
    CA_ORTHOGONAL, /* sibling types are states that all lineages share */
    CA_MISALIGNED, /* it comes with an embedding that swaps two types of the last batch */
} ca_twist;

typedef struct {
    ca_scenario_size size;
    ca_twist twist;
    int64_t seed;
    double skew; /* the spread of the types' log abundance */
    /* For each type, the top level, from 1, at which it parts from the one before. */
    int8_t *splits;
    int8_t *groups; /* batches by types: labels that need not be clades, from 1; or 0s */
    int8_t *depths; /* batches by types: the level of the clade that labels it, or 0 if absent */
} ca_scenario;

/* A size of 0 takes the scenario's own. */
CA_CHECKED ca_status ca_scenario_new(ca_arena *arena, const char *name, ca_scenario_size size,
                                     int64_t seed, ca_scenario *scenario);

/* The types from `first` up to, but without, `end`. */
typedef struct {
    int32_t first, end;
} ca_clade;

ca_clade ca_clade_of(const ca_scenario *scenario, int32_t type, int level);

/* The simulated cells' batches, types and labels, and the true tree of those labels. */

/* Cells go by batch, then by donor. The query is one more batch, of every type and with no labels.
 */
typedef struct {
    int64_t studied, queried; /* cells */
    ca_names cells, batches, donors, types, labels;
    int32_t *batch_of, *donor_of, *type_of, *label_of;
    ca_tree truth;
} ca_simulated_cells;

CA_CHECKED ca_status ca_simulate_cells(ca_arena *arena, const ca_scenario *scenario,
                                       int64_t query_cells, ca_simulated_cells *simulated);

/* The names prefix1, prefix2 and so on, in one allocation. */
CA_CHECKED ca_status ca_numbered_names(ca_arena *arena, const char *prefix, int64_t count,
                                       ca_names *names);

/* Simulated counts: each type's means, and cells drawn from them. docs/methods.md has the model.
 */

/* Gene g is in module g % CA_MODULES. A cell's states scale each module's genes together. */
enum { CA_MODULES = 64, CA_STATES = 4 };

typedef struct {
    const ca_scenario *scenario;
    int64_t stride; /* the genes, padded with means of 0 to whole rounds of modules */
    float *logs;    /* types by stride, before any batch's effect */
    double loadings[CA_MODULES][CA_STATES];

    /* Of the donor that was last entered. A type's means are found once a cell needs them. */
    int64_t batch, donor;
    double *batch_genes, *donor_genes; /* the effects on each gene that all types share */
    bool *is_found;                    /* by type */
    double depth;                      /* the median cell's counts */
    float *means;                      /* types by stride, up to a factor */
    double *module_sums;               /* types by modules */
} ca_type_profiles;

CA_CHECKED ca_status ca_profiles_new(ca_arena *arena, const ca_scenario *scenario,
                                     ca_type_profiles *profiles);

/* Donors are numbered across batches. */
void ca_profiles_enter(ca_type_profiles *profiles, int64_t donor);

enum { CA_SIMULATED_DIMENSIONS = 16 };

/* A cell's place in an embedding without batch effects, as if it were of the given type. */
void ca_profiles_embed(const ca_type_profiles *profiles, int64_t cell, int32_t type, float *point);

/* Draws on the host, a block of cells at a time. */
typedef struct {
    ca_type_profiles *profiles;
    int64_t most_cells; /* in a block */
    ca_csr block;       /* the last one drawn */
    float *work;
} ca_sampler;

CA_CHECKED ca_status ca_sampler_new(ca_arena *arena, ca_type_profiles *profiles,
                                    ca_sampler *sampler);

/* Draws `count` cells of the profiles' batch, from its cell `first`, with these types. */
void ca_sampler_draw(ca_sampler *sampler, int64_t first, int64_t count, const int32_t *types);

#endif
