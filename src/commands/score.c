/* The command that compares a tree with a true one, or with an ontology. */
#include "base/files.h"
#include "commands/common/command.h"
#include "dataset/placement.h"
#include "io/text_file.h"
#include "io/tree_file.h"
#include "tree/metrics.h"

typedef struct {
    ca_convention convention;
    bool json;
    const char *ontology;
} score_settings;

static const ca_option options[] = {
    {"convention", CA_CHOICE, offsetof(score_settings, convention), "paper|otharmonizer", "paper",
     .help = "The metrics as the OTHarmonizer paper defines them, or as its program does"},
    {"ontology", CA_INPUT, offsetof(score_settings, ontology), "FILE",
     .help = "Take this ontology in OBO as the truth, for the labels that have terms"},
    {"json", CA_FLAG, offsetof(score_settings, json), .help = "Print JSON"},
};

static const ca_option_group score_options = CA_OPTION_GROUP("Scoring", options, score_settings);

/* Text cannot tell a batch from its label, so a table that meets text is read as its text. */
static ca_status read_trees(const ca_run *run, ca_tree trees[2]) {
    ca_tree_form forms[2];
    for (int at = 0; at < 2; at++)
        CA_TRY(ca_tree_read(run->arena, run->inputs.items[at], &trees[at], &forms[at]));
    if (forms[0] == forms[1])
        return CA_OK;
    const int table = forms[0] == CA_TREE_TABLE ? 0 : 1;
    const char *text;
    CA_TRY(ca_tree_to_text(run->arena, &trees[table], &text));
    CA_TRY_IN(ca_tree_from_text(run->arena, text, &trees[table]), run->context->error,
              "%s, as indented text", run->inputs.items[table]);
    return CA_OK;
}

/* `unscored` gets the annotations without terms. */
static ca_status read_by_terms(ca_run *run, const char *ontology, ca_tree trees[2],
                               ca_names *unscored) {
    const char *path = run->inputs.items[0];
    ca_tree whole;
    ca_tree_form form;
    ca_label_terms terms;
    CA_TRY(ca_tree_read(run->arena, path, &whole, &form));
    if (form == CA_TREE_TEXT)
        return ca_fail(run->context->error,
                       "%s: indented text does not tell labels from batches; give tree.tsv", path);
    CA_TRY(ca_label_terms_find(run->context, run->arena, &(ca_ontology_settings){.path = ontology},
                               NULL, NULL, &whole, &terms));
    CA_NEW(run->arena, unscored->items, whole.annotation_count);
    for (int32_t at = 0; at < whole.annotation_count; at++)
        if (terms.term_of[at] < 0)
            CA_TRY(ca_annotation_text(run->arena, whole.annotations[at],
                                      &unscored->items[unscored->count++]));
    if (whole.annotation_count - unscored->count < 2)
        return ca_fail(run->context->error,
                       "%s: fewer than two labels have a term of %s; build the tree with "
                       "--ontology, or give it a column 'label_term'",
                       path, ontology);
    return ca_trees_by_terms(run->arena, &terms.ontology, terms.term_of, &whole, trees, trees + 1);
}

/* The ontology that is the truth, or NULL. A second argument goes before the option. */
static ca_status find_ontology(const ca_run *run, const char **ontology) {
    CA_ARENA(scratch, run->context->error);
    const char *text;
    if (run->inputs.count == 1)
        return *ontology ? CA_OK
                         : ca_fail_usage(scratch.error,
                                         "score needs TREE TRUTH, or TREE --ontology FILE");
    CA_TRY(ca_text_read(&scratch, run->inputs.items[1], &text));
    *ontology = ca_is_obo(text) ? run->inputs.items[1] : NULL;
    return CA_OK;
}

static void add_names(json_t *object, const char *key, ca_names names) {
    if (names.count)
        json_object_set_new(object, key, ca_json_names(names));
}

static ca_status print_json(const ca_run *run, const ca_tree_scores *scores, ca_names unscored) {
    json_auto_t *object =
        json_pack("{sf sf sf}", "ah_f1", scores->ah_f1, "teds", scores->teds, "pcbs", scores->pcbs);
    add_names(object, "only_in_tree", scores->only_in_tree);
    add_names(object, "only_in_truth", scores->only_in_truth);
    add_names(object, "without_term", unscored);
    g_autofree char *text = json_dumps(object, JSON_REAL_PRECISION(15));
    if (!text)
        return ca_out_of_memory(run->context->error);
    g_string_append_printf(run->result, "%s\n", text);
    return CA_OK;
}

static ca_status check_annotations(const ca_run *run, const ca_tree *tree,
                                   const ca_tree_scores *scores) {
    const ca_names only[] = {scores->only_in_tree, scores->only_in_truth};
    const char **paths = run->inputs.items;
    const char *previews[] = {CA_PREVIEW(only[0], 4, 512), CA_PREVIEW(only[1], 4, 512)};
    if (only[0].count == tree->annotation_count)
        return ca_fail(run->context->error, "the trees share no annotation: %s has %s; %s has %s",
                       paths[0], previews[0], paths[1], previews[1]);
    for (int at = 0; at < 2; at++)
        if (only[at].count)
            ca_progress_note(run->context->progress,
                             "the trees hold different annotations, which lowers every score: "
                             "only %s has %s",
                             paths[at], previews[at]);
    return CA_OK;
}

/* The job owns the list as it was given. */
static ca_status enter_folders(ca_run *run) {
    CA_NEW_COPY(run->arena, run->inputs.items, run->inputs.items, run->inputs.count);
    for (int64_t at = 0; at < run->inputs.count; at++)
        CA_TRY(ca_path_enter_folder(run->arena, "tree.tsv", &run->inputs.items[at]));
    return CA_OK;
}

static ca_status score(ca_run *run) {
    if (run->context->comm->rank != 0)
        return CA_OK;
    score_settings settings;
    ca_tree trees[2];
    ca_tree_scores scores;
    ca_options_fill(&score_options, run->values, &settings);
    ca_names unscored = {0};
    CA_TRY(enter_folders(run));
    CA_TRY(find_ontology(run, &settings.ontology));
    CA_TRY(settings.ontology ? read_by_terms(run, settings.ontology, trees, &unscored)
                             : read_trees(run, trees));
    CA_TRY_IN(ca_tree_score(run->arena, &trees[0], &trees[1], settings.convention, &scores),
              run->context->error, "%s against %s", run->inputs.items[0],
              settings.ontology ? settings.ontology : run->inputs.items[1]);
    CA_TRY(check_annotations(run, &trees[0], &scores));
    if (settings.json)
        return print_json(run, &scores, unscored);
    g_string_append_printf(run->result, "AH-F1  %.6f\nTEDS   %.6f\nPCBS   %.6f\n", scores.ah_f1,
                           scores.teds, scores.pcbs);
    return CA_OK;
}

const ca_command ca_score_command = {
    .about = {"score", "Compare a tree with the true one: AH-F1, TEDS and PCBS", "TREE TRUTH",
              "cellarbor score result/tree.tsv simulated/truth.tsv\n"
              "cellarbor score result/tree.tsv --ontology cl.obo\n"
              "cellarbor score built.txt truth.txt --convention otharmonizer --json\n"},
    .most_inputs = 2,
    .groups = (const ca_option_group *const[]){&score_options, &ca_run_options, NULL},
    .run = score,
    .is_light = true,
};
