/* A small network for each kind of pair, and one for names. `tools/validate fit-tree` fits them. */
#include "align/pair_model.h"

#include "align/settings.h"

#include <assert.h>
#include <glib.h>
#include <math.h>

enum { HIDDEN = 8, UNITS = HIDDEN + 2 }; /* the last two go straight to the outputs */

/* Beside the names' own features, their network sees the cells' odds. */
enum { CA_CELLS_SAME = CA_NAME_FEATURES, CA_CELLS_INSIDE };
static_assert((int)CA_CELLS_INSIDE < CA_PAIR_FEATURES, "a network has room for these");

typedef struct {
    double features[CA_PAIR_FEATURES][2][UNITS]; /* of the label that is seen, and of the other */
    double biases[UNITS];
    double same[HIDDEN], inside[HIDDEN];
} network;

static const struct {
    network networks[CA_PAIR_KINDS], names;
} WEIGHTS = {
#include "align/weights.inc"
};

/* It sees the pair from each side in turn. */
static void run(const network *net, const float *const features[2], double odds[CA_APART]) {
    odds[CA_SAME] = 0;
    for (int side = 0; side < 2; side++) {
        double sums[UNITS];
        for (int unit = 0; unit < UNITS; unit++)
            sums[unit] = net->biases[unit];
        for (int feature = 0; feature < CA_PAIR_FEATURES; feature++)
            for (int unit = 0; unit < UNITS; unit++)
                sums[unit] += net->features[feature][0][unit] * features[side][feature] +
                              net->features[feature][1][unit] * features[1 - side][feature];
        for (int unit = 0; unit < HIDDEN; unit++) {
            const double active = tanh(sums[unit]);
            sums[HIDDEN] += net->same[unit] * active;
            sums[HIDDEN + 1] += net->inside[unit] * active;
        }
        odds[CA_SAME] += sums[HIDDEN];
        odds[side ? CA_AROUND : CA_INSIDE] = sums[HIDDEN + 1];
    }
}

static void add_names(const ca_label_pair *pair, const ca_name_evidence *names,
                      double odds[CA_APART]) {
    const double sure = ca_align_defaults.odds.sure, most = ca_align_defaults.odds.most_by_names;
    float features[2][CA_PAIR_FEATURES] = {{0}};
    double shifts[CA_APART];
    for (int side = 0; side < 2; side++) {
        bool named[CA_NAME_FEATURES];
        ca_name_features(names, pair->annotations[side], pair->annotations[1 - side], named);
        for (int feature = 0; feature < CA_NAME_FEATURES; feature++)
            features[side][feature] = named[feature];
        features[side][CA_CELLS_SAME] = (float)CLAMP(odds[CA_SAME], -sure, sure);
        features[side][CA_CELLS_INSIDE] =
            (float)CLAMP(odds[side ? CA_AROUND : CA_INSIDE], -sure, sure);
    }
    run(&WEIGHTS.names, (const float *[]){features[0], features[1]}, shifts);
    for (ca_relation relation = CA_SAME; relation < CA_APART; relation++)
        odds[relation] += fmin(shifts[relation], most);
}

void ca_pair_odds(const ca_label_pair *pair, const ca_name_evidence *names, double odds[CA_APART]) {
    run(&WEIGHTS.networks[pair->kind], (const float *[]){pair->features[0], pair->features[1]},
        odds);
    if (ca_borne_names_relate(names, pair->annotations[0], pair->annotations[1]) != CA_NAMES_SILENT)
        add_names(pair, names, odds);
}

/* So far that they can share no cells. The networks level off there, and tell nothing. */
static bool lie_far_apart(const ca_label_pair *pair) {
    const float *a = pair->features[0], *b = pair->features[1];
    return fminf(a[CA_PAIR_NEAREST], b[CA_PAIR_NEAREST]) > ca_align_defaults.odds.far_nearest &&
           fminf(a[CA_PAIR_GAP], b[CA_PAIR_GAP]) > ca_align_defaults.odds.far_gap;
}

ca_tie ca_weigh(const ca_label_pair *pair, const ca_name_evidence *names) {
    const ca_align_settings *settings = &ca_align_defaults;
    double odds[CA_APART], bonus = settings->odds.bonus;
    ca_pair_odds(pair, names, odds);
    if (pair->kind == CA_IN_ONE_BATCH) {
        odds[CA_SAME] = -settings->odds.most;
        bonus = 0;
    }
    if (pair->kind == CA_LONE_UNKNOWN) {
        odds[CA_INSIDE] = odds[CA_AROUND] = -settings->odds.most;
        if (ca_name_evidence_relate(names, pair->annotations[0], pair->annotations[1]) !=
            CA_NAMES_EQUAL)
            odds[CA_SAME] = 0;
        bonus = settings->odds.unknown;
    }
    /* Labels in conflict or far apart are never drawn together, so only other labels can relate
     * them. */
    const double most =
        pair->conflict == CA_NO_CONFLICT && !lie_far_apart(pair) ? settings->odds.most : -1;
    ca_tie tie = {pair->annotations[0], pair->annotations[1], {0}};
    for (ca_relation relation = CA_SAME; relation < CA_APART; relation++)
        tie.gains[relation] =
            ca_max(0, llround(fmin(odds[relation] + bonus, most) * CA_GAIN_UNIT) - CA_STRANGERS);
    return tie;
}

ca_relation ca_likeliest_relation(const ca_label_pair *pair) {
    const ca_tie tie = ca_weigh(pair, NULL);
    ca_relation best = CA_SAME;
    for (ca_relation relation = CA_INSIDE; relation < CA_APART; relation++)
        best = tie.gains[relation] > tie.gains[best] ? relation : best;
    return tie.gains[best] + CA_STRANGERS > 0 ? best : CA_APART;
}
