#include "pipeline/matrix/genes.h"

#include "pipeline/matrix/gene_names.h"

#include <inttypes.h>
#include <string.h>

/* A later naming must match this many times as many genes as an earlier one to be preferred. */
static bool clearly_more(int64_t matched, int64_t than) {
    return (double)matched > 1.1 * (double)than;
}

static ca_status map_naming(ca_arena *arena, const ca_file_genes *genes, const ca_naming *named,
                            const ca_dictionary *wanted, ca_gene_map *map) {
    CA_ARENA(scratch, arena->error);
    bool *seen;
    *map = (ca_gene_map){.column = named->column};
    CA_NEW(&scratch, seen, ca_dictionary_names(wanted).count);
    CA_NEW_UNSET(arena, map->gene_of, named->names.count);
    for (int64_t at = 0; at < named->names.count; at++) {
        const char *name = named->names.items[at];
        const int32_t gene = name ? ca_dictionary_find(wanted, name) : CA_GENE_UNMATCHED;
        map->gene_of[at] = genes->is_other[at] ? CA_NOT_A_GENE : gene;
        map->others += genes->is_other[at];
        if (gene >= 0) {
            ++*(seen[gene] ? &map->repeats : &map->matched);
            seen[gene] = true;
        }
    }
    return CA_OK;
}

