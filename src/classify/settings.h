/*
 * Everything about training and labelling that could be otherwise. settings.c gives each value and
 * its source.
 */
#ifndef CA_CLASSIFY_SETTINGS_H
#define CA_CLASSIFY_SETTINGS_H

#include "base/sizes.h"
#include "classify/novelty.h"

/* Rises from 0 at one value to 1 at the other. */
typedef struct {
    double from, to;
} ca_ramp;

static inline double ca_ramp_at(ca_ramp ramp, double value) {
    return fmin(fmax((value - ramp.from) / (ramp.to - ramp.from), 0), 1);
}

/* One for so many cells, within bounds. */
typedef struct {
    int64_t cells, least, most;
} ca_allowance;

static inline int64_t ca_allowed(ca_allowance allowance, int64_t cells) {
    return ca_max(allowance.least, ca_min(allowance.most, cells / allowance.cells));
}

typedef struct {
    const ca_weights *weights;

    struct {
        int64_t sample;            /* of cells, which the types share evenly */
        int64_t least_type_sample; /* down to this */
        double landmarks;          /* which types share as the roots of their sizes */
        double axis_ridge;         /* in whitening the kernel's axes */
        double ridge;              /* of the kernel's regression */
        double borrowed_cells;     /* a type's variance counts the pooled one as so many cells */
        double variance_floor;     /* of a typical gene's variance, added in screening */
        double shrinkage;          /* of the covariance towards its diagonal */
        double levelling;          /* of that diagonal towards its mean */
        double kernel_genes;       /* the share of its genes that the kernel needs */
        int64_t smallest_batch;    /* that has an effect of its own */
        double unshifted_cells;    /* pull a batch's effect towards 0 */
    } fitting;

    struct {
        int64_t largest_panel;     /* fewer genes are a targeted panel, beside twice as many */
        int64_t enough_wide;       /* cells of a type, that make its narrow ones needless */
        int64_t narrow_for_a_wide; /* fewer do too, unless the narrow are so many times more */
        int64_t spare_lenders;     /* of each type, outside the folds */
        int64_t half_shrunk;       /* is what narrow cells borrow from this many wide ones */
        float handicap; /* the log odds that a type of a panel alone needs to win a wide cell */
    } imputing;

    struct {
        double fewest;           /* that are aimed at; or the root of the types, if that is more */
        int64_t screened_types;  /* by which genes are chosen, to sort all types on */
        int64_t genes;           /* of those */
        int64_t averaged_cells;  /* of each type, on those */
        double least_separation; /* of two families, over the spread of their types, in squares */
        int64_t most_joined;     /* types, of families that have less */
        int64_t routed_cells;    /* of each type, which show in what families it is a guest */
        double least_guest;      /* their mean probability of such a family */
        int64_t spare_guests;    /* that a family may have, beyond one for each of its own types */
        int64_t fitted_cells;    /* of each type, for a family's discriminant */
        double gene_share;       /* its genes, as a share of the model's discriminant's */
        int64_t tested_from;     /* a type with so many cells gives one, to test the model on */
        double least_route;      /* the probability of a family whose types are scored for a cell */
    } families;

    struct {
        double misfit_novelty; /* at which a coarsely labelled cell fits no finer type */
        int64_t fewest_misfits, misfits_one_in; /* of a node's cells, to become a type */
    } coarse;

    struct {
        int64_t fewest_cells;    /* of a batch; the cells of a smaller one are labelled alone */
        int64_t own_cells;       /* a sample with fewer always has its batch's model */
        int64_t least_sketch;    /* sampled from a batch, however many batches there are */
        int64_t most_sketch;     /* likewise, however few */
        int64_t all_sketches;    /* which the batches share between those bounds */
        ca_allowance gathered;   /* of their cells at once, with all genes, by a rank's cells */
        int64_t components;      /* of a batch, in which its cells have neighbours and pools */
        int64_t most_components; /* with one for each type that is plainly there */
        double pools_per_root;   /* pools, over the root of the sketch's cells */
        double pools_per_type;   /* or over the types that are plainly there, if that gives more */
        double plain; /* the chance that a cell alone is known and right, for its type to be so */
        int64_t
            links; /* of each sketched cell to its neighbours, along which pools share evidence */
        int link_steps; /* for so many steps */
    } batches;

    struct {
        ca_allowance own;    /* batches that can all have models; more are sorted into cohorts */
        ca_allowance most;   /* cohorts */
        int64_t tried_cells; /* of each batch, which show its shift */
        double near;         /* to its cohort, in squared deviations for each gene */
        double far;          /* likewise; a batch that lies further gets a model of its own */
        int64_t large;       /* or that is not near, if it has so many cells */
    } cohorts;

    struct {
        int64_t tried_cells; /* of each large sample, which has more */
        int64_t few;         /* large samples, which can all have models */
        double other_types;  /* the share that must be of known types other than its commonest */
        double more_new;     /* of many, one differs if its share of new cells is so much greater */
        double strays;       /* the share of a sketch's cells that count as far from their pools */
        double least_stray;  /* in log odds, for a cell to be one of those */
    } samples;

    struct {
        int64_t panel_genes; /* a query with no more is compared on all, not on the screened ones */
        int32_t markers;     /* of a type against the mean of the others */
        int32_t broad_markers; /* of a type against the lower quartile */
        int32_t pool_markers;  /* of a pool against the rest of its batch */
        int32_t top_markers;   /* of a pool against the known cells of other types */
        /* A type's score in a pool is these times its evidence, beside its log probability. */
        double of_correlation, of_plain_correlation, of_markers, of_probability;
        double most_lag; /* behind the pool's best score, so that a rare type in it can still win */
        double earning, earning_slope; /* the evidence at which a pool half counts as known */
        ca_ramp surely_known;          /* how much of that a pool needs to excuse another's genes */
        double of_highest;     /* the share of a gene's highest level in those that is no marker */
        double state_rise;     /* in one of those, in log1p, from which a gene may be a state's */
        double of_stateless;   /* the weight of the markers that are found without such genes */
        double least_shift;    /* a smaller one tells nothing of the platform */
        double least_distance; /* in squared deviations, added to each beside one for each type */
    } evidence;

    struct {
        ca_ramp distance; /* from a batch of the reference's own study to one of another */
        ca_ramp platform; /* the same distance, to another platform, where the pools count fully */
        ca_ramp genes;    /* from too few for the pools to count, to enough */
        ca_ramp earning;  /* a cell's say, by its probability of being known */
        ca_ramp variety;  /* from a batch of one type to one of several */
        double most_strength;
        int rounds, wary_rounds;
        double clear_margin;   /* the quantile of its type's at which a wary round trusts a cell */
        double of_pools;       /* the weight of the pools' scores beside the Gaussians' */
        double trusted_cells;  /* so many of a type move its mean half of the way */
        double own_scatter;    /* the weight of the batch's own in the covariance */
        double scatter_cells;  /* it has half of that with this many cells for each axis */
        double damping;        /* the weight there of the types' moves */
        double most_shrinkage; /* of a difference between the reference's means, for their noise */
        double prior_cells;    /* a type's prior is its cells in the batch, plus these */
        double temperature;    /* by which the Gaussians are too sure of the cells that they fit */
        int neighbours;        /* of a cell, in the sketch */
        double smoothing;      /* the neighbours' share in a cell's adapted probabilities */
        double certain; /* the chance that both models agree, from which neighbours have no say */
        double noise_spread; /* in squared deviations: what noise can give one type's labels */
        double noise_share;  /* but at most this share of the spread of all types */
        double wide_spread;  /* and what it cannot */
        double outnumbering; /* a batch with so many times a type's cells can mend its mean */
    } adapting;

    struct {
        int64_t fewest_cells;  /* known ones, for a type to be looked for in doublets */
        double shallow_share;  /* of a type's cells, which are taken to be single */
        double exclusiveness;  /* a marker is detected this many times as often as in the other */
        double fewest_markers; /* that a cell of each type is expected to show */
        double least_detected; /* of those, as a share, for both types */
        double least_level;    /* of the markers' values, as a share of each type's */
        double least_evidence; /* that level, plus a multiple of its log depth over the types' */
        double of_depth;       /* that multiple */
        double most_excess; /* of a pool over all types that are looked for, if it has doublets */
    } doublets;

    struct {
        int64_t fewest_cells; /* of a type that is listed */
        float least_move;     /* of a gene that is, in log1p */
    } shifts;

    struct {
        int64_t sample;        /* of the new cells, and of the known ones to compare them with */
        double least_contrast; /* the excess that each of two groups has over the other */
        double lone_contrast;  /* the same, that is enough in one direction alone */
        double unseen_counts;  /* of each gene, which a group may lack by chance */
        int64_t fewest_cells;  /* in the sample; a smaller group joins its nearest */
    } groups;

    struct {
        double depth_share;      /* of a reference cell's counts, from which no droplet is empty */
        double sure_at_top;      /* the probability that a top-level node needs, without --sure */
        double least_confidence; /* of a cell that is labelled with its best type */
        double most_gain; /* in counts, that a droplet gets from genes which the model lacks */
        double fits, does_not_fit; /* the least shares of labelled cells, and of new ones */
    } calls;
} ca_classify_settings;

extern const ca_classify_settings ca_classify_defaults;

#endif
