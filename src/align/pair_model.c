/* Small networks, which tools/treefit/model.py describes and fits. */
#include "align/pair_model.h"

#include <math.h>

enum { HIDDEN = 8, UNITS = HIDDEN + 2 }; /* the last two go straight to the outputs */

typedef struct {
    double clues[CA_CLUES][2][UNITS]; /* about the label that is seen, and about the other */
    double biases[UNITS];
    double same[HIDDEN], inside[HIDDEN];
} network;

static const network NETWORKS[CA_MEETING_KINDS] = {
#include "align/few_weights.inc"
#include "align/weights.inc"
};

static const double MOST_ODDS = 20;

/* Most labels are apart, so the odds lean that way more than a curator who seeks relations would.
 */
static const double BONUS = 0.5;

/* Where nothing can decide, labels stay apart, but so narrowly that they get little support. */
static const double UNKNOWN_ODDS = -0.01;

static void see_from(const ca_meeting *meeting, int side, double *odds) {
    const network *net = &NETWORKS[meeting->kind];
    double sums[UNITS];
    for (int unit = 0; unit < UNITS; unit++)
        sums[unit] = net->biases[unit];
    for (int clue = 0; clue < CA_CLUES; clue++)
        for (int unit = 0; unit < UNITS; unit++)
            sums[unit] += net->clues[clue][0][unit] * meeting->clues[side][clue] +
                          net->clues[clue][1][unit] * meeting->clues[1 - side][clue];
    for (int unit = 0; unit < HIDDEN; unit++) {
        const double active = tanh(sums[unit]);
        sums[HIDDEN] += net->same[unit] * active;
        sums[HIDDEN + 1] += net->inside[unit] * active;
    }
    odds[CA_SAME] += sums[HIDDEN];
    odds[side ? CA_AROUND : CA_INSIDE] += sums[HIDDEN + 1];
}

ca_tie ca_weigh(const ca_meeting *meeting) {
    double odds[CA_APART] = {BONUS, BONUS, BONUS};
    for (int side = 0; side < 2; side++)
        see_from(meeting, side, odds);
    if (meeting->kind == CA_IN_ONE_BATCH)
        odds[CA_SAME] = -MOST_ODDS;
    if (meeting->kind == CA_LONE_UNKNOWN) {
        odds[CA_SAME] = UNKNOWN_ODDS;
        odds[CA_INSIDE] = odds[CA_AROUND] = -MOST_ODDS;
    }
    /* Labels in conflict are never drawn together, so only other labels can relate them. */
    const double most = meeting->conflict == CA_NO_CONFLICT ? MOST_ODDS : -1;
    ca_tie tie = {meeting->annotations[0], meeting->annotations[1], {0}};
    for (ca_relation relation = CA_SAME; relation < CA_APART; relation++)
        tie.gains[relation] =
            ca_max(0, llround(fmin(odds[relation], most) * CA_GAIN_UNIT) - CA_STRANGERS);
    return tie;
}

ca_relation ca_likeliest_relation(const ca_meeting *meeting) {
    const ca_tie tie = ca_weigh(meeting);
    ca_relation best = CA_SAME;
    for (ca_relation relation = CA_INSIDE; relation < CA_APART; relation++)
        best = tie.gains[relation] > tie.gains[best] ? relation : best;
    return tie.gains[best] + CA_STRANGERS > 0 ? best : CA_APART;
}
