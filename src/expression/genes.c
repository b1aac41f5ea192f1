#include "expression/genes.h"

#include <inttypes.h>
#include <string.h>

/* The genes that a file is matched with. */
typedef struct {
    const ca_dictionary *names;
    ca_names aliases; /* a second name for each, or "", or none at all */
    bool ignores_case;
} gene_list;

/* A later naming must match this many times as many genes as an earlier one to be preferred. */
static bool clearly_more(int64_t matched, int64_t than) {
    return (double)matched > 1.1 * (double)than;
}

/* Keys that stand for one number each. A key that is given two stands for none. */
static GHashTable *keys_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static int32_t keys_find(GHashTable *keys, const char *key) {
    return GPOINTER_TO_INT(g_hash_table_lookup(keys, key)) - 1;
}

/* Takes the key over. */
static void keys_add(GHashTable *keys, char *key, int64_t number) {
    const bool is_taken = g_hash_table_contains(keys, key) && keys_find(keys, key) != number;
    g_hash_table_insert(keys, key, GINT_TO_POINTER(is_taken ? 0 : number + 1));
}

/* Among the names that are left over. Flies have genes that differ only in case, such as Dl and dl.
 */
static ca_status pair_by_case(ca_names own, ca_names wanted, int32_t *gene_of, ca_error *error) {
    CA_ARENA(scratch, error);
    g_autoptr(GHashTable) free_genes = keys_new(), spellings = keys_new();
    ca_dictionary *distinct;
    bool *is_matched;
    CA_TRY(ca_dictionary_new(&scratch, &distinct));
    CA_NEW(&scratch, is_matched, wanted.count);
    for (int64_t at = 0; at < own.count; at++)
        if (gene_of[at] >= 0)
            is_matched[gene_of[at]] = true;
        else if (own.items[at])
            keys_add(spellings, g_ascii_strup(own.items[at], -1),
                     ca_dictionary_add(distinct, own.items[at]));
    for (int64_t gene = 0; gene < wanted.count; gene++)
        if (!is_matched[gene])
            keys_add(free_genes, g_ascii_strup(wanted.items[gene], -1), gene);
    for (int64_t at = 0; at < own.count; at++) {
        if (gene_of[at] >= 0 || !own.items[at])
            continue;
        g_autofree char *upper = g_ascii_strup(own.items[at], -1);
        gene_of[at] = keys_find(spellings, upper) < 0 ? -1 : keys_find(free_genes, upper);
    }
    return CA_OK;
}

static ca_status count_matches(ca_error *error, int64_t columns, int64_t genes, ca_gene_map *map) {
    CA_ARENA(scratch, error);
    bool *seen;
    CA_NEW(&scratch, seen, genes);
    map->matched = map->repeats = map->others = 0;
    for (int64_t at = 0; at < columns; at++) {
        const int32_t gene = map->gene_of[at];
        map->others += gene == CA_NOT_A_GENE;
        if (gene >= 0) {
            ++*(seen[gene] ? &map->repeats : &map->matched);
            seen[gene] = true;
        }
    }
    return CA_OK;
}

/* With `by_alias`, a name that is no gene's may be its alias. */
static ca_status map_naming(ca_arena *arena, const ca_file_genes *genes, const ca_naming *named,
                            gene_list wanted, GHashTable *by_alias, ca_gene_map *map) {
    const ca_names names = ca_dictionary_names(wanted.names);
    *map = (ca_gene_map){.column = named->column, .by_aliases = by_alias};
    CA_NEW_UNSET(arena, map->gene_of, named->names.count);
    for (int64_t at = 0; at < named->names.count; at++) {
        const char *name = named->names.items[at];
        const int32_t gene = name ? ca_dictionary_find(wanted.names, name) : CA_GENE_UNMATCHED;
        map->gene_of[at] = gene < 0 && name && by_alias ? keys_find(by_alias, name) : gene;
        map->gene_of[at] = genes->is_other[at] ? CA_NOT_A_GENE : map->gene_of[at];
    }
    if (wanted.ignores_case)
        CA_TRY(pair_by_case(named->names, by_alias ? wanted.aliases : names, map->gene_of,
                            arena->error));
    return count_matches(arena->error, named->names.count, names.count, map);
}

