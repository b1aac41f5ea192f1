/* Matches the genes of files with each other or with a model's. Nothing here is collective. */
#ifndef CA_EXPRESSION_GENES_H
#define CA_EXPRESSION_GENES_H

#include "dataset/dataset.h"

enum { CA_GENE_UNMATCHED = -1, CA_NOT_A_GENE = -2 };

/* With more files than this, notes do not tell of each one's genes. */
enum { CA_NOTED_FILES = 8 };

/* How one file's columns stand to the common genes. Files that list the same share `gene_of`. */
typedef struct {
    int32_t *gene_of;           /* each column's, or one of the above; several may have the same */
    const char *column;         /* of var that was matched on; NULL for the index */
    bool by_aliases;            /* with the genes' second names */
    int64_t matched;            /* distinct genes */
    int64_t repeats;            /* columns whose gene an earlier one has */
    int64_t others;             /* features that are not genes, such as antibodies */
    int64_t renamed, ambiguous; /* by a table of orthologs; the latter have several partners */
} ca_gene_map;

/*
 * Lists every gene that a file with included cells has, in the files' order. `maps` is by
 * argument. `aliases` gives each gene another name, such as the symbol for an id, or "".
 */
CA_CHECKED ca_status ca_genes_join(const ca_context *context, ca_arena *arena,
                                   const ca_dataset *dataset, ca_names *genes, ca_names *aliases,
                                   ca_gene_map *maps);

/* The files' maps to fewer genes: gene g becomes number_of[g], below `genes`, or none with -1. */
CA_CHECKED ca_status ca_gene_maps_select(ca_arena *arena, const ca_dataset *dataset,
                                         const ca_gene_map *all, const int32_t *number_of,
                                         int64_t genes, const ca_gene_map **selected);

/* What people call a gene: the alias of an Ensembl id, or else its name. */
const char *ca_gene_symbol(ca_names genes, ca_names aliases, int64_t gene);

CA_CHECKED ca_status ca_gene_symbols(ca_arena *arena, ca_names genes, ca_names aliases,
                                     ca_names *symbols);

/*
 * Matches each file that has no map yet with a list of distinct genes, or with their aliases if
 * there are any and they fit better. Fails if it has none of them. `maps` is by argument.
 */
CA_CHECKED ca_status ca_genes_match(const ca_context *context, ca_arena *arena,
                                    const ca_dataset *dataset, ca_names genes, ca_names aliases,
                                    ca_gene_map *maps);

/* The maps of a cohort's files, by what those list, so that each list is matched once. */
typedef struct ca_map_memo ca_map_memo;

/* It is NULL, and finds nothing, if the files are few. */
CA_CHECKED ca_status ca_map_memo_new(ca_arena *arena, const ca_dataset *dataset,
                                     ca_map_memo **memo);

/* Copies the map of an earlier file that lists the same, if there is one, or else leaves it. */
CA_CHECKED ca_status ca_map_memo_find(ca_map_memo *memo, const ca_study_file *file,
                                      ca_gene_map *map);

/* For the file that was last sought in vain. The map must last as long as the memo. */
CA_CHECKED ca_status ca_map_memo_add(ca_map_memo *memo, const ca_study_file *file,
                                     const ca_gene_map *map);

/* The ways in which a file names its genes. Nothing here is collective. */

/* One way. A gene without a name, or another feature, has NULL. */
typedef struct {
    const char *column; /* NULL for the index */
    ca_names names;
    int64_t renamed, ambiguous; /* by the gene map; the latter have several partners, so no name */
} ca_naming;

/* The index comes first, unless it only numbers the rows. Columns are read when they are needed. */
typedef struct {
    const ca_study_file *file;
    const ca_orthologs *orthologs;
    int from; /* the column of those whose names are replaced */
    bool *is_other;
    ca_naming *namings;
    int64_t count;
    bool has_columns;
} ca_file_genes;

/* The caller sets `file`, `orthologs` and `from`. */
CA_CHECKED ca_status ca_file_genes_open(ca_arena *arena, ca_file_genes *genes);
CA_CHECKED ca_status ca_file_genes_read_columns(ca_arena *arena, ca_file_genes *genes);

/* The naming that best complements one, as symbols do ids, or NULL. Reads the columns. */
CA_CHECKED ca_status ca_file_genes_second(ca_arena *arena, ca_file_genes *genes,
                                          const ca_naming *first, const ca_naming **second);

/* Genes that every cell has, and that studies often remove on purpose. */
typedef enum { CA_ORDINARY_GENE, CA_RIBOSOMAL, CA_MITOCHONDRIAL, CA_GENE_CLASSES } ca_gene_class;

ca_gene_class ca_gene_class_of(const char *symbol);

/*
 * Shortens names such as GRCh38_CD4, if nearly all are like that. Where two genomes have a gene of
 * one name, the later keeps its prefix. Names may be NULL.
 */
CA_CHECKED ca_status ca_drop_genome_prefixes(ca_names names, ca_error *error);

#endif
