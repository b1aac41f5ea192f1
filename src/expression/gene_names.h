/* The ways in which a file names its genes. Nothing here is collective. */
#ifndef CA_EXPRESSION_GENE_NAMES_H
#define CA_EXPRESSION_GENE_NAMES_H

#include "dataset/dataset.h"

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
