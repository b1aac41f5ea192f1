#include "base/coverage.h"

#include "base/order.h"

#include <glib.h>
#include <string.h>

int64_t ca_count_genes(const bool *has, int64_t genes) {
    return ca_count_shared_genes(has, has, genes);
}

/* As bytes, which compilers vectorize. */
int64_t ca_count_shared_genes(const bool *one, const bool *other, int64_t genes) {
    const uint8_t *a = (const uint8_t *)one, *b = (const uint8_t *)other;
    int32_t count = 0;
    for (int64_t gene = 0; gene < genes; gene++)
        count += a[gene] & b[gene];
    return count;
}

void ca_intersect_genes(bool *has, const bool *other, int64_t genes) {
    for (int64_t gene = 0; gene < genes; gene++)
        has[gene] &= other[gene];
}

bool ca_coverage_is_whole(const ca_coverage *coverage) {
    return !coverage->sets ||
           !memchr(coverage->measured, false, (size_t)(coverage->sets * coverage->genes));
}

ca_status ca_coverage_tidy(ca_coverage *coverage, int64_t cells, ca_error *error) {
    CA_ARENA(scratch, error);
    g_autoptr(GHashTable) seen =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    const size_t size = (size_t)coverage->genes;
    int32_t *number_of, sets = 0; /* from 1 */
    CA_NEW(&scratch, number_of, coverage->sets);
    for (int64_t cell = 0; cell < cells; cell++)
        number_of[coverage->set_of[cell]] = 1;
    for (int64_t set = 0; set < coverage->sets; set++) {
        if (!number_of[set])
            continue;
        bool *place = memmove(ca_gene_set(coverage, sets), ca_gene_set(coverage, set), size);
        g_autoptr(GBytes) key = g_bytes_new_static(place, size);
        number_of[set] = GPOINTER_TO_INT(g_hash_table_lookup(seen, key));
        if (!number_of[set])
            g_hash_table_insert(seen, g_bytes_ref(key), GINT_TO_POINTER(number_of[set] = ++sets));
    }
    for (int64_t cell = 0; cell < cells; cell++)
        coverage->set_of[cell] = number_of[coverage->set_of[cell]] - 1;
    coverage->sets = sets;
    return CA_OK;
}

ca_status ca_coverage_select(ca_arena *arena, const ca_coverage *from, int64_t cells,
                             const int32_t *columns, int64_t count, ca_coverage *selected) {
    const ca_coverage all = *from;
    *selected = (ca_coverage){count, .sets = ca_max(1, all.sets)};
    CA_NEW_UNSET(arena, selected->measured, selected->sets * count);
    CA_NEW(arena, selected->set_of, cells);
    for (int64_t set = 0; set < selected->sets; set++)
        for (int64_t gene = 0; gene < count; gene++)
            ca_gene_set(selected, set)[gene] = !all.sets || ca_gene_set(&all, set)[columns[gene]];
    if (all.sets < 2)
        return CA_OK;
    memcpy(selected->set_of, all.set_of, (size_t)cells * sizeof *all.set_of);
    return ca_coverage_tidy(selected, cells, arena->error);
}

bool ca_groups_in_set(const ca_coverage *coverage, int64_t set, const int32_t *group_of,
                      int64_t cells, int32_t *in_set) {
    bool has_any = false;
    for (int64_t cell = 0; cell < cells; cell++)
        has_any |= (in_set[cell] = coverage->set_of[cell] == set ? group_of[cell] : -1) >= 0;
    return has_any;
}

ca_status ca_coverage_count(ca_arena *arena, const ca_coverage *coverage, const int32_t *group_of,
                            int64_t cells, int64_t groups, double **counts) {
    CA_ARENA(scratch, arena->error);
    int64_t *starts, *order, *sizes;
    CA_NEW(arena, *counts, groups * coverage->genes);
    CA_NEW(&scratch, starts, groups + 1);
    CA_NEW_UNSET(&scratch, order, cells);
    CA_NEW(&scratch, sizes, coverage->sets);
    ca_order_by_group(group_of, cells, groups, starts, order);
    for (int64_t group = 0; group < groups; group++) {
        double *own = *counts + group * coverage->genes;
        for (int64_t at = starts[group]; at < starts[group + 1]; at++)
            sizes[coverage->set_of[order[at]]]++;
        for (int64_t set = 0; set < coverage->sets; sizes[set++] = 0)
            for (int64_t gene = 0; sizes[set] && gene < coverage->genes; gene++)
                own[gene] += ca_gene_set(coverage, set)[gene] ? (double)sizes[set] : 0;
    }
    return CA_OK;
}
