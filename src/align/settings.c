/*
 * Sources. "Pairs": chosen by the scores on pairs of studies, such as tools/validate draws,
 * without human brain, marrow and mouse organs. "Blood": chosen on tasks of blood, pancreas and
 * mouse cortex alone. "Cost": bounds time or memory. "Custom": what the field commonly does, or a
 * first guess.
 */
#include "align/settings.h"

const ca_align_settings ca_align_defaults = {
    .partners =
        {
            .few_labels = 12, /* cost */
            .candidates = 8,  /* cost */
        },
    .subclusters =
        {
            .cells = 25,         /* blood */
            .fewest_to_cut = 10, /* blood */
            .power_steps = 4,    /* cost */
            .lloyd_steps = 2,    /* cost */
        },
    .space =
        {
            .matchings = 3,      /* cost */
            .reweightings = 4,   /* cost */
            .noisy_cells = 5,    /* blood */
            .shrinkage = 0.1,    /* blood */
            .shift_weight = 0.3, /* blood */
            .half_signal = 0.2,  /* blood */
            .strata_sweeps = 5,  /* cost */
            .doubtful_cells = 5, /* blood */
        },
    .transfer =
        {
            .movers = 100,      /* cost */
            .unmixings = 20,    /* cost */
            .resolution = 0.05, /* blood */
            .softness = 0.04,   /* blood */
        },
    .genes =
        {
            .least_level = 0.3F, /* cost */
            .floor = 0.1F,       /* pairs */
            .own_scale = 3,      /* custom */
            .prior_cells = 2,    /* blood */
            .markers = 20,       /* custom */
            .present = 0.25F,    /* custom */
            .most_sweeps = 500,  /* cost */
            .least_step = 2e-4F, /* cost */
        },
    .candidates =
        {
            .share = 0.02,  /* cost */
            .weight = 0.16, /* cost */
        },
    .shares =
        {
            .distinct = 0.83, /* blood, and simulated conflicts */
            .most_of = 0.7,   /* likewise */
            .present = 0.5,   /* likewise */
            .some_of = 0.2,   /* likewise */
            .trace = 0.05,    /* blood */
        },
    .odds =
        {
            .most = 20,         /* far below the gain of a rule */
            .sure = 8,          /* custom */
            .most_by_names = 3, /* pairs lose little by it */
            .bonus = 0.75,      /* pairs */
            .far_nearest = 5,   /* twelve times the way between usual matches */
            .far_gap = 2,       /* seven deviations */
            .unknown = -0.01,   /* just below 0 */
        },
    .swaps =
        {
            .half_odds = -2,    /* pairs */
            .softness = 2,      /* custom */
            .overlap = 0.5,     /* pairs */
            .least_gain = 0.35, /* pairs */
            .most_alike = 0.2,  /* pairs */
            .most = 8,          /* cost */
        },
    .search =
        {
            .patience = 8,      /* cost */
            .most_rounds = 64,  /* cost */
            .most_work = 16384, /* cost */
            .least_rounds = 2,  /* cost */
            .least_passes = 3,  /* cost */
        },
    .support =
        {
            .rounds = 100,       /* support has two digits */
            .most_work = 400000, /* cost */
            .least_rounds = 25,  /* cost */
            .pass_work = 8192,   /* cost */
            .least_passes = 2,   /* cost */
            .own_noise = 1,      /* pairs */
            .few_cells = 5,      /* as `noisy_cells` */
            .shared_noise = 1,   /* pairs */
        },
};
