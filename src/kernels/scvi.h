/* The terms of scVI's loss, each with its derivatives (Lopez et al. 2018). */
#ifndef CA_KERNELS_SCVI_H
#define CA_KERNELS_SCVI_H

#include "kernels/math.h"

#define CA_SCVI_LEAST_VARIANCE 1e-4F

/* One latent's posterior, from the encoder's two outputs for it. */
CA_SHARED float ca_latent_variance(float log_variance) {
    return ca_exp(log_variance) + CA_SCVI_LEAST_VARIANCE;
}

/* Its Kullback-Leibler divergence from N(0, 1). */
CA_SHARED float ca_latent_divergence(float mean, float variance) {
    return 0.5F * (mean * mean + variance - 1 - ca_log(variance));
}

/* The slope of its log variance, given that of the sample which `normal` made. */
CA_SHARED float ca_latent_variance_slope(float log_variance, float normal, float slope,
                                         float divergence_weight) {
    const float variance = ca_latent_variance(log_variance);
    return 0.5F * ca_exp(log_variance) *
           (slope * normal / sqrtf(variance) + divergence_weight * (1 - 1 / variance));
}

/* An inverse dispersion: a count's variance is mean + mean^2 / theta. */
typedef struct {
    float log, value, inverse;
} ca_theta;

CA_SHARED ca_theta ca_theta_of(float log_theta) {
    const ca_theta theta = {log_theta, ca_exp(log_theta), ca_exp(-log_theta)};
    return theta;
}

/*
 * The negative binomial's loss, less its gamma functions, which cancel at a count of 0. It is the
 * loss of a zero plus what the count adds. The derivatives are by the logarithms.
 */
typedef struct {
    float zero_loss, added_loss, by_mean, by_theta;
} ca_binomial;

CA_SHARED ca_binomial ca_binomial_of(float count, float log_mean, float mean, ca_theta theta) {
    const float ratio = mean * theta.inverse, sum = 1 + ratio, rest = 1 / sum, share = ratio * rest;
    const float log_sum = ca_log(sum) + (ratio - (sum - 1)) * rest;
    const ca_binomial found = {theta.value * log_sum, count * (theta.log + log_sum - log_mean),
                               theta.value * share - count * rest,
                               theta.value * (log_sum - share) + count * rest};
    return found;
}

/*
 * Zero inflation makes a count 0 with a further probability, which has this logit. The result is
 * the logit that the count came from the binomial, as any but a zero certainly did.
 */
CA_SHARED float ca_inflation_posterior(float count, float zero_loss, float logit) {
    return -logit - zero_loss + count * 1e20F;
}

/* The odds of the less likely side. */
CA_SHARED float ca_logit_tail(float logit) {
    return ca_exp(-fabsf(logit));
}

/* The loss that replaces the binomial's zero_loss, and the weight of the binomial's derivatives. */
typedef struct {
    float loss, weight, by_logit;
} ca_inflation;

CA_SHARED ca_inflation ca_inflation_of(float zero_loss, float logit, float logit_tail,
                                       float posterior, float posterior_tail) {
    const float inverse = 1 / ((1 + posterior_tail) * (1 + logit_tail));
    const float major = (1 + logit_tail) * inverse, prior_major = (1 + posterior_tail) * inverse;
    const float weight = posterior > 0 ? major : posterior_tail * major;
    const ca_inflation found = {ca_log((1 + logit_tail) * major) + ca_maxf(0, -logit) +
                                    (posterior > 0 ? logit + zero_loss : 0),
                                weight,
                                weight - (logit < 0 ? prior_major : logit_tail * prior_major)};
    return found;
}

/* A function's value and its derivative. */
typedef struct {
    float value, slope;
} ca_sloped;

/* What Stirling's series adds to (t - 1/2) log t - t, and to log t. Within 1e-7 from t = 4. */
CA_SHARED ca_sloped ca_stirling_rest(float inverse) {
    const float square = inverse * inverse;
    const ca_sloped rest = {
        inverse * (1.0F / 12 - square * (1.0F / 360 - square * (1.0F / 1260))),
        -0.5F * inverse - square * (1.0F / 12 - square * (1.0F / 120 - square * (1.0F / 252)))};
    return rest;
}

/* t (t + 1) (t + 2) (t + 3), and the derivative of its logarithm. */
CA_SHARED ca_sloped ca_rising_product(float t) {
    const float outer = t * (t + 3), product = outer * (outer + 2);
    const ca_sloped rising = {product, (2 * outer + 2) * (2 * t + 3) / product};
    return rising;
}

/*
 * lgamma(count + theta) - lgamma(theta), and its derivative by theta. Short products raise both
 * arguments by 4, and the difference is taken inside the series, where nothing large cancels.
 */
CA_SHARED ca_sloped ca_gamma_ratio(float count, float theta) {
    const float low = theta + 4, high = low + count, inverse = 1 / low;
    const float growth = ca_log1p(count * inverse);
    const ca_sloped below = ca_rising_product(theta), above = ca_rising_product(theta + count);
    const ca_sloped low_rest = ca_stirling_rest(inverse), high_rest = ca_stirling_rest(1 / high);
    const ca_sloped ratio = {(low - 0.5F) * growth + count * (ca_log(high) - 1) + high_rest.value -
                                 low_rest.value - ca_log(above.value / below.value),
                             growth + high_rest.slope - low_rest.slope - above.slope + below.slope};
    return ratio;
}

#endif
