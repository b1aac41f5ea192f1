#include "io/model_format.h"
#include "methods/scsorterdl/networks.h"

#include <glib.h>

static ca_status write_choice(ca_h5 group, const char *name, const char *choices, unsigned value) {
    g_auto(GStrv) words = g_strsplit(choices, "|", 0);
    return ca_h5_set_text(group, name, words[value]);
}

static ca_status read_choice(ca_arena *arena, ca_h5 group, const char *name, const char *choices,
                             unsigned *value) {
    g_auto(GStrv) words = g_strsplit(choices, "|", 0);
    const char *text;
    CA_TRY(ca_h5_get_text(arena, group, name, &text));
    for (*value = 0; words[*value]; ++*value)
        if (g_str_equal(words[*value], text))
            return CA_OK;
    return ca_h5_fail(group, "the model is damaged: its %s is unknown", name);
}

ca_status ca_variant_write(ca_h5 group, const ca_swarm *swarm) {
    const ca_variant *variant = &swarm->variant;
    CA_TRY(write_choice(group, "penalty", CA_PENALTIES, variant->penalty));
    CA_TRY(write_choice(group, "discriminant", CA_DISCRIMINANTS, variant->discriminant));
    CA_TRY(write_choice(group, "voter", CA_VOTERS, variant->voter));
    CA_TRY(ca_h5_set(group, "hidden_layers", 1, &variant->hidden_layers));
    CA_TRY(ca_h5_set(group, "hidden_units", 1, &variant->hidden_units));
    const int64_t size = ca_networks_size(*variant, swarm->members, swarm->types);
    return size ? ca_h5_write(group, "networks", CA_H5_VECTOR(size), swarm->networks) : CA_OK;
}

static ca_status read_networks(ca_arena *arena, ca_h5 group, ca_swarm *swarm) {
    CA_ARENA(scratch, group.error);
    const int64_t size = ca_networks_size(swarm->variant, swarm->members, swarm->types);
    if (!size)
        return CA_OK;
    ca_h5 dataset;
    CA_TRY(ca_h5_child(&scratch, group, "networks", &dataset));
    CA_TRY(ca_h5_check_claim(dataset, size));
    CA_NEW_UNSET(arena, swarm->networks, size);
    CA_TRY(ca_h5_read(group, "networks", CA_H5_VECTOR(size), swarm->networks));
    for (int64_t at = 0; at < size; at++)
        if (!isfinite(swarm->networks[at]))
            return ca_h5_fail(dataset, "the model is damaged: a value is out of range");
    return CA_OK;
}

ca_status ca_variant_read(ca_arena *arena, ca_h5 group, ca_swarm *swarm) {
    ca_variant *variant = &swarm->variant;
    CA_TRY(read_choice(arena, group, "penalty", CA_PENALTIES, &variant->penalty));
    CA_TRY(read_choice(arena, group, "discriminant", CA_DISCRIMINANTS, &variant->discriminant));
    CA_TRY(read_choice(arena, group, "voter", CA_VOTERS, &variant->voter));
    CA_TRY(ca_h5_get(group, "hidden_layers", 1, &variant->hidden_layers));
    CA_TRY(ca_h5_get(group, "hidden_units", 1, &variant->hidden_units));
    if (variant->hidden_layers < 0 || variant->hidden_layers > CA_MOST_HIDDEN_LAYERS ||
        variant->hidden_units < 1 || variant->hidden_units > CA_MOST_HIDDEN_UNITS)
        return ca_h5_fail(group, "the model is damaged: its hidden layers are out of range");
    return read_networks(arena, group, swarm);
}
