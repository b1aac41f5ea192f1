#include "commands/common/harmonizing.h"

#include "device/harmony.h"

typedef struct {
    ca_embed_settings embed;
    const char *covariates;
} embed_settings;

#define AT(field) offsetof(embed_settings, embed.field)
static const ca_option embed_options[] = {
    {"integrate", CA_CHOICE, AT(method), "auto|harmony|scvi|pca", "auto",
     "How to remove batch effects: auto is harmony, but lets the tree anchor the batches on "
     "matched labels; pca leaves them",
     .common = true},
    {"embedding", CA_TEXT, AT(given), "OBSM_KEY",
     .help = "Use this integrated embedding instead; no genes are then needed", .common = true},
    {"covariates", CA_COLUMNS, offsetof(embed_settings, covariates), "COLUMN,...",
     .help = "Columns of obs with more effects to remove, such as donor,assay; support resamples "
             "the first",
     .common = true},
    {"variable-genes", CA_INTEGER, AT(variable_genes), "N", "2000", "Genes to integrate on", 2,
     .most = 20000},
    {"components", CA_INTEGER, AT(components), "N", "50", "Principal components", 1, .most = 1000},
    {"harmony-clusters", CA_INTEGER, AT(harmony.clusters), "N", "100",
     "Most clusters; there is one for every 30 cells", 1, .most = CA_MOST_CLUSTERS},
    {"harmony-rounds", CA_INTEGER, AT(harmony.rounds), "N", "10", "Most rounds of correction", 1,
     .most = 1000},
    {"harmony-theta", CA_REAL, AT(harmony.theta), "X", "2",
     "How strongly clusters are made to mix batches", .most = 20},
    {"harmony-ridge", CA_REAL, AT(harmony.ridge), "X", "0.2",
     "Shrinkage of corrections, times a batch's expected cells in a cluster", 1e-6, .most = 1e6},
};
#undef AT

const ca_option_group ca_embed_options =
    CA_OPTION_GROUP("Integration", embed_options, embed_settings);

#define AT(field) offsetof(ca_scvi_settings, field)
static const ca_option scvi_options[] = {
    {"scvi-input", CA_CHOICE, AT(input), "counts|logs", "counts",
     .help = "Counts, or log-normalized values in their place, as OTHarmonizer's program has it"},
    {"scvi-latents", CA_INTEGER, AT(shape.latents), "N", "10", "Dimensions of the embedding", 1,
     .most = 1000},
    {"scvi-layers", CA_INTEGER, AT(shape.layers), "N", "1",
     "Hidden layers in the encoder, and in the decoder", 1, .most = 100},
    {"scvi-units", CA_INTEGER, AT(shape.units), "N", "128", "Units in a hidden layer", 1,
     .most = 4096},
    {"scvi-dropout", CA_REAL, AT(shape.dropout), "X", "0.1",
     "Share of the encoder's units that a cell drops in a step", .most = 0.9},
    {"scvi-likelihood", CA_CHOICE, AT(shape.likelihood), "zinb|nb", "zinb",
     .help = "The negative binomial, with or without zero inflation"},
    {"scvi-dispersion", CA_CHOICE, AT(shape.dispersion), "gene|gene-batch", "gene",
     .help = "One dispersion for each gene, or for each gene in each batch"},
    {"scvi-epochs", CA_INTEGER, AT(training.epochs), "N", "80", "Most passes over the cells", 1,
     .most = 1e6},
    {"scvi-minibatch", CA_INTEGER, AT(training.minibatch), "N", "128",
     "Cells in a step, on all ranks together", 2, .most = 16384},
    {"scvi-learning-rate", CA_REAL, AT(training.optimizer.rate), "X", "0.001", "Step size of Adam",
     1e-9, .most = 1e3},
    {"scvi-warm-up", CA_INTEGER, AT(warm_up), "N", "400",
     "Epochs over which the weight of the KL divergence rises from 0 to 1", .most = 1e6},
    {"scvi-held-out", CA_REAL, AT(held_out), "X", "0.1",
     "Share of cells that only measures the loss", .most = 0.5},
    {"scvi-patience", CA_INTEGER, AT(training.patience), "N", "0",
     "Stop after this many epochs without a lower held-out loss; 0 never stops early", .most = 1e6},
};
#undef AT

const ca_option_group ca_scvi_options = CA_OPTION_GROUP("scVI", scvi_options, ca_scvi_settings);

