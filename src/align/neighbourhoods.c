#include "align/neighbourhoods.h"

#include "align/settings.h"
#include "base/order.h"
#include "transport/near_points.h"

/* A label brings so many of the nearest labels, and of those that its cells go to most. */
enum { GROUP_LABELS = 24, COMPANIONS = 3, RIVALS = 2 };

static ca_status take_all(ca_arena *arena, const ca_batch *batches[2], ca_neighbourhood *whole) {
    for (int side = 0; side < 2; side++) {
        const int64_t count = whole->counts[side] = batches[side]->labels.count;
        CA_NEW_UNSET(arena, whole->labels[side], count);
        CA_NEW_UNSET(arena, whole->is_inner[side], count);
        for (int32_t label = 0; label < count; label++) {
            whole->labels[side][label] = label;
            whole->is_inner[side][label] = true;
        }
    }
    return CA_OK;
}

/* Appends them, for one label. */
static void add_reached(const ca_transfer *transfer, int32_t label, int count, GArray *reached) {
    const ca_shares *chosen = &transfer->chosen;
    int32_t best[COMPANIONS];
    double shares[COMPANIONS];
    int found = 0;
    g_array_append_vals(reached, transfer->near + label * transfer->near_count,
                        (guint)ca_min(count, transfer->near_count));
    for (int64_t at = chosen->starts[label]; at < chosen->starts[label + 1]; at++) {
        const double share = ca_share_reaching(transfer, label, chosen->col_of[at]);
        if (share < ca_align_defaults.candidates.share ||
            (found == count && share <= shares[count - 1]))
            continue;
        int place = found < count ? found++ : count - 1;
        for (; place > 0 && shares[place - 1] < share; place--) {
            shares[place] = shares[place - 1];
            best[place] = best[place - 1];
        }
        shares[place] = share;
        best[place] = chosen->col_of[at];
    }
    g_array_append_vals(reached, best, (guint)found);
}

static ca_status keep_list(ca_arena *arena, GArray *list, int side, ca_neighbourhood *to) {
    to->counts[side] = ca_sort_distinct((int32_t *)list->data, list->len);
    CA_NEW_COPY(arena, to->labels[side], list->data, to->counts[side]);
    CA_NEW_UNSET(arena, to->is_inner[side], to->counts[side]);
    g_array_set_size(list, 0);
    return CA_OK;
}

ca_status ca_neighbourhoods_find(ca_device *device, ca_arena *arena, const ca_batch *batches[2],
                                 const ca_transfer transfers[2], ca_neighbourhood **found,
                                 int64_t *count) {
    CA_ARENA(scratch, arena->error);
    const int cut = batches[1]->labels.count > batches[0]->labels.count, other = 1 - cut;
    if (batches[cut]->labels.count <= CA_FEW_LABELS) {
        CA_NEW(arena, *found, *count = 1);
        return take_all(arena, batches, *found);
    }
    ca_point_cells groups;
    GArray **across, *list; /* each group's labels of the other batch */
    CA_TRY(ca_points_in_cells(device, &scratch, batches[cut]->label_means, GROUP_LABELS, &groups));
    CA_NEW(&scratch, across, groups.centres.rows);
    CA_TRY(ca_arena_list(&scratch, sizeof(int32_t), &list));
    for (int64_t group = 0; group < groups.centres.rows; group++)
        CA_TRY(ca_arena_list(&scratch, sizeof(int32_t), &across[group]));
    for (int32_t label = 0; label < batches[cut]->labels.count; label++)
        add_reached(&transfers[cut], label, COMPANIONS, across[groups.cell_of[label]]);
    for (int32_t label = 0; label < batches[other]->labels.count; label++) {
        add_reached(&transfers[other], label, COMPANIONS, list);
        for (guint at = 0; at < list->len; at++)
            g_array_append_val(across[groups.cell_of[g_array_index(list, int32_t, at)]], label);
        g_array_set_size(list, 0);
    }
    CA_NEW(arena, *found, groups.centres.rows);
    *count = 0;
    for (int64_t group = 0; group < groups.centres.rows; group++) {
        if (!across[group]->len)
            continue;
        ca_neighbourhood *own = *found + (*count)++;
        CA_TRY(keep_list(arena, across[group], other, own));
        for (int64_t at = 0; at < own->counts[other]; at++) {
            own->is_inner[other][at] = true;
            add_reached(&transfers[other], own->labels[other][at], RIVALS, list);
        }
        for (int64_t at = groups.starts[group]; at < groups.starts[group + 1]; at++)
            g_array_append_vals(list, &(int32_t){(int32_t)groups.rows[at]}, 1);
        CA_TRY(keep_list(arena, list, cut, own));
        for (int64_t at = 0; at < own->counts[cut]; at++)
            own->is_inner[cut][at] = groups.cell_of[own->labels[cut][at]] == group;
    }
    return CA_OK;
}
