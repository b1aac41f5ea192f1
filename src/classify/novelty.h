/*
 * From evidence to the odds that a cell is of a new type, and to the confidence in its best label.
 * Each formula is a logistic model, whose weights tools/validate fits.
 */
#ifndef CA_CLASSIFY_NOVELTY_H
#define CA_CLASSIFY_NOVELTY_H

#include "base/sizes.h"

#include <math.h>

/* docs/methods.md defines each. They are a cell's own, then its pool's, then those of confidence.
 */
/* clang-format off */
#define CA_EVIDENCE(X)                                                                             \
    X(ONE, one) X(SPREAD, spread) X(CELL_ALONG, cell_along) X(CELL_COSINE, cell_cosine)            \
    X(CELL_ALIEN, cell_alien) X(CELL_GENES, cell_genes) X(CELL_MARGIN, cell_margin)                \
    X(CELL_RESIDUAL, cell_residual) X(STRAY, stray)                                                \
    X(SHOWN, shown) X(OWN_SHOWN, own_shown) X(CORRELATION, correlation) X(LOG_SHIFT, log_shift)    \
    X(DISTANCE, distance) X(DEPARTURE, departure) X(SHIFTED_DEPARTURE, shifted_departure)          \
    X(ALONG, along) X(DEPTH, depth)                                                                \
    X(DIFFERENCE, difference) X(KNOWN_SHARE, known_share) X(LOG_NOVELTY, log_novelty)              \
    X(LOG_DOUBT, log_doubt)
/* clang-format on */

#define CA_AS_FEATURE(constant, name) CA_##constant,
typedef enum { CA_EVIDENCE(CA_AS_FEATURE) CA_FEATURES } ca_feature;
#undef CA_AS_FEATURE

/* What does not apply to a cell is NaN. */
typedef struct {
    float of[CA_FEATURES];
} ca_cell_evidence;

typedef enum {
    CA_FOREIGN,  /* in a batch: nothing in the reference is like the cell */
    CA_RELATIVE, /* in a batch: it is a relative of its likeliest type, and not that type */
    CA_ALONE,    /* a cell that is labelled alone is new */
    CA_KNOWN,    /* in a batch: it is of a known type, given also what the rest of the batch is */
    CA_RIGHT,    /* on another platform: the best label of a known cell is right */
    CA_FORMULAS
} ca_formula;

typedef struct {
    double of[CA_FORMULAS][CA_FEATURES];
} ca_weights;

extern const char *const ca_feature_names[CA_FEATURES], *const ca_formula_names[CA_FORMULAS];

/* The program's own, in weights.c. */
extern const ca_weights ca_fitted_weights;

static inline double ca_logistic(double log_odds) {
    return 1 / (1 + exp(-log_odds));
}

/* How much likelier a cell is to be new by itself than its pool's mean cell is, in log odds. */
double ca_stray(const ca_weights *weights, const ca_cell_evidence *cell,
                const ca_cell_evidence *pool);

#define CA_MOST_NOVELTY 1e9

/*
 * The odds that the cell is of no known type. In a batch it is known if it passes both tests, and
 * is no stray in its pool.
 */
double ca_novelty(const ca_weights *weights, const ca_cell_evidence *evidence);

/* What is found of a cell beside its probabilities. */
typedef struct {
    float novelty;
    float shift;       /* its pool's; NaN for a cell that is labelled alone, as is the next */
    float known_share; /* of its batch */
    float difference;  /* its batch's, from 0 on the reference's platform to 1 */
    float own_share;   /* of its probabilities, which are the model's for the cell alone */
    bool is_doublet;
    bool
        is_unchecked; /* its batch is of one type, and unlike the reference: it may be a relative */
} ca_cell_call;

/*
 * The probability that a best label is right, from its probability among the known types. The
 * model's own calibration of that holds as far as the batch does not differ from the reference.
 * A doublet's label is right for half of it. However well its batch is known, a cell that is
 * likelier new than not is known no more than its novelty says.
 */
double ca_confidence(const ca_weights *weights, double probability, ca_cell_call call);

#endif