#define AT(field) offsetof(ca_tree_settings, field)
static const ca_option tree_options[] = {
    {"tree-method", CA_CHOICE, AT(method), "search|grow", "search",
     .help = "Search for the tree that pairs of batches support best, or add one batch at a "
             "time, as OTHarmonizer does"},
    {"constraints", CA_INPUT, AT(constraints), "FILE",
     .help = "Relations that the tree must have: a table of batch_a, label_a, relation (equal, "
             "nested or apart), batch_b and label_b"},
    {"no-names", CA_FLAG, AT(no_names),
     .help = "Build the tree from the cells alone, whatever the labels are called"},
    {"write-clues", CA_FLAG, AT(writes_features),
     .help = "Write clues.tsv, with all that the search knew about each pair of labels",
     .is_for_files = true},
    {"group-cells", CA_INTEGER, AT(group_cells), "N", "500", "Cells to sample from each label", 1,
     .most = 1e5},
    {"partners", CA_INTEGER, AT(partners), "N", "32",
     "About how many other studies each study is compared with; 0 for all", .most = 1e6},
    {"batch-order", CA_TEXT, AT(order.order), "ORDER", "auto",
     .help = "This and the options below are for --tree-method grow. auto adds the most coarsely "
             "labelled batch first; or reverse, random, or the "
             "batches' names joined by commas"},
    {"order-cells", CA_INTEGER, AT(order.cells), "N", "1000",
     "Cells of each batch to cluster for that order; 0 takes all", .most = 1e9},
    {"transport-mass", CA_REAL, AT(transport.mass), "X", "0.4",
     "Share of the mass to move between samples of equal size", 0.001, .most = 1},
    {"transport-solver", CA_CHOICE, AT(transport.solver), "entropic|exact", "entropic",
     .help = "Sinkhorn sweeps, or the network simplex method"},
    {"transport-cost", CA_CHOICE, AT(transport.cost), "euclidean|squared", "euclidean",
     .help = "Cost of moving a cell"},
    {"transport-entropy", CA_REAL, AT(transport.entropy), "X", "0.02",
     "Entropy, times the median cost to the nearest cell of the other side", 0.001, .most = 100},
    {"transport-tolerance", CA_REAL, AT(transport.tolerance), "X", "0.001",
     "Error of the marginals at which to stop, as a share of the mass", .most = 1},
    {"transport-sweeps", CA_INTEGER, AT(transport.sweeps), "N", "1000", "Most Sinkhorn sweeps", 1,
     .most = 1e7},
    {"least-moved", CA_REAL, AT(rules.least_moved), "X", "0.01",
     "A label that moved less than this share of its weight moved none", .most = 1},
    {"child-share", CA_REAL, AT(rules.child_share), "X", "0.65",
     "Share of a label's moved mass that must land in its parent", 0.5, .most = 1},
    {"equal-share", CA_REAL, AT(rules.equal_share), "X", "0.65",
     "The same, both ways, for equal labels", 0.5, .most = 1},
    {"equal-first", CA_FLAG, AT(rules.equal_first), .help = "Find equal labels before parents"},
};
#undef AT

const ca_option_group ca_tree_options =
    CA_OPTION_GROUP_FROM(CA_PHASE_TREE, "Tree", tree_options, ca_tree_settings);

ca_status ca_embed_settings_read(const ca_run *run, ca_dataset_settings *input,
                                 ca_embed_settings *settings) {
    embed_settings read;
    ca_options_fill(&ca_embed_options, run->values, &read);
    *settings = read.embed;
    ca_options_fill(&ca_scvi_options, run->values, &settings->scvi);
    ca_options_fill(&ca_expression_options, run->values, &settings->expression);
    CA_TRY(ca_dataset_settings_read(run, input));
    input->covariates = read.covariates;
    input->reads_covariates = true;
    return CA_OK;
}

ca_status ca_harmonize_settings_read(const ca_run *run, ca_dataset_settings *input,
                                     ca_harmonize_settings *settings) {
    *settings = (ca_harmonize_settings){0};
    ca_options_fill(&ca_tree_options, run->values, &settings->tree);
    ca_options_fill(&ca_ontology_options, run->values, &settings->ontology);
    ca_options_fill(&ca_lineage_options, run->values, &settings->no_lineages);
    CA_TRY(ca_embed_settings_read(run, input, &settings->embed));
    input->pools_sorted_strata = true;
    return CA_OK;
}

ca_status ca_run_prepare_tree(ca_run *run, const ca_harmonize_settings *settings,
                              const ca_dataset *dataset, ca_harmonized *result) {
    for (const ca_option *option = tree_options; option < tree_options + CA_COUNT(tree_options);
         option++)
        if (settings->tree.method != CA_TREE_GROW &&
            option->offset >= offsetof(ca_tree_settings, order) &&
            g_hash_table_contains(run->values, option->name))
            ca_progress_note(run->context->progress,
                             "--%s has no effect without --tree-method grow", option->name);
    /* It decides which sets of genes are embedded. */
    ca_checkpoints_depend_on(run->context, CA_PHASE_EMBED, "--tree-method", "%d",
                             settings->tree.method);
    return ca_harmonize_prepare(run->context, run->arena, settings, dataset, result);
}

ca_status ca_run_estimate_tree(ca_run *run, const ca_harmonized *prepared,
                               ca_planned_stages later) {
    const ca_labelled *labelled = &prepared->annotations.labelled;
    ca_expression_settings reading = prepared->settings.embed.expression;
    reading.only_to_fit = true; /* as a fit reads them again */
    later.join = prepared->has_genes ? &reading : NULL;
    later.embed = &prepared->settings.embed;
    later.tree = &prepared->settings.tree;
    later.fit = prepared->has_genes ? later.fit : NULL;
    /* Only the tree will show the types. Other studies add some to those of the finest. */
    for (int64_t batch = 0; batch < labelled->batches; batch++)
        later.types =
            ca_max(later.types, labelled->batch_starts[batch + 1] - labelled->batch_starts[batch]);
    later.types = prepared->curated ? prepared->curated->nodes - 1
                                    : ca_min(labelled->count, 3 * later.types / 2);
    return ca_run_estimate(run, &prepared->dataset, &later);
}

ca_status ca_run_write_tree(ca_run *run, ca_output *output, const ca_harmonized *result,
                            const ca_leaves *leaves) {
    ca_report_settings report;
    ca_node_markers *markers;
    ca_options_fill(&ca_report_options, run->values, &report);
    CA_TRY(ca_harmonized_write(run->context, run->arena, output, result, leaves, &markers));
    return report.no_report
               ? CA_OK
               : ca_output_tree_report(run->context, output, &report, result, leaves, markers);
}
