/* Simulated counts: each type's means, and cells drawn from them. docs/simulation.md has the model.
 */
#ifndef CA_SIMULATE_COUNTS_H
#define CA_SIMULATE_COUNTS_H

#include "device/device.h"
#include "simulate/scenario.h"

/* Gene g is in module g % CA_MODULES. A cell's states scale each module's genes together. */
enum { CA_MODULES = 64, CA_STATES = 4 };

typedef struct {
    const ca_scenario *scenario;
    int64_t stride; /* the genes, padded with means of 0 to whole rounds of modules */
    float *logs;    /* types by stride, before any batch's effect */
    double loadings[CA_MODULES][CA_STATES];

    /* Of the donor that was last entered. */
    int64_t batch;
    double depth;        /* the median cell's counts */
    float *means;        /* types by stride, up to a factor */
    double *module_sums; /* types by modules */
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
    const ca_type_profiles *profiles;
    int64_t most_cells; /* in a block */
    ca_csr block;       /* the last one drawn */
    float *work;
} ca_sampler;

CA_CHECKED ca_status ca_sampler_new(ca_arena *arena, const ca_type_profiles *profiles,
                                    ca_sampler *sampler);

/* Draws `count` cells of the profiles' batch, from its cell `first`, with these types. */
void ca_sampler_draw(ca_sampler *sampler, int64_t first, int64_t count, const int32_t *types);

#endif
