/* Cell Ranger's HDF5. It stores genes by cells by column, which is cells by genes by row. */
#include "io/formats.h"

#include <glib.h>

ca_status ca_tenx_h5_groups(ca_arena *arena, ca_h5 file, ca_names *groups) {
    ca_names all;
    CA_TRY(ca_h5_children(arena, file, &all));
    *groups = (ca_names){NULL, 0};
    CA_NEW(arena, groups->items, all.count);
    for (int64_t at = 0; at < all.count; at++) {
        g_autofree char *barcodes = g_strconcat(all.items[at], "/barcodes", NULL);
        g_autofree char *pointers = g_strconcat(all.items[at], "/indptr", NULL);
        if (ca_h5_has(file, barcodes) && ca_h5_has(file, pointers))
            groups->items[groups->count++] = all.items[at];
    }
    return CA_OK;
}

static ca_status open_features(ca_arena *arena, ca_h5 group, ca_frame *genes) {
    static const char *of_version_2[] = {"genes"}, *of_version_3[] = {"id", "feature_type"};
    if (!ca_h5_has(group, "features"))
        return ca_h5_open_columns(arena, group, "gene_names", (ca_names){of_version_2, 1},
                                  CA_MOST_GENES, genes);
    CA_TRY(ca_h5_child(arena, group, "features", &group));
    const ca_names columns = {of_version_3, 1 + ca_h5_has(group, "feature_type")};
    return ca_h5_open_columns(arena, group, "name", columns, CA_MOST_GENES, genes);
}

ca_status ca_tenx_h5_open(ca_arena *arena, ca_h5 file, ca_names groups, const char *layer,
                          ca_source *source) {
    const int64_t chosen = layer ? ca_names_find(groups, layer) : -1;
    if (chosen < 0 && groups.count > 1)
        return ca_h5_fail(file, "it has the genomes %s; choose one with --layer",
                          CA_PREVIEW(groups, 10, 512));
    ca_h5 group;
    ca_h5_matrix *matrix;
    ca_frame genes;
    int64_t shape[2];
    CA_NEW(arena, matrix, 1);
    CA_TRY(ca_h5_child(arena, file, groups.items[ca_max(chosen, 0)], &group));
    CA_TRY(ca_h5_open_columns(arena, group, "barcodes", (ca_names){NULL, 0}, CA_MOST_CELLS,
                              &source->cells));
    CA_TRY(open_features(arena, group, &genes));
    CA_TRY(ca_h5_read(group, "shape", CA_H5_VECTOR(2), shape));
    CA_TRY(ca_h5_matrix_open_sparse(arena, group, CA_BY_ROW, shape[1], shape[0], matrix));
    ca_layer only;
    CA_TRY(ca_h5_layer(source, chosen < 0 ? "X" : layer, matrix, genes, &only));
    source->format = "10x HDF5";
    source->drops_other_features = true;
    return ca_source_set_only_layer(arena, only, source);
}