/* Maps the file by the naming that matches most. Its columns are read into `arena` too. */
static ca_status map_best(ca_arena *arena, ca_file_genes *genes, gene_list wanted,
                          ca_gene_map *best) {
    CA_TRY(map_naming(arena, genes, &genes->namings[0], wanted, NULL, best));
    const int64_t most =
        ca_min(ca_dictionary_names(wanted.names).count, genes->file->layer.genes.rows);
    if (!clearly_more(most, best->matched))
        return CA_OK;
    CA_TRY(ca_file_genes_read_columns(arena, genes));
    g_autoptr(GHashTable) by_alias = keys_new();
    for (int64_t gene = 0; gene < wanted.aliases.count; gene++)
        if (*wanted.aliases.items[gene])
            keys_add(by_alias, g_strdup(wanted.aliases.items[gene]), gene);
    for (int64_t at = 1; at < genes->count * (g_hash_table_size(by_alias) ? 2 : 1); at++) {
        ca_gene_map map;
        CA_TRY(map_naming(arena, genes, &genes->namings[at % genes->count], wanted,
                          at < genes->count ? NULL : by_alias, &map));
        if (clearly_more(map.matched, best->matched))
            *best = map;
    }
    return CA_OK;
}

static const char *preview(ca_names names, char *text, size_t size) {
    const char *first[4];
    ca_names shown = {first, 0};
    for (int64_t at = 0; at < names.count && shown.count < CA_COUNT(first); at++)
        if (names.items[at])
            first[shown.count++] = names.items[at];
    return ca_names_preview(shown, shown.count, text, size);
}

static ca_status refuse_unshared(const ca_file_genes *genes, const char *other, ca_names others) {
    char own_text[384], other_text[384];
    return ca_fail(
        genes->file->source->error,
        "%s: it has no genes shared with %s; its genes are named like %s, and those like "
        "%s",
        genes->file->path, other, preview(genes->namings[0].names, own_text, sizeof own_text),
        preview(others, other_text, sizeof other_text));
}

static const ca_naming *naming_of(const ca_file_genes *genes, const char *column) {
    const ca_naming *named = genes->namings;
    while (named->column != column)
        named++;
    return named;
}

/* Mouse and human share a few symbols, such as C3, and a result from those alone would be noise. */
static ca_status check_matches(const ca_context *context, ca_arena *arena, ca_file_genes *genes,
                               int64_t matched, const char *other, gene_list wanted) {
    const ca_names names = ca_dictionary_names(wanted.names);
    ca_gene_map caseless = {0};
    if (!wanted.ignores_case && 2 * matched < ca_min(names.count, genes->file->layer.genes.rows)) {
        wanted.ignores_case = true;
        CA_TRY(map_best(arena, genes, wanted, &caseless));
    }
    if (caseless.matched <= 2 * matched)
        return matched ? CA_OK : refuse_unshared(genes, other, names);
    g_autofree char *hint = g_strdup_printf(
        "%s: it shares %" PRId64 " genes with %s, but %" PRId64 " if letter case is ignored, as "
        "between mouse and human; give --gene-map case, or a table of orthologs",
        genes->file->path, matched, other, caseless.matched);
    if (caseless.matched > 10 * matched)
        return ca_fail(context->error, "%s", hint);
    ca_progress_note(context->progress, "%s", hint);
    return CA_OK;
}

static void report_gene_map(const ca_context *context, const ca_file_genes *genes,
                            ca_gene_map *map) {
    const ca_naming *named = naming_of(genes, map->column);
    if (!genes->orthologs)
        return;
    ca_progress_note(context->progress,
                     "%s: %s renames %" PRId64 " of its genes, and leaves out %" PRId64
                     " that have several partners",
                     genes->file->path, genes->orthologs->path, named->renamed, named->ambiguous);
    map->renamed = named->renamed;
    map->ambiguous = named->ambiguous;
}

