#include "expression/genes.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_GENOMES = 4 }; /* of one reference, with any viruses and transgenes */

/* A name that both columns have is replaced only in a file that mostly has those of the first. */
static void apply_gene_map(const ca_file_genes *genes, ca_naming *named) {
    const ca_ortholog_column *from = &genes->orthologs->columns[genes->from];
    const ca_dictionary *to = genes->orthologs->columns[!genes->from].names;
    const bool is_from =
        ca_count_known(named->names, from->names) > ca_count_known(named->names, to);
    for (int64_t at = 0; at < named->names.count; at++) {
        const char **name = &named->names.items[at];
        const int32_t place = *name ? ca_dictionary_find(from->names, *name) : -1;
        if (place < 0 || (!is_from && ca_dictionary_find(to, *name) >= 0))
            continue;
        *name = from->partners[place];
        ++*(*name ? &named->renamed : &named->ambiguous);
    }
}

/* Cell Ranger pads a genome's name with underscores, and Seurat turns those into hyphens. */
static size_t prefix_length(const char *name) {
    const char *joint = strchr(name, '_') ? "_" : "-";
    const size_t end = strcspn(name, joint), length = end + strspn(name + end, joint);
    const char *rest = name + length;
    return end && rest[strspn(rest, "0123456789")] ? length : 0;
}

static bool names_a_genome(const char *prefix) {
    return g_regex_match_simple("^[a-z].*[0-9]|^(human|mouse|rat)[_-]", prefix, G_REGEX_CASELESS,
                                0);
}

static ca_status has_genomes(ca_names names, ca_error *error, bool *has) {
    CA_ARENA(scratch, error);
    ca_dictionary *prefixes;
    int64_t plain = 0, named = 0;
    *has = false;
    for (int64_t at = 0; at < names.count; at++) {
        named += names.items[at] != NULL;
        plain += names.items[at] && !prefix_length(names.items[at]);
    }
    if (10 * plain >= named)
        return CA_OK;
    CA_TRY(ca_dictionary_new(&scratch, &prefixes));
    for (int64_t at = 0; at < names.count; at++) {
        const size_t length = names.items[at] ? prefix_length(names.items[at]) : 0;
        g_autofree char *prefix = length ? g_strndup(names.items[at], length) : NULL;
        if (!prefix || ca_dictionary_find(prefixes, prefix) >= 0)
            continue;
        if (ca_dictionary_add(prefixes, prefix) == MOST_GENOMES)
            return CA_OK;
    }
    for (int64_t at = 0; at < ca_dictionary_names(prefixes).count; at++)
        *has |= names_a_genome(ca_dictionary_names(prefixes).items[at]);
    return CA_OK;
}

ca_status ca_drop_genome_prefixes(ca_names names, ca_error *error) {
    bool has_any;
    CA_TRY(has_genomes(names, error, &has_any));
    g_autoptr(GHashTable) owners = g_hash_table_new(g_str_hash, g_str_equal);
    for (int64_t at = 0; has_any && at < names.count; at++)
        if (names.items[at] && !prefix_length(names.items[at]))
            g_hash_table_insert(owners, (void *)names.items[at], (void *)names.items[at]);
    for (int64_t at = 0; has_any && at < names.count; at++) {
        const char *name = names.items[at], *rest = name ? name + prefix_length(name) : NULL;
        const char *owner = name ? g_hash_table_lookup(owners, rest) : NULL;
        if (!name || (owner && strcmp(owner, name) != 0))
            continue;
        g_hash_table_insert(owners, (void *)rest, (void *)name);
        names.items[at] = rest;
    }
    return CA_OK;
}

/* RPS6KA1 is a kinase, and MT1A a metallothionein. */
ca_gene_class ca_gene_class_of(const char *symbol) {
    if (!g_ascii_strncasecmp(symbol, "MT-", 3) || !g_ascii_strncasecmp(symbol, "MT:", 3))
        return CA_MITOCHONDRIAL;
    if (g_ascii_strncasecmp(symbol, "RPL", 3) && g_ascii_strncasecmp(symbol, "RPS", 3))
        return CA_ORDINARY_GENE;
    const size_t digits = strspn(symbol + 3, "0123456789");
    return digits && strlen(symbol + 3 + digits) <= 1 ? CA_RIBOSOMAL : CA_ORDINARY_GENE;
}