/* Maps the file by the naming that matches most. Its columns are read into `arena` too. */
static ca_status map_best(ca_arena *arena, ca_file_genes *genes, const ca_dictionary *wanted,
                          ca_gene_map *best) {
    CA_TRY(map_naming(arena, genes, &genes->namings[0], wanted, best));
    const int64_t most = ca_min(ca_dictionary_names(wanted).count, genes->file->layer.genes.rows);
    if (!clearly_more(most, best->matched))
        return CA_OK;
    CA_TRY(ca_file_genes_read_columns(arena, genes));
    for (int64_t at = 1; at < genes->count; at++) {
        ca_gene_map map;
        CA_TRY(map_naming(arena, genes, &genes->namings[at], wanted, &map));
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

/* The genes that all files have under one naming of the first. */
typedef struct {
    ca_names genes;
    ca_gene_map *maps; /* in the files' own order */
    int64_t emptied_by;
} joined_genes;

static ca_status join_on(ca_arena *arena, ca_file_genes *files, int64_t count,
                         const ca_naming *anchor, joined_genes *joined) {
    ca_dictionary *wanted;
    CA_TRY(ca_dictionary_new(arena, &wanted));
    for (int64_t at = 0; at < anchor->names.count; at++)
        if (anchor->names.items[at])
            ca_dictionary_add(wanted, anchor->names.items[at]);
    const ca_names all = ca_dictionary_names(wanted);
    int64_t *holders;
    *joined = (joined_genes){0};
    CA_NEW(arena, holders, all.count);
    CA_NEW(arena, joined->maps, count);
    CA_NEW(arena, joined->genes.items, all.count);
    for (int64_t file = 0; file < count; file++) {
        ca_gene_map *map = &joined->maps[file];
        CA_TRY(file ? map_best(arena, &files[file], wanted, map)
                    : map_naming(arena, files, anchor, wanted, map));
        bool any = false;
        for (int64_t at = 0; at < files[file].file->layer.genes.rows; at++)
            if (map->gene_of[at] >= 0 && holders[map->gene_of[at]] == file) {
                holders[map->gene_of[at]]++;
                any = true;
            }
        joined->emptied_by = file;
        if (!any)
            return CA_OK;
    }
    for (int64_t gene = 0; gene < all.count; gene++)
        if (holders[gene] == count)
            joined->genes.items[joined->genes.count++] = all.items[gene];
    return CA_OK;
}

static ca_status join_best(ca_arena *arena, ca_file_genes *files, int64_t count,
                           joined_genes *best) {
    CA_TRY(join_on(arena, files, count, &files->namings[0], best));
    int64_t most = INT64_MAX;
    for (int64_t file = 0; file < count; file++)
        most = ca_min(most, files[file].file->layer.genes.rows);
    if (best->genes.count && (count == 1 || !clearly_more(most, best->genes.count)))
        return CA_OK;
    CA_TRY(ca_file_genes_read_columns(arena, files));
    for (int64_t at = 1; at < files->count; at++) {
        joined_genes joined;
        CA_TRY(join_on(arena, files, count, &files->namings[at], &joined));
        if (clearly_more(joined.genes.count, best->genes.count))
            *best = joined;
    }
    return CA_OK;
}

/* Gives a dictionary in which the genes have their places in the list. */
static ca_status index_genes(ca_arena *arena, ca_names genes, ca_dictionary **index) {
    CA_TRY(ca_dictionary_new(arena, index));
    for (int64_t at = 0; at < genes.count; at++)
        if (ca_dictionary_add(*index, genes.items[at]) != at)
            return ca_fail(arena->error, "the model has the gene '%s' twice", genes.items[at]);
    return CA_OK;
}

static const ca_naming *naming_of(const ca_file_genes *genes, const char *column) {
    const ca_naming *named = genes->namings;
    while (named->column != column)
        named++;
    return named;
}

/* Counts the names that are among the others once letter case is ignored. */
static ca_status count_caseless(ca_error *error, ca_names names, ca_names others, int64_t *count) {
    CA_ARENA(scratch, error);
    ca_dictionary *upper, *found;
    CA_TRY(ca_dictionary_new(&scratch, &upper));
    CA_TRY(ca_dictionary_new(&scratch, &found));
    for (int64_t at = 0; at < others.count + names.count; at++) {
        const char *name = at < others.count ? others.items[at] : names.items[at - others.count];
        g_autofree char *text = name ? g_ascii_strup(name, -1) : NULL;
        if (text && (at < others.count || ca_dictionary_find(upper, text) >= 0))
            ca_dictionary_add(at < others.count ? upper : found, text);
    }
    *count = ca_dictionary_names(found).count;
    return CA_OK;
}

/* Mouse and human share a few symbols, such as C3, and a result from those alone would be noise. */
static ca_status check_letter_case(ca_run *run, const ca_file_genes *genes, int64_t matched,
                                   const char *other, ca_names others) {
    int64_t most = 0;
    for (int64_t at = 0; at < genes->count && matched < others.count; at++) {
        int64_t count;
        CA_TRY(count_caseless(run->context->error, genes->namings[at].names, others, &count));
        most = ca_max(most, count);
    }
    if (most <= 2 * matched)
        return CA_OK;
    g_autofree char *hint = g_strdup_printf(
        "%s: it shares %" PRId64 " genes with %s, but %" PRId64 " if letter case is ignored, as "
        "between mouse and human; give --gene-map a table of orthologs",
        genes->file->path, matched, other, most);
    if (most > 10 * matched)
        return ca_fail(run->context->error, "%s", hint);
    ca_progress_note(run->context->progress, "%s", hint);
    return CA_OK;
}

static void report_gene_map(ca_run *run, const ca_studies *studies, const ca_file_genes *genes,
                            const ca_naming *named) {
    if (!genes->orthologs)
        return;
    ca_progress_note(run->context->progress,
                     "%s: %s renames %" PRId64 " of its genes, and leaves out %" PRId64
                     " that have several partners",
                     genes->file->path, genes->orthologs->path, named->renamed, named->ambiguous);
    json_object_update_new(
        json_array_get(json_object_get(run->record, "files"), genes->file - studies->files),
        json_pack("{sI sI}", "renamed_genes", (json_int_t)named->renamed, "ambiguous_genes",
                  (json_int_t)named->ambiguous));
}

/* A gene's alias comes from the first file that has one, and whose genes were not renamed. */
static ca_status add_aliases(ca_arena *arena, ca_arena *scratch, ca_file_genes *genes,
                             const ca_gene_map *map, ca_names aliases) {
    const ca_naming *first = naming_of(genes, map->column), *second = NULL;
    ca_dictionary *copies;
    CA_TRY(ca_dictionary_new(arena, &copies));
    if (2 * first->renamed < map->matched)
        CA_TRY(ca_file_genes_second(scratch, genes, first, &second));
    for (int64_t at = 0; second && at < second->names.count; at++) {
        const int32_t gene = map->gene_of[at];
        if (gene < 0 || *aliases.items[gene] || !second->names.items[at])
            continue;
        const int32_t copy = ca_dictionary_add(copies, second->names.items[at]);
        aliases.items[gene] = ca_dictionary_names(copies).items[copy];
    }
    return CA_OK;
}

static ca_status check_join(ca_run *run, const ca_file_genes *files, const joined_genes *joined) {
    const ca_naming *anchor = naming_of(files, joined->maps->column);
    for (int64_t at = 1; at <= joined->emptied_by; at++)
        for (int64_t way = 0; way < files->count; way++)
            if (2 * joined->maps[at].matched < anchor->names.count)
                CA_TRY(check_letter_case(run, &files[at], joined->maps[at].matched,
                                         files->file->path, files->namings[way].names));
    if (joined->genes.count)
        return CA_OK;
    if (joined->emptied_by == 0)
        return ca_fail(run->context->error, "%s: its genes have no names", files->file->path);
    const bool with_first = joined->maps[joined->emptied_by].matched == 0;
    return refuse_unshared(&files[joined->emptied_by],
                           with_first ? files->file->path : "all the other files", anchor->names);
}

ca_status ca_genes_join(ca_run *run, const ca_studies *studies, ca_names *genes, ca_names *aliases,
                        ca_gene_map *maps) {
    ca_arena *arena = run->arena;
    CA_ARENA(scratch, arena->error);
    ca_file_genes *files;
    joined_genes joined;
    ca_dictionary *shared;
    int64_t count = 0; /* of the files that have a say, which come first */
    while (count < studies->file_count && studies->ordered[count]->included)
        count++;
    CA_NEW(&scratch, files, count);
    for (int64_t at = 0; at < count; at++) {
        files[at] = (ca_file_genes){studies->ordered[at], .orthologs = studies->orthologs};
        CA_TRY(ca_file_genes_open(&scratch, &files[at]));
    }
    CA_TRY(join_best(&scratch, files, count, &joined));
    CA_TRY(check_join(run, files, &joined));
    CA_TRY(index_genes(arena, joined.genes, &shared));
    *genes = *aliases = ca_dictionary_names(shared);
    CA_NEW(arena, aliases->items, aliases->count);
    for (int64_t gene = 0; gene < aliases->count; gene++)
        aliases->items[gene] = "";
    for (int64_t at = 0; at < count; at++) {
        const ca_naming *named = naming_of(&files[at], joined.maps[at].column);
        ca_gene_map *map = &maps[studies->ordered[at] - studies->files];
        CA_TRY(map_naming(arena, &files[at], named, shared, map));
        CA_TRY(add_aliases(arena, &scratch, &files[at], map, *aliases));
        report_gene_map(run, studies, &files[at], named);
    }
    for (ca_study_file **file = studies->ordered + count;
         file < studies->ordered + studies->file_count; file++)
        CA_TRY(
            ca_genes_match(run, studies, *file, *genes, *aliases, &maps[*file - studies->files]));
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

bool ca_genes_can_join(const ca_run *run, const ca_studies *studies) {
    CA_ARENA(scratch, run->context->error);
    ca_progress silent = {0};
    const ca_context context = {scratch.error, .progress = &silent};
    ca_run trial = {.context = &context, .arena = &scratch};
    ca_names genes, aliases;
    ca_gene_map *maps = ca_arena_alloc(&scratch, studies->file_count, sizeof *maps, true);
    return maps && ca_genes_join(&trial, studies, &genes, &aliases, maps) == CA_OK;
}

/* An alias that several genes have stands for none. Those get keys that no name can be. */
static ca_status index_aliases(ca_arena *arena, ca_names aliases, ca_dictionary **index) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) repeated = g_hash_table_new(g_str_hash, g_str_equal);
    for (int64_t at = 0; at < aliases.count; at++)
        if (!g_hash_table_add(seen, (void *)aliases.items[at]))
            g_hash_table_add(repeated, (void *)aliases.items[at]);
    CA_TRY(ca_dictionary_new(arena, index));
    for (int64_t at = 0; at < aliases.count; at++) {
        g_autofree char *not_utf8 = g_strdup_printf("\xff%" PRId64, at);
        const char *alias = aliases.items[at];
        ca_dictionary_add(*index, g_hash_table_contains(repeated, alias) ? not_utf8 : alias);
    }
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

ca_status ca_genes_match(ca_run *run, const ca_studies *studies, const ca_study_file *file,
                         ca_names genes, ca_names aliases, ca_gene_map *map) {
    CA_ARENA(scratch, run->context->error);
    ca_file_genes own = {file, studies->orthologs,
                         .from = column_to_replace(studies->orthologs, genes, aliases)};
    ca_dictionary *by_name, *by_alias;
    ca_gene_map best, other;
    CA_TRY(ca_file_genes_open(&scratch, &own));
    CA_TRY(index_genes(&scratch, genes, &by_name));
    CA_TRY(index_aliases(&scratch, aliases, &by_alias));
    CA_TRY(map_best(&scratch, &own, by_name, &best));
    CA_TRY(map_best(&scratch, &own, by_alias, &other));
    const bool uses_aliases = clearly_more(other.matched, best.matched);
    best = uses_aliases ? other : best;
    CA_TRY(check_letter_case(run, &own, best.matched, "the model", genes));
    CA_TRY(check_letter_case(run, &own, best.matched, "the model", aliases));
    if (best.matched == 0)
        return refuse_unshared(&own, "the model", genes);
    const ca_naming *named = naming_of(&own, best.column);
    report_gene_map(run, studies, &own, named);
    CA_TRY(map_naming(run->arena, &own, named, uses_aliases ? by_alias : by_name, map));
    map->by_aliases = uses_aliases;
    return CA_OK;
}
