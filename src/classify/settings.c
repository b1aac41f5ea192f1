/*
 * Sources. "Pairs": chosen by the scores on pairs of studies, such as tools/validate draws.
 * "Blood": chosen on tasks of blood, pancreas and mouse cortex alone. "Cost": bounds time or
 * memory. "Custom": what the field commonly does. "Unrecorded": no measurement of it is kept.
 */
#include "classify/settings.h"

const ca_classify_settings ca_classify_defaults = {
    .weights = &ca_fitted_weights,
    .fitting =
        {
            .sample = 1 << 15,       /* cost */
            .least_type_sample = 64, /* cost */
            .landmarks = 384,        /* cost */
            .axis_ridge = 0.02,      /* blood */
            .ridge = 0.3,            /* blood */
            .borrowed_cells = 5,     /* blood */
            .variance_floor = 0.1,   /* blood */
            .shrinkage = 0.7,        /* blood; stored models depend on it */
            .levelling = 0.3,        /* likewise */
            .kernel_genes = 0.95,    /* blood */
            .smallest_batch = 50,    /* unrecorded, as is the next */
            .unshifted_cells = 30,
        },
    .imputing =
        {
            /* Unrecorded, all of them. */
            .largest_panel = 600,
            .enough_wide = 100,
            .narrow_for_a_wide = 3,
            .spare_lenders = 256,
            .half_shrunk = 50,
            .handicap = 5,
        },
    .families =
        {
            .least_separation = 0.25, /* above what splitting a round cloud gives */
            /* Cost, from here on. */
            .most_joined = 400,
            .fewest = 48,
            .screened_types = 128,
            .genes = 1024,
            .averaged_cells = 32,
            .routed_cells = 8,
            .least_guest = 0.01,
            .spare_guests = 16,
            .fitted_cells = 256,
            .gene_share = 2 / 3.0,
            .tested_from = 20,
            .least_route = 0.02,
        },
    .coarse =
        {
            .misfit_novelty = 3,  /* a wrong type costs more than a wrong doubt */
            .fewest_misfits = 20, /* unrecorded, as is the next */
            .misfits_one_in = 5,
        },
    .batches =
        {
            .fewest_cells = 50,                 /* blood */
            .own_cells = 300,                   /* ten types of `trusted_cells` each */
            .least_sketch = 512,                /* cost */
            .most_sketch = 4096,                /* cost */
            .all_sketches = 1 << 16,            /* cost */
            .gathered = {16, 1 << 12, 1 << 16}, /* cost */
            .components = 32,                   /* custom */
            .most_components = 128,             /* cost */
            .pools_per_root = 1.5,              /* pairs */
            .pools_per_type = 2, /* chosen on simulations of up to 500 types, as is the next */
            .plain = 0.95,
            .links = 4,      /* pairs */
            .link_steps = 2, /* pairs */
        },
    .cohorts =
        {
            .own = {1 << 12, 32, 128}, /* cost, as are the next two */
            .most = {1 << 14, 8, 128},
            .tried_cells = 64,
            .near = 0.015, /* as a batch of the reference's own study is to it */
            .far = 0.12,   /* on blood and simulations, sharing cost nothing at 0.11 and 0.03 at 0.2
                              or more */
            .large = 2048, /* cost */
        },
    .samples =
        {
            .tried_cells = 200,  /* cost */
            .few = 16,           /* cost */
            .other_types = 0.25, /* unrecorded, as is the next */
            .more_new = 0.05,
            .strays = 0.03, /* blood, with a new type in 4 of 41 samples, as is the next */
            .least_stray = -1,
        },
    .evidence =
        {
            /* Pairs, all of them. */
            .panel_genes = 4096,
            .markers = 20,
            .broad_markers = 40,
            .pool_markers = 25,
            .top_markers = 8,
            .of_correlation = 10,
            .of_plain_correlation = 5,
            .of_markers = 7,
            .of_probability = 0.3,
            .most_lag = 3,
            .earning = 0.5,
            .earning_slope = 14,
            .surely_known = {0.5, 0.85},
            .of_highest = 0.75,
            .state_rise = 1,
            .of_stateless = 0.3,
            .least_shift = 0.25,
            .least_distance = 30,
        },
    .adapting =
        {
            .platform = {0.04, 0.2}, /* between the pairs on one platform and those on two */
            .genes = {0, 500},       /* chosen on a panel of 135 genes */
            .earning = {0.5, 0.7},   /* chosen on tumours */
            .of_pools = 7,           /* pairs */
            .certain = 0.98,         /* cost */
            .neighbours = 10,        /* custom */
            /* Blood, from here on. */
            .distance = {0.015, 0.045},
            .variety = {0.25, 0.4},
            .most_strength = 0.8,
            .rounds = 6,
            .wary_rounds = 3,
            .clear_margin = 0.9,
            .trusted_cells = 30,
            .own_scatter = 0.7,
            .scatter_cells = 20,
            .damping = 0.1,
            .most_shrinkage = 0.5,
            .prior_cells = 5,
            .temperature = 1.5,
            .smoothing = 0.45,
            .noise_spread = 30,
            .noise_share = 0.3,
            .wide_spread = 100,
            .outnumbering = 5,
        },
    .doublets =
        {
            /* Chosen on sums of two cells of blood, pancreas and tumours. */
            .fewest_cells = 40,
            .shallow_share = 0.7,
            .exclusiveness = 9,
            .fewest_markers = 2.5,
            .least_detected = 0.4,
            .least_level = 0.25,
            .least_evidence = 0.95,
            .of_depth = 2,
            .most_excess = 0.3,
        },
    .shifts =
        {
            .fewest_cells = 10, /* unrecorded */
            .least_move = 0.7F, /* about twofold, by custom */
        },
    .groups =
        {
            .sample = 2048,        /* cost */
            .least_contrast = 0.2, /* by agreement with the true types, in 15 queries */
            .lone_contrast = 1.1,  /* likewise */
            .unseen_counts = 0.3,  /* on blood, kidney, and droplets of one profile */
            .fewest_cells = 5,     /* the fewest whose markers mean anything */
        },
    .calls =
        {
            .depth_share = 0.1,      /* for panels of genes, whose real cells have few counts */
            .sure_at_top = 1 / 3.0,  /* so that a cell between two types is counted as one */
            .least_confidence = 0.2, /* few cells of known types fall below it */
            .most_gain = 20,         /* unrecorded */
            .fits = 0.9,             /* a convention, as is the next */
            .does_not_fit = 0.7,
        },
};