/* The union of some files' genes. */
typedef struct {
    ca_arena *arena;
    ca_dictionary *names, *copies; /* the latter owns the aliases */
    GPtrArray *aliases;
    bool ignores_case;
} gene_union;

static gene_list list_of(const gene_union *all) {
    return (gene_list){
        all->names, {(const char **)all->aliases->pdata, all->aliases->len}, all->ignores_case};
}

static ca_status union_new(ca_arena *arena, bool ignores_case, gene_union *all) {
    *all = (gene_union){arena, .aliases = g_ptr_array_new(), .ignores_case = ignores_case};
    CA_TRY(ca_arena_own(arena, all->aliases, (ca_release)g_ptr_array_unref));
    CA_TRY(ca_dictionary_new(arena, &all->names));
    return ca_dictionary_new(arena, &all->copies);
}

/* A gene's alias comes from the first file that has one, and whose genes were not renamed. */
static ca_status add_aliases(gene_union *all, ca_arena *scratch, ca_file_genes *genes,
                             const ca_gene_map *map) {
    const ca_naming *first = naming_of(genes, map->column), *second = NULL;
    const char **aliases = list_of(all).aliases.items;
    if (2 * first->renamed < map->matched)
        CA_TRY(ca_file_genes_second(scratch, genes, first, &second));
    for (int64_t at = 0; second && at < second->names.count; at++) {
        const int32_t gene = map->gene_of[at];
        if (gene < 0 || *aliases[gene] || !second->names.items[at])
            continue;
        const int32_t copy = ca_dictionary_add(all->copies, second->names.items[at]);
        aliases[gene] = ca_dictionary_names(all->copies).items[copy];
    }
    return CA_OK;
}

/* Adds the genes of a file that its map has not matched, and gives the map to the union's arena. */
static ca_status add_file(gene_union *all, ca_arena *scratch, ca_file_genes *genes,
                          ca_gene_map *map) {
    const ca_names names = naming_of(genes, map->column)->names;
    const int32_t *matched = map->gene_of;
    CA_NEW_UNSET(all->arena, map->gene_of, names.count);
    for (int64_t at = 0; at < names.count; at++) {
        const bool is_new = matched[at] == CA_GENE_UNMATCHED && names.items[at];
        map->gene_of[at] = is_new ? ca_dictionary_add(all->names, names.items[at]) : matched[at];
        if (map->gene_of[at] == (int32_t)all->aliases->len)
            g_ptr_array_add(all->aliases, "");
    }
    if (all->aliases->len > CA_MOST_GENES)
        return ca_fail(scratch->error, "%s: with it there are more genes than the limit of %d",
                       genes->file->path, CA_MOST_GENES);
    CA_TRY(count_matches(scratch->error, names.count, all->aliases->len, map));
    return add_aliases(all, scratch, genes, map);
}

/* How many of the later files' genes are the first's, under one naming of those. */
static ca_status count_joined(ca_arena *arena, ca_file_genes *files, int64_t count,
                              const ca_naming *first_naming, bool ignores_case, int64_t *joined) {
    ca_dictionary *names;
    CA_TRY(ca_dictionary_new(arena, &names));
    for (int64_t at = 0; at < first_naming->names.count; at++)
        if (first_naming->names.items[at])
            ca_dictionary_add(names, first_naming->names.items[at]);
    *joined = count > 1 ? 0 : ca_dictionary_names(names).count > 0;
    for (int64_t file = 1; file < count; file++) {
        ca_gene_map map;
        CA_TRY(
            map_best(arena, &files[file], (gene_list){names, .ignores_case = ignores_case}, &map));
        *joined += map.matched;
    }
    return CA_OK;
}

/* The naming of the first file that the next few match best. */
static ca_status choose_first_naming(ca_arena *arena, ca_file_genes *files, int64_t count,
                                     bool ignores_case, const ca_naming **first_naming) {
    int64_t best, most = count == 1;
    *first_naming = files->namings;
    CA_TRY(count_joined(arena, files, count, *first_naming, ignores_case, &best));
    for (int64_t file = 1; file < count; file++)
        most += ca_min(files->file->layer.genes.rows, files[file].file->layer.genes.rows);
    if (!clearly_more(most, best))
        return CA_OK;
    CA_TRY(ca_file_genes_read_columns(arena, files));
    for (const ca_naming *named = files->namings + 1; named < files->namings + files->count;
         named++) {
        int64_t joined;
        CA_TRY(count_joined(arena, files, count, named, ignores_case, &joined));
        if (clearly_more(joined, best)) {
            best = joined;
            *first_naming = named;
        }
    }
    return CA_OK;
}

