#include "classify/novelty.h"

#define AS_NAME(constant, name) #name,
const char *const ca_feature_names[CA_FEATURES] = {CA_EVIDENCE(AS_NAME)};
#undef AS_NAME

const char *const ca_formula_names[CA_FORMULAS] = {"foreign", "relative", "alone", "known",
                                                   "right"};

/* No formula is surer than this, in either direction. */
static const double MOST_LOG_ODDS = 9;

/* One known cell in a thousand strays so far. */
static const double EVEN_STRAY = 3;

static double bounded(double log_odds) {
    return fmin(fmax(log_odds, -MOST_LOG_ODDS), MOST_LOG_ODDS);
}

static double odds_of(const ca_weights *weights, ca_formula formula,
                      const ca_cell_evidence *evidence) {
    double sum = 0;
    for (int feature = 0; feature < CA_FEATURES; feature++)
        if (!isnan(evidence->of[feature]))
            sum += weights->of[formula][feature] * evidence->of[feature];
    return exp(bounded(sum));
}

double ca_stray(const ca_weights *weights, const ca_cell_evidence *cell,
                const ca_cell_evidence *pool) {
    return log(odds_of(weights, CA_ALONE, cell) / fmax(odds_of(weights, CA_ALONE, pool), 1));
}

double ca_novelty(const ca_weights *weights, const ca_cell_evidence *evidence) {
    if (isnan(evidence->of[CA_SHOWN]))
        return odds_of(weights, CA_ALONE, evidence);
    const double foreign = odds_of(weights, CA_FOREIGN, evidence);
    const double relative = odds_of(weights, CA_RELATIVE, evidence);
    const double stray = exp(bounded(2 * (evidence->of[CA_STRAY] - EVEN_STRAY)));
    return fmin((1 + foreign) * (1 + relative) * (1 + stray) - 1, CA_MOST_NOVELTY);
}

double ca_confidence(const ca_weights *weights, double probability, ca_cell_call call) {
    if (isnan(call.known_share))
        return probability / (1 + call.novelty);
    const ca_cell_evidence evidence = {{[CA_ONE] = 1,
                                        [CA_DIFFERENCE] = call.difference,
                                        [CA_KNOWN_SHARE] = call.known_share,
                                        [CA_LOG_NOVELTY] = (float)bounded(logf(call.novelty)),
                                        [CA_LOG_DOUBT] = (float)log(1.01 - probability)}};
    const double known = odds_of(weights, CA_KNOWN, &evidence);
    const double right = odds_of(weights, CA_RIGHT, &evidence);
    const double most_known = call.novelty > 1 ? 1 / (1 + call.novelty) : 1;
    return (call.is_doublet ? 0.5 : 1) * fmin(known / (1 + known), most_known) *
           (probability + call.difference * (right / (1 + right) - probability));
}
