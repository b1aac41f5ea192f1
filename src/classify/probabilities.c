#include "classify/probabilities.h"

ca_status ca_probabilities_new(ca_arena *arena, int64_t cells, int64_t types, bool lists_all,
                               ca_probabilities *probabilities) {
    *probabilities = (ca_probabilities){.width = lists_all ? types : CA_LIKELIEST};
    CA_NEW(arena, probabilities->values, cells * probabilities->width);
    if (lists_all)
        return CA_OK;
    CA_NEW_UNSET(arena, probabilities->types, cells * CA_LIKELIEST);
    for (int64_t at = 0; at < cells * CA_LIKELIEST; at++)
        probabilities->types[at] = (int32_t)(at % CA_LIKELIEST);
    return CA_OK;
}

float ca_probability_of(ca_probabilities row, int32_t type) {
    for (int64_t at = 0; row.types && at < row.width; at++)
        if (row.types[at] == type)
            return row.values[at];
    return row.types ? 0 : row.values[type];
}

ca_status ca_probabilities_of_all(ca_arena *arena, ca_probabilities likeliest, int64_t cells,
                                  int64_t types, ca_probabilities *all) {
    CA_TRY(ca_probabilities_new(arena, cells, types, true, all));
    for (int64_t at = 0; at < cells * likeliest.width; at++)
        all->values[at / likeliest.width * types + likeliest.types[at]] = likeliest.values[at];
    return CA_OK;
}

static int32_t place_of(const ca_likeliest *list, int32_t type) {
    int32_t at = 0;
    while (at < list->count && list->types[at] != type)
        at++;
    return at;
}

void ca_likeliest_add(ca_likeliest *list, int32_t type, float value) {
    int32_t at = place_of(list, type);
    if (at < list->count)
        value += list->values[at];
    else if (at < CA_LIKELIEST)
        list->count++;
    else if (value <= list->values[--at])
        return;
    for (; at > 0 && list->values[at - 1] < value; at--) {
        list->types[at] = list->types[at - 1];
        list->values[at] = list->values[at - 1];
    }
    list->types[at] = type;
    list->values[at] = value;
}

void ca_likeliest_store(ca_likeliest list, ca_probabilities row) {
    float total = 0;
    for (int32_t type = 0; list.count < CA_LIKELIEST; type++)
        ca_likeliest_add(&list, type, 0);
    for (int at = 0; at < CA_LIKELIEST; at++)
        total += list.values[at];
    for (int at = 0; at < CA_LIKELIEST; at++) {
        int place = 0;
        for (int other = 0; other < CA_LIKELIEST; other++)
            place += list.types[other] < list.types[at];
        row.types[place] = list.types[at];
        row.values[place] = total > 0 ? list.values[at] / total : 0;
    }
}