static ca_status open_genes(ca_arena *arena, const ca_dataset *dataset, const ca_study_file *file,
                            int from, ca_file_genes *genes) {
    *genes = (ca_file_genes){file, dataset->orthologs, .from = from};
    return ca_file_genes_open(arena, genes);
}

static ca_status join_first(const ca_context *context, const ca_dataset *dataset, int64_t count,
                            gene_union *all, ca_gene_map *map) {
    enum { MOST_ASKED = 16 };
    CA_ARENA(scratch, context->error);
    ca_file_genes files[MOST_ASKED];
    const ca_naming *naming;
    count = CLAMP(count, 1, MOST_ASKED);
    for (int64_t at = 0; at < count; at++)
        CA_TRY(open_genes(&scratch, dataset, dataset->ordered[at], 0, &files[at]));
    CA_TRY(choose_first_naming(&scratch, files, count, all->ignores_case, &naming));
    CA_TRY(map_naming(&scratch, files, naming, list_of(all), NULL, map));
    CA_TRY(add_file(all, &scratch, files, map));
    if (!map->matched)
        return ca_fail(scratch.error, "%s: its genes have no names", files->file->path);
    report_gene_map(context, files, map);
    return CA_OK;
}

static ca_status join_later(const ca_context *context, const ca_dataset *dataset,
                            const ca_study_file *file, gene_union *all, ca_gene_map *map) {
    CA_ARENA(scratch, context->error);
    ca_file_genes own;
    CA_TRY(open_genes(&scratch, dataset, file, 0, &own));
    CA_TRY(map_best(&scratch, &own, list_of(all), map));
    CA_TRY(check_matches(context, &scratch, &own, map->matched, dataset->ordered[0]->path,
                         list_of(all)));
    CA_TRY(add_file(all, &scratch, &own, map));
    report_gene_map(context, &own, map);
    return CA_OK;
}

ca_status ca_genes_join(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                        ca_names *genes, ca_names *aliases, ca_gene_map *maps) {
    CA_ARENA(scratch, context->error);
    ca_map_memo *memo;
    gene_union all;
    int64_t count = 0; /* of the files that have a say, which come first */
    while (count < dataset->file_count && dataset->ordered[count]->included)
        count++;
    CA_TRY(ca_map_memo_new(&scratch, dataset, &memo));
    CA_TRY(union_new(arena, dataset->ignores_gene_case, &all));
    for (int64_t at = 0; at < count; at++) {
        const ca_study_file *file = dataset->ordered[at];
        ca_gene_map *map = &maps[file - dataset->files];
        CA_TRY(ca_map_memo_find(memo, file, map));
        if (map->gene_of)
            continue;
        CA_TRY(at ? join_later(context, dataset, file, &all, map)
                  : join_first(context, dataset, count, &all, map));
        CA_TRY(ca_map_memo_add(memo, file, map));
    }
    *genes = ca_dictionary_names(all.names);
    *aliases = list_of(&all).aliases;
    return count < dataset->file_count
               ? ca_genes_match(context, arena, dataset, *genes, *aliases, maps)
               : CA_OK;
}

