#include "commands/common/labelling.h"

#include "io/model_file.h"

typedef struct {
    enum { METHOD_AUTO, METHOD_DISCRIMINANT, METHOD_SWARM } method;
    int64_t genes;
    bool no_adapt;
} fitting_settings;

static const ca_option fitting[] = {
    {"method", CA_CHOICE, offsetof(fitting_settings, method), "auto|discriminant|swarm", "auto",
     .help = "What gives the probabilities; auto is the swarm only if one of its options is set"},
    {"discriminant-genes", CA_INTEGER, offsetof(fitting_settings, genes), "N", "1536",
     "Genes that the discriminant keeps in screening", 1, .most = CA_MOST_DISCRIMINANT_GENES},
    {"no-adapt", CA_FLAG, offsetof(fitting_settings, no_adapt),
     .help = "Make a model that labels each cell alone, whatever else is in the query"},
};

const ca_option_group ca_fitting_options =
    CA_OPTION_GROUP_FROM(CA_PHASE_FIT, "Model", fitting, fitting_settings);

#define AT(field) offsetof(ca_swarm_settings, field)
static const ca_option swarm[] = {
    {"genes-per-type", CA_INTEGER, AT(genes_per_type), "N", "400",
     "Genes that each label keeps in screening", 1, .most = 1e6},
    {"members", CA_INTEGER, AT(members), "N", "64", "Members of the swarm", 1, .most = 1e4},
    {"member-genes", CA_INTEGER, AT(member_genes), "N", "320",
     "Genes for each member; 0 takes 70 more than the root of those screened", .most = 4096},
    {"member-folds", CA_INTEGER, AT(folds), "N", "5",
     "Each member leaves out one of this many folds of cells; with 1, none", 1, .most = 100},
    {"gene-sampler", CA_CHOICE, AT(gene_sampler), "uniform|p-value|dirichlet", "uniform",
     .help = "How members draw their genes"},
    {"cell-sampler", CA_CHOICE, AT(cell_sampler), "stratified|uniform|balanced|split", "stratified",
     .help = "How members draw their cells"},
    {"discriminant", CA_CHOICE, AT(variant.discriminant), CA_DISCRIMINANTS, "lda",
     .help = "Whether labels share a covariance, or each has its own"},
    {"penalty", CA_CHOICE, AT(variant.penalty), CA_PENALTIES, "shrinkage",
     .help = "Move a covariance towards a sphere, or add to its diagonal"},
    {"shrinkage", CA_REAL, AT(shrinkage), "X", "0.2",
     "Weight of the penalty on a member's covariance", 1e-6, .most = 1},
    {"head", CA_CHOICE, AT(head), "auto|linear|diagonal|none", "auto",
     .help = "What maps a member's scores; auto is linear for up to 64 labels"},
    {"hidden-layers", CA_INTEGER, AT(variant.hidden_layers), "N", "0",
     "Layers of linear, batch norm and ReLU in each head", .most = CA_MOST_HIDDEN_LAYERS},
    {"hidden-units", CA_INTEGER, AT(variant.hidden_units), "N", "16", "Units in each of those", 1,
     .most = CA_MOST_HIDDEN_UNITS},
    {"voter", CA_CHOICE, AT(variant.voter), CA_VOTERS, "by-type",
     .help = "What joins the members' probabilities"},
    {"head-cells", CA_INTEGER, AT(head_cells), "N", "0",
     "Cells sampled for the heads; 0 takes as many as fit in 128 MiB", .most = 2e9},
    {"held-out", CA_REAL, AT(held_out), "X", "0.15",
     "Share of those cells that only picks the best epoch", .most = 0.5},
    {"member-loss", CA_REAL, AT(alpha), "X", "1", "Weight of each member's own loss", .most = 1e3},
    {"epochs", CA_INTEGER, AT(training.epochs), "N", "100",
     "Most passes over the heads' cells; with 0, plain members vote evenly", .most = 1e6},
    {"minibatch", CA_INTEGER, AT(training.minibatch), "N", "200", "Cells in a step", 1,
     .most = 1e6},
    {"optimizer", CA_CHOICE, AT(training.optimizer.kind), "sgd|nadam|adamw", "sgd",
     .help = "What trains the heads and votes"},
    {"learning-rate", CA_REAL, AT(training.optimizer.rate), "X", "0",
     "Step size; 0 takes 0.05 for sgd, 0.002 for nadam and 0.001 for adamw", .most = 1e3},
    {"patience", CA_INTEGER, AT(training.patience), "N", "3",
     "Stop after this many epochs without a gain; 0 never stops early", .most = 1e6},
    {"least-gain", CA_REAL, AT(training.least_gain), "X", "0.02",
     "Share by which the held-out loss must fall to count as a gain", .most = 1},
};
#undef AT

const ca_option_group ca_swarm_options =
    CA_OPTION_GROUP_FROM(CA_PHASE_FIT, "Swarm", swarm, ca_swarm_settings);

#define AT(field) offsetof(ca_annotate_settings, field)
static const ca_option labelling[] = {
    {"sure", CA_REAL, AT(predict.sure), "X", "0.5",
     "The probability that a node needs to be a cell's label; unless this is given, a third does "
     "for the top level",
     .most = 1},
    {"most-novelty", CA_REAL, AT(predict.most_novelty), "X", "1",
     "A cell whose odds of being of a new type are greater is unknown", .most = CA_MOST_NOVELTY},
    {"fewest-counts", CA_REAL, AT(fewest_counts), "N", "100",
     "A droplet with fewer is empty; a panel of genes, or a shallow reference, needs fewer",
     .most = 1e9},
    {"novelty-weights", CA_INPUT, AT(weights_file), "FILE",
     .help = "Weigh the evidence for novelty by this table from tools/validate"},
};
#undef AT

const ca_option_group ca_labelling_options =
    CA_OPTION_GROUP_FROM(CA_PHASE_LABEL, "Model", labelling, ca_annotate_settings);

void ca_train_settings_read(GHashTable *values, ca_train_settings *settings) {
    fitting_settings own;
    ca_options_fill(&ca_fitting_options, values, &own);
    bool has_swarm = own.method == METHOD_SWARM;
    for (int at = 0; own.method == METHOD_AUTO && at < CA_COUNT(swarm); at++)
        has_swarm |= g_hash_table_contains(values, swarm[at].name);
    *settings = (ca_train_settings){g_hash_table_lookup(values, "tree"),
                                    .model = {has_swarm ? CA_BY_SWARM : CA_BY_DISCRIMINANT,
                                              own.genes, .no_adapt = own.no_adapt}};
    ca_options_fill(&ca_lineage_options, values, &settings->no_lineages);
    ca_options_fill(&ca_swarm_options, values, &settings->model.swarm);
    ca_options_fill(&ca_ontology_options, values, &settings->ontology);
    ca_options_fill(&ca_expression_options, values, &settings->expression);
}

ca_status ca_annotate_settings_read(ca_arena *arena, GHashTable *values,
                                    ca_annotate_settings *settings) {
    ca_options_fill(&ca_labelling_options, values, settings);
    settings->predict.sure_at_top = g_hash_table_contains(values, "sure")
                                        ? settings->predict.sure
                                        : ca_classify_defaults.calls.sure_at_top;
    if (!settings->weights_file)
        return CA_OK;
    ca_weights *weights;
    CA_NEW(arena, weights, 1);
    settings->predict.weights = weights;
    return ca_weights_read(settings->weights_file, weights, arena->error);
}