static ca_status add_naming(ca_arena *arena, ca_file_genes *genes, const char *column,
                            ca_names names) {
    for (int64_t at = 0; at < names.count; at++)
        if (genes->is_other[at] || (names.items[at] && !*names.items[at]))
            names.items[at] = NULL;
    CA_TRY(ca_drop_genome_prefixes(names, arena->error));
    for (int64_t at = 0; at < names.count; at++) {
        const char *name = names.items[at];
        if (name && name[ca_gene_name_length(name)])
            CA_FORMAT(arena, names.items[at], "%.*s", (int)ca_gene_name_length(name), name);
    }
    ca_naming *named = &genes->namings[genes->count++];
    *named = (ca_naming){column, .names = names};
    if (genes->orthologs)
        apply_gene_map(genes, named);
    return CA_OK;
}

static ca_status count_distinct(ca_error *error, ca_names names, int64_t *count) {
    CA_ARENA(scratch, error);
    ca_dictionary *distinct;
    CA_TRY(ca_dictionary_new(&scratch, &distinct));
    for (int64_t at = 0; at < names.count; at++)
        if (names.items[at])
            ca_dictionary_add(distinct, names.items[at]);
    *count = ca_dictionary_names(distinct).count;
    return CA_OK;
}

/* A column can name genes if it is text and does not sort them into a few classes. */
ca_status ca_file_genes_read_columns(ca_arena *arena, ca_file_genes *genes) {
    const ca_frame *frame = &genes->file->layer.genes;
    for (int64_t at = 0; !genes->has_columns && at < frame->columns.count; at++) {
        ca_column column = {0};
        int64_t distinct = 0;
        const ca_status status = frame->read(frame, arena, frame->columns.items[at], &column);
        if (status != CA_OK && !column.is_foreign)
            return status;
        if (column.was_text)
            CA_TRY(count_distinct(arena->error, column.text, &distinct));
        if (4 * distinct > frame->rows)
            CA_TRY(add_naming(arena, genes, frame->columns.items[at], column.text));
    }
    genes->has_columns = true;
    return CA_OK;
}

static bool only_numbers_rows(ca_names names) {
    const int64_t first = names.items[0] && strcmp(names.items[0], "1") == 0;
    for (int64_t at = 0; at < names.count; at++) {
        char *end = NULL;
        if (!names.items[at] || strtoll(names.items[at], &end, 10) != first + at || *end)
            return false;
    }
    return true;
}

ca_status ca_file_genes_open(ca_arena *arena, ca_file_genes *genes) {
    const ca_study_file *file = genes->file;
    if (file->no_layer)
        return ca_fail(arena->error, "%s", file->no_layer);
    const ca_frame *frame = &file->layer.genes;
    ca_names index;
    CA_NEW(arena, genes->namings, frame->columns.count + 1);
    CA_TRY(ca_find_other_features(arena, frame, &genes->is_other));
    CA_TRY(ca_frame_text(frame, arena, NULL, &index));
    if (only_numbers_rows(index))
        CA_TRY(ca_file_genes_read_columns(arena, genes));
    return genes->count ? CA_OK : add_naming(arena, genes, NULL, index);
}

static bool has_ids(ca_names names) {
    int64_t ids = 0;
    for (int64_t at = 0; at < names.count; at++)
        ids += names.items[at] && g_str_has_prefix(names.items[at], "ENS");
    return 4 * ids > 3 * names.count;
}

/* 0 for a naming that adds nothing, as it repeats the first or holds numbers such as lengths. */
static int worth_of(const ca_naming *named, const ca_naming *first) {
    int64_t new_names = 0;
    for (int64_t at = 0; at < named->names.count; at++) {
        const char *name = named->names.items[at];
        new_names += name && name[strspn(name, "0123456789.-")] &&
                     g_strcmp0(name, first->names.items[at]) != 0;
    }
    if (4 * new_names <= named->names.count)
        return 0;
    const bool is_called_so =
        !named->column || g_regex_match_simple("symbol|name", named->column, G_REGEX_CASELESS, 0);
    return 1 + is_called_so + 2 * (has_ids(named->names) != has_ids(first->names));
}

ca_status ca_file_genes_second(ca_arena *arena, ca_file_genes *genes, const ca_naming *first,
                               const ca_naming **second) {
    CA_TRY(ca_file_genes_read_columns(arena, genes));
    *second = NULL;
    for (int64_t at = 0, most = 0; at < genes->count; at++) {
        const int worth = worth_of(&genes->namings[at], first);
        if (worth > most)
            *second = &genes->namings[at];
        most = ca_max(most, worth);
    }
    return CA_OK;
}