ca_status ca_gene_maps_select(ca_arena *arena, const ca_dataset *dataset, const ca_gene_map *all,
                              const int32_t *number_of, int64_t genes,
                              const ca_gene_map **selected) {
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    ca_gene_map *maps;
    CA_NEW_UNSET(arena, maps, dataset->file_count);
    for (int64_t file = 0; file < dataset->file_count; file++) {
        const int64_t columns = dataset->files[file].layer.genes.rows;
        const ca_gene_map *alike = g_hash_table_lookup(done, all[file].gene_of);
        maps[file] = alike ? *alike : all[file];
        if (alike)
            continue;
        g_hash_table_insert(done, all[file].gene_of, &maps[file]);
        CA_NEW_UNSET(arena, maps[file].gene_of, columns);
        for (int64_t at = 0; at < columns; at++) {
            const int32_t gene = all[file].gene_of[at];
            maps[file].gene_of[at] = gene < 0 ? gene : number_of[gene];
        }
        CA_TRY(count_matches(arena->error, columns, genes, &maps[file]));
    }
    *selected = maps;
    return CA_OK;
}

const char *ca_gene_symbol(ca_names genes, ca_names aliases, int64_t gene) {
    const char *name = genes.items[gene], *alias = aliases.count ? aliases.items[gene] : "";
    const bool is_id = g_str_has_prefix(name, "ENS") && strlen(name) >= strlen("ENSG00000000003");
    return is_id && *alias ? alias : name;
}

ca_status ca_gene_symbols(ca_arena *arena, ca_names genes, ca_names aliases, ca_names *symbols) {
    symbols->count = genes.count;
    CA_NEW_UNSET(arena, symbols->items, genes.count);
    for (int64_t gene = 0; gene < genes.count; gene++)
        symbols->items[gene] = ca_gene_symbol(genes, aliases, gene);
    return CA_OK;
}

/* A query's genes are renamed from whichever column of the gene map the model has less of. */
static int column_to_replace(const ca_orthologs *orthologs, ca_names genes, ca_names aliases) {
    int64_t known[2] = {0};
    for (int side = 0; orthologs && side < 2; side++)
        known[side] = ca_count_known(genes, orthologs->columns[side].names) +
                      ca_count_known(aliases, orthologs->columns[side].names);
    return known[0] > known[1];
}

/* A model may have kept its reference's prefixes. */
static ca_status without_prefixes(ca_arena *arena, ca_names *names) {
    const char **given = names->items;
    CA_NEW_UNSET(arena, names->items, names->count);
    for (int64_t at = 0; at < names->count; at++)
        names->items[at] = given[at];
    return ca_drop_genome_prefixes(*names, arena->error);
}

static ca_status match_file(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                            const ca_study_file *file, gene_list wanted, int from,
                            ca_gene_map *map) {
    CA_ARENA(scratch, context->error);
    ca_file_genes own;
    CA_TRY(open_genes(&scratch, dataset, file, from, &own));
    CA_TRY(map_best(&scratch, &own, wanted, map));
    CA_TRY(check_matches(context, &scratch, &own, map->matched, "the model", wanted));
    report_gene_map(context, &own, map);
    CA_NEW_COPY(arena, map->gene_of, map->gene_of, file->layer.genes.rows);
    return CA_OK;
}

ca_status ca_genes_match(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                         ca_names genes, ca_names aliases, ca_gene_map *maps) {
    CA_ARENA(scratch, context->error);
    CA_TRY(without_prefixes(&scratch, &genes));
    CA_TRY(without_prefixes(&scratch, &aliases));
    const int from = column_to_replace(dataset->orthologs, genes, aliases);
    ca_dictionary *names;
    ca_map_memo *memo;
    CA_TRY(ca_map_memo_new(&scratch, dataset, &memo));
    CA_TRY(ca_dictionary_new(&scratch, &names));
    for (int64_t at = 0; at < genes.count; at++)
        if (ca_dictionary_add(names, genes.items[at]) != at)
            return ca_fail(scratch.error, "the model has the gene '%s' twice", genes.items[at]);
    const gene_list wanted = {names, aliases, dataset->ignores_gene_case};
    for (int64_t at = 0; at < dataset->file_count; at++) {
        const ca_study_file *file = &dataset->files[at];
        if (!maps[at].gene_of)
            CA_TRY(ca_map_memo_find(memo, file, &maps[at]));
        if (maps[at].gene_of)
            continue;
        CA_TRY(match_file(context, arena, dataset, file, wanted, from, &maps[at]));
        CA_TRY(ca_map_memo_add(memo, file, &maps[at]));
    }
    return CA_OK;
}
