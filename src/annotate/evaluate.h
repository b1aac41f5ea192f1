/* How well a model labels cells that it did not learn from. */
#ifndef CA_ANNOTATE_EVALUATE_H
#define CA_ANNOTATE_EVALUATE_H

#include "annotate/annotate.h"
#include "annotate/train.h"

/* A ratio without cells is 0, as in scikit-learn. */
typedef struct {
    int64_t cells;
    double precision, recall, f1;
} ca_label_scores;

/* So many cells of one label were given another. */
typedef struct {
    int32_t truth, predicted;
    int64_t cells;
} ca_mistake;

typedef struct {
    ca_names labels;      /* those that are true or predicted for some cell */
    int64_t *counts;      /* true labels by predicted ones; NULL if they are too many */
    ca_mistake *mistakes; /* the commonest first */
    int64_t mistake_count;
    ca_label_scores *scores; /* of each label */
    int64_t cells;
    double accuracy, balanced_accuracy, macro_f1;
} ca_confusion;

/* Not collective. Counts the cells whose predicted label is not negative; there must be one. */
CA_CHECKED ca_status ca_confusion_count(ca_arena *arena, ca_names labels, const int32_t *truth,
                                        const int32_t *predicted, int64_t cells,
                                        ca_confusion *confusion);

/*
 * Not collective. Deals the cells that have a node into at most `wanted` folds, none of them empty:
 * node by node or, given a key, whole groups at a time. The folds' names are their numbers from 1.
 */
CA_CHECKED ca_status ca_folds_deal(const ca_context *context, ca_arena *arena,
                                   const ca_dataset *dataset, const ca_placement *placement,
                                   const char *group_key, int64_t wanted, ca_groups *folds);

typedef struct {
    const ca_dataset *reference, *tested; /* the same, in a cross-validation */
    const ca_placement *placement;        /* of the reference */
    ca_groups folds;                      /* of a cross-validation */
    ca_names labels; /* the placement's nodes, and then the labels that only a query has */

    /* For each of the tested cells. One that is not scored has no prediction, which is -1. */
    int32_t *truth, *predicted;
    int32_t *reason, *is_unchecked; /* as annotating would give them */
    float *confidence;

    /* From ca_evaluation_score. */
    ca_confusion confusion;
    ca_verdicts verdicts;
} ca_evaluation;

/* Not collective. No cell is tested yet. */
CA_CHECKED ca_status ca_evaluation_new(const ca_context *context, ca_arena *arena,
                                       const ca_dataset *reference, const ca_placement *placement,
                                       const ca_dataset *tested, ca_evaluation *evaluation);

typedef struct {
    ca_train_settings train;
    ca_annotate_settings annotate;
} ca_test_settings;

/* One model, and what it said of the cells that tested it. It must not be moved. */
typedef struct {
    ca_training training;
    ca_annotated annotated;
} ca_test;

/* Trains without one fold, tests on it, and adds that to the evaluation. It prints nothing. */
CA_CHECKED ca_status ca_test_on_fold(const ca_context *context, ca_arena *arena,
                                     const ca_evaluation *evaluation, int32_t fold,
                                     const ca_test_settings *settings, ca_test *test);

/* Trains on all of the reference, and tests on all of a query. */
CA_CHECKED ca_status ca_test_on_query(const ca_context *context, ca_arena *arena,
                                      const ca_evaluation *evaluation,
                                      const ca_test_settings *settings, ca_test *test);

/* Not collective. Call it after the tests. */
CA_CHECKED ca_status ca_evaluation_score(const ca_context *context, ca_arena *arena,
                                         ca_evaluation *evaluation);

#endif
