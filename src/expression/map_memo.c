/*
 * Two files list the same if they have the same index, kinds of features and names of columns, and
 * the same text in the column that the first was matched by. Those are compared by their hashes.
 */
#include "base/random.h"
#include "base/stop.h"
#include "expression/genes.h"

typedef struct remembered {
    uint64_t index, column; /* hashes */
    const ca_gene_map *map;
    struct remembered *earlier; /* with the same index */
} remembered;

struct ca_map_memo {
    ca_arena *arena;
    GHashTable *by_index;
    uint64_t sought;
};

static uint64_t hash_names(uint64_t hash, ca_names names) {
    for (int64_t at = 0; at < names.count; at++) {
        uint64_t own = 0xCBF29CE484222325; /* FNV-1a */
        for (const char *letter = names.items[at]; letter && *letter; letter++)
            own = (own ^ (uint8_t)*letter) * 0x100000001B3;
        hash = ca_random(hash, own);
    }
    return hash;
}

static ca_status hash_column(const ca_study_file *file, const char *name, uint64_t *hash) {
    CA_ARENA(scratch, file->source->error);
    ca_names text;
    CA_TRY(ca_frame_text(&file->layer.genes, &scratch, name, &text));
    *hash = hash_names(0, text);
    return CA_OK;
}

static ca_status hash_index(const ca_study_file *file, uint64_t *hash) {
    CA_ARENA(scratch, file->source->error);
    const ca_frame *genes = &file->layer.genes;
    bool *is_other;
    CA_TRY(ca_find_other_features(&scratch, genes, &is_other));
    CA_TRY(hash_column(file, NULL, hash));
    *hash = hash_names(*hash, genes->columns);
    for (int64_t gene = 0; gene < genes->rows; gene++)
        if (is_other[gene])
            *hash = ca_random(*hash, (uint64_t)gene);
    return CA_OK;
}

ca_status ca_map_memo_new(ca_arena *arena, const ca_dataset *dataset, ca_map_memo **memo) {
    *memo = NULL;
    if (dataset->file_count <= CA_NOTED_FILES)
        return CA_OK;
    CA_NEW(arena, *memo, 1);
    **memo = (ca_map_memo){arena, .by_index = g_hash_table_new(g_int64_hash, g_int64_equal)};
    return ca_arena_own(arena, (*memo)->by_index, (ca_release)g_hash_table_unref);
}

ca_status ca_map_memo_find(ca_map_memo *memo, const ca_study_file *file, ca_gene_map *map) {
    if (!memo || file->no_layer)
        return CA_OK;
    CA_TRY(ca_stop_check(memo->arena->error));
    CA_TRY(hash_index(file, &memo->sought));
    const char *hashed = NULL;
    uint64_t column = 0;
    for (const remembered *item = g_hash_table_lookup(memo->by_index, &memo->sought); item;
         item = item->earlier) {
        if (item->map->column && g_strcmp0(item->map->column, hashed) != 0)
            CA_TRY(hash_column(file, hashed = item->map->column, &column));
        if (!item->map->column || item->column == column) {
            *map = *item->map;
            break;
        }
    }
    return CA_OK;
}

ca_status ca_map_memo_add(ca_map_memo *memo, const ca_study_file *file, const ca_gene_map *map) {
    if (!memo)
        return CA_OK;
    remembered *item;
    CA_NEW(memo->arena, item, 1);
    *item = (remembered){memo->sought, .map = map,
                         .earlier = g_hash_table_lookup(memo->by_index, &memo->sought)};
    g_hash_table_insert(memo->by_index, &item->index, item);
    return map->column ? hash_column(file, map->column, &item->column) : CA_OK;
}
