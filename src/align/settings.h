/*
 * Everything about the default tree that could be otherwise, but for the fitted weights. settings.c
 * gives each value and its source.
 */
#ifndef CA_ALIGN_SETTINGS_H
#define CA_ALIGN_SETTINGS_H

#include <stdint.h>

typedef struct {
    struct {
        double few_labels;  /* studies that have fewer meet as many more partners */
        int64_t candidates; /* that are weighed, for each partner that a study chooses */
    } partners;

    struct {
        int64_t cells;         /* of a label, for each of its subclusters */
        int64_t fewest_to_cut; /* cells of a subcluster */
        int power_steps, lloyd_steps;
    } subclusters;

    struct {
        int matchings, reweightings; /* rounds of finding anchors, and of weighing them in each */
        double noisy_cells;          /* an anchor's subcluster of this many counts half */
        double shrinkage;            /* of a covariance, towards its mean variance */
        double shift_weight;         /* of the shifts' own scatter in that covariance */
        double half_signal;          /* the labels' variance at which an axis counts half */
        int strata_sweeps;           /* of moving donors to the middle of their batch */
        float doubtful_cells;        /* a donor's shift that rests on this many is halved */
    } space;

    /* Squared distances are in units of the noise. */
    struct {
        int64_t movers;    /* cells of a label that transport moves */
        int unmixings;     /* steps of expectation maximization */
        double resolution; /* the squared distance below which two means count as one */
        double softness;   /* that over which a cell's choice of a subcluster falls by e */
    } transfer;

    struct {
        float least_level;  /* that some label of the two batches must have, for a gene to count */
        float floor;        /* added to a gene's mean level, by whose root it is divided */
        int64_t own_scale;  /* a batch of fewer labels shares those means with the other */
        double prior_cells; /* of its batch's variance, in a label's own */
        int32_t markers;    /* genes of each kind */
        float present;      /* the share of a marker's level at which it counts as there */
        int most_sweeps;    /* of non-negative least squares, which end early */
        float least_step;   /* once no weight changes by this much */
    } genes;

    /* Two labels are strangers unless one of these is reached. */
    struct {
        double share;  /* of either's cells, chosen plus moved */
        double weight; /* of either in the other's mixture */
    } candidates;

    /* Shares of a label's cells. */
    struct {
        double distinct; /* that its own batch gives back to it, for it to be in any conflict */
        double most_of, present, some_of, trace;
    } shares;

    /* Natural logs of odds against being apart. */
    struct {
        double most;
        double sure;          /* beyond this, the cells' odds are all alike to the names */
        double most_by_names; /* so that no name joins labels whose cells are plainly apart */
        double far_nearest, far_gap; /* those features, above which two labels share no cells */
        double bonus;   /* across batches: a missed relation costs a curator as a false one does */
        double unknown; /* where nothing can decide: apart, but so narrowly that support is low */
    } odds;

    /* Names that were swapped. Agreement is in labels of other batches that surely match a label.
     */
    struct {
        double half_odds, softness; /* log odds at which two labels half match, and their scale */
        double overlap;             /* what names count for that only share some words */
        double least_gain;          /* in agreement, of an exchange */
        double most_alike;          /* cosine of two labels' matches, for them to be distant */
        int most;                   /* exchanges in a run */
    } swaps;

    struct {
        int patience;                /* rounds without a gain that end the search */
        int most_rounds;             /* of rebuilding every subtree */
        int most_work, least_rounds; /* rounds times labels, unless that leaves fewer rounds */
        int least_passes;            /* likewise, over the labels of a subtree that is rebuilt */
    } search;

    /* Noise is a deviation, in nats. */
    struct {
        int rounds;
        int most_work, least_rounds; /* as for the search */
        int pass_work, least_passes; /* the same, of passes over the labels in one of them */
        double own_noise;            /* of what a label has with a node */
        double few_cells;            /* a label of this many has twice that variance */
        double shared_noise;         /* of what two nodes have */
    } support;
} ca_align_settings;

extern const ca_align_settings ca_align_defaults;

#endif
