/* Where the parameters of a variant's networks lie. docs/swarm.md has the order. */
#ifndef CA_METHODS_SCSORTERDL_NETWORK_LAYOUT_H
#define CA_METHODS_SCSORTERDL_NETWORK_LAYOUT_H

#include "device/networks.h"
#include "kernels/layers.h"
#include "methods/scsorterdl/variant.h"

/* The weights of a layer of all members. A hidden one has a norm after them. */
typedef struct {
    int64_t fan_in, fan_out;
    int64_t weights, norm, end; /* where each starts */
} ca_layer_place;

/* The layer after the hidden ones gives the additions to the logits. */
static inline ca_layer_place ca_layer_place_of(ca_variant variant, int64_t members, int64_t types,
                                               int64_t layer) {
    ca_layer_place place = {.fan_out = types};
    for (int64_t at = 0; variant.hidden_layers && at <= layer; at++) {
        const bool is_hidden = at < variant.hidden_layers;
        place = (ca_layer_place){place.fan_out, is_hidden ? variant.hidden_units : types,
                                 .weights = place.end};
        const int64_t units = ca_blocked_size(members, place.fan_out);
        place.norm = place.weights + units * place.fan_in;
        place.end =
            place.norm + (is_hidden ? units * (CA_NORM_PARAMETERS + CA_NORM_STATISTICS) : 0);
    }
    return place;
}

static inline int64_t ca_voter_place_of(ca_variant variant, int64_t members, int64_t types) {
    return ca_layer_place_of(variant, members, types, variant.hidden_layers).end;
}

static inline int64_t ca_networks_size(ca_variant variant, int64_t members, int64_t types) {
    return ca_voter_place_of(variant, members, types) +
           (variant.voter == CA_NETWORK_VOTES ? ca_voter_layer_at(members, 3) : 0);
}

#endif
