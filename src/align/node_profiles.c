/*
 * Types of one lineage have the same genes switched on. So a node's profile is its expression above
 * each gene's baseline, and not about its mean, which moves with the types that happen to be there.
 */
#include "align/lineage_steps.h"

#include "base/order.h"
#include "tree/naming.h"

#include <glib.h>
#include <math.h>
#include <string.h>

/* Of the jackknife over genes. A fold is a run of columns. */
enum { FOLDS = 8, FEWEST_SHARED_GENES = 2 * FOLDS };

static ca_status rows_new(ca_arena *arena, int64_t count, int64_t width, ca_feature_rows *rows) {
    *rows = (ca_feature_rows){.count = count, .width = width};
    CA_NEW(arena, rows->values, count * width);
    CA_NEW(arena, rows->weights, count * width);
    return CA_OK;
}

static void add_row(ca_feature_rows from, int64_t row, ca_feature_rows to, int64_t sum) {
#pragma omp simd
    for (int64_t col = 0; col < to.width; col++) {
        to.values[sum * to.width + col] += from.values[row * to.width + col];
        to.weights[sum * to.width + col] += from.weights[row * to.width + col];
    }
}

static void sums_to_means(ca_feature_rows rows) {
    for (int64_t at = 0; at < rows.count * rows.width; at++)
        if (rows.weights[at] > 0) {
            rows.values[at] /= rows.weights[at];
            rows.weights[at] = 1;
        }
}

typedef struct {
    double count, a, b, aa, bb, ab;
} pair_sums;

static pair_sums sum_columns(ca_feature_rows rows, int64_t one, int64_t other, int64_t first,
                             int64_t end) {
    const float *x = rows.values + one * rows.width, *y = rows.values + other * rows.width;
    const float *u = rows.weights + one * rows.width, *v = rows.weights + other * rows.width;
    float count = 0, a = 0, b = 0, aa = 0, bb = 0, ab = 0;
#pragma omp simd reduction(+ : count, a, b, aa, bb, ab)
    for (int64_t col = first; col < end; col++) {
        const float own = x[col] * v[col], theirs = y[col] * u[col];
        count += u[col] * v[col];
        a += own;
        b += theirs;
        aa += own * own;
        bb += theirs * theirs;
        ab += own * theirs;
    }
    return (pair_sums){count, a, b, aa, bb, ab};
}

static pair_sums combine(pair_sums x, double sign, pair_sums y) {
    return (pair_sums){x.count + sign * y.count, x.a + sign * y.a,   x.b + sign * y.b,
                       x.aa + sign * y.aa,       x.bb + sign * y.bb, x.ab + sign * y.ab};
}

static double correlation(pair_sums s) {
    const double one = s.count * s.aa - s.a * s.a, other = s.count * s.bb - s.b * s.b;
    /* Less than this is what rounding leaves of a constant row. */
    return one > 1e-5 * s.count * s.aa && other > 1e-5 * s.count * s.bb
               ? (s.count * s.ab - s.a * s.b) / sqrt(one * other)
               : 0;
}

static ca_similarity compare_genes(ca_feature_rows rows, int64_t a, int64_t b) {
    pair_sums folds[FOLDS], all = {0};
    for (int fold = 0; fold < FOLDS; fold++) {
        folds[fold] =
            sum_columns(rows, a, b, fold * rows.width / FOLDS, (fold + 1) * rows.width / FOLDS);
        all = combine(all, 1, folds[fold]);
    }
    if (all.count < FEWEST_SHARED_GENES)
        return (ca_similarity){.variance = 1.0F / FEWEST_SHARED_GENES};
    double sum = 0, squares = 0;
    for (int fold = 0; fold < FOLDS; fold++) {
        const double without = correlation(combine(all, -1, folds[fold]));
        sum += without;
        squares += without * without;
    }
    return (ca_similarity){.cells = (float)correlation(all),
                           .variance =
                               (float)fmax(0, (squares - sum * sum / FOLDS) * (FOLDS - 1) / FOLDS)};
}

/* The variance is that of a sum of squares of normal deviates, one for each dimension. */
static ca_similarity compare_places(const ca_node_profiles *means, int64_t a, int64_t b) {
    const pair_sums s = sum_columns(means->cells, a, b, 0, means->cells.width);
    const double squared = s.count > 0 ? (s.aa + s.bb - 2 * s.ab) / means->spread : 1;
    return (ca_similarity){.cells = (float)(1 - squared),
                           .variance = (float)(2 * squared * squared / (double)means->cells.width)};
}

ca_similarity ca_similarity_of(const ca_node_profiles *means, double names_weight, int64_t a,
                               int64_t b) {
    ca_similarity found =
        means->spread > 0 ? compare_places(means, a, b) : compare_genes(means->cells, a, b);
    const pair_sums words = sum_columns(means->names, a, b, 0, means->names.width);
    const double weight = words.count > 0 ? names_weight : 0;
    found.names = weight > 0 ? (float)(words.ab / sqrt(words.aa * words.bb)) : 0;
    found.all = (float)((1 - weight) * found.cells + weight * found.names);
    return found;
}

ca_status ca_find_own_genes(ca_feature_rows rows, const int32_t *parts, double least_lead,
                            double sharing, float *leads, ca_error *error) {
    CA_ARENA(scratch, error);
    const int64_t width = rows.width;
    ca_feature_rows others;
    float *sizes, *measured, *on, votes = 0;
    CA_TRY(rows_new(&scratch, 1, width, &others));
    CA_NEW(&scratch, sizes, rows.count);
    CA_NEW(&scratch, measured, width);
    CA_NEW(&scratch, on, width);
    memset(leads, 0, (size_t)width * sizeof *leads);
    for (int64_t row = 0; row < rows.count; row++)
        if (parts[row] == CA_OUTSIDE_GROUP)
            add_row(rows, row, others, 0);
        else if (parts[row] >= 0)
            votes += (float)(sizes[parts[row]]++ == 0);
    sums_to_means(others);
    for (int64_t row = 0; row < rows.count; row++) {
        if (parts[row] < 0)
            continue;
        const float vote = 1 / sizes[parts[row]];
#pragma omp simd
        for (int64_t col = 0; col < width; col++) {
            const float weight = vote * rows.weights[row * width + col];
            const float lead = rows.values[row * width + col] - others.values[col];
            measured[col] += weight;
            on[col] += lead >= (float)least_lead ? weight : 0;
            leads[col] += weight * lead;
        }
    }
    /* Sums of such votes often meet a bound exactly, but for rounding. */
    const float slack = 1e-4F * votes;
    for (int64_t col = 0; col < width; col++) {
        const bool is_own = others.weights[col] > 0 && 2 * measured[col] > votes + slack &&
                            on[col] + slack >= sharing * measured[col];
        leads[col] = is_own ? leads[col] / measured[col] : 0;
    }
    return CA_OK;
}

/* Each gene's variance between the labels of a study, as a mean over studies, and negated. */
static ca_status rate_genes(const ca_label_features *features, int32_t annotations,
                            bool *is_measured, double *keys, ca_error *error) {
    CA_ARENA(scratch, error);
    const int64_t genes = features->count;
    double *counts, *sums, *squares, *studies;
    CA_NEW_UNSET(&scratch, counts, 3 * genes);
    CA_NEW(&scratch, studies, genes);
    sums = counts + genes;
    squares = sums + genes;
    for (int32_t study = 0; study < features->studies; study++) {
        memset(counts, 0, 3 * genes * sizeof *counts);
#pragma omp parallel
        for (int32_t at = 0; at < annotations; at++) {
            if (ca_study_of_label(features, at) != study)
                continue;
#pragma omp for schedule(static) nowait
            for (int64_t gene = 0; gene < genes; gene++) {
                const double mean = features->mean(features->source, at, gene);
                if (isnan(mean))
                    continue;
                counts[gene]++;
                sums[gene] += mean;
                squares[gene] += mean * mean;
            }
        }
        for (int64_t gene = 0; gene < genes; gene++) {
            if (!(is_measured[study * genes + gene] = counts[gene] > 0))
                continue;
            studies[gene]++;
            keys[gene] -= (squares[gene] - sums[gene] * sums[gene] / counts[gene]) / counts[gene];
        }
    }
    /* Rounding keeps the order of equal genes the same on any number of ranks. */
    for (int64_t gene = 0; gene < genes; gene++)
        keys[gene] = round(keys[gene] / fmax(studies[gene], 1) * 1e5);
    return CA_OK;
}

/* Each study gets the best of those that it measured. They are dealt to the folds in turn. */
static ca_status choose_genes(ca_arena *arena, const ca_label_features *features,
                              int32_t annotations, int64_t wanted, int64_t **chosen,
                              int64_t *count) {
    CA_ARENA(scratch, arena->error);
    const int64_t genes = features->count;
    bool *is_measured;
    double *keys;
    int64_t *order, *taken;
    CA_NEW_UNSET(&scratch, is_measured, features->studies * genes);
    CA_NEW(&scratch, keys, genes);
    CA_NEW_UNSET(&scratch, order, genes);
    CA_NEW(&scratch, taken, features->studies);
    CA_TRY(rate_genes(features, annotations, is_measured, keys, arena->error));
    ca_order_rising(keys, genes, order);
    *count = 0;
    for (int64_t rank = 0; rank < genes; rank++) {
        bool is_wanted = false;
        for (int64_t study = 0; study < features->studies; study++)
            is_wanted |= is_measured[study * genes + order[rank]] && taken[study]++ < wanted;
        if (is_wanted)
            order[(*count)++] = order[rank];
    }
    CA_NEW(arena, *chosen, *count);
    for (int64_t fold = 0, col = 0; fold < FOLDS; fold++)
        for (int64_t rank = fold; rank < *count; rank += FOLDS)
            (*chosen)[col++] = order[rank];
    return CA_OK;
}

/* The mean in each group of the labels' rows less those of their other groups, shrunk to 0. */
static void fit_effects(ca_feature_rows labels, const int32_t *group_of, ca_feature_rows others,
                        const int32_t *other_of, float prior, ca_feature_rows effects) {
    const int64_t width = labels.width;
    memset(effects.values, 0, effects.count * width * sizeof(float));
    memset(effects.weights, 0, effects.count * width * sizeof(float));
    for (int64_t row = 0; row < labels.count; row++) {
        const int64_t to = group_of[row] * width, from = row * width;
        const float *less = others.values + other_of[row] * width;
#pragma omp simd
        for (int64_t col = 0; col < width; col++) {
            const float weight = labels.weights[from + col];
            effects.values[to + col] += weight * (labels.values[from + col] - less[col]);
            effects.weights[to + col] += weight;
        }
    }
    for (int64_t at = 0; prior > 0 && at < effects.count * width; at++)
        effects.weights[at] += prior;
    sums_to_means(effects);
}

/* A label is its node plus its study's shift, which the nodes that studies share give away. */
static ca_status fit_nodes(const ca_lineage_settings *settings, const ca_label_features *features,
                           const ca_tree *tree, const ca_node_profiles *profiles, ca_error *error) {
    CA_ARENA(scratch, error);
    const int64_t width = profiles->cells.width;
    ca_feature_rows labels, shifts;
    int32_t *studies;
    CA_TRY(rows_new(&scratch, tree->annotation_count, width, &labels));
    CA_TRY(rows_new(&scratch, features->studies, width, &shifts));
    CA_NEW(&scratch, studies, tree->annotation_count);
    for (int32_t at = 0; at < tree->annotation_count; at++) {
        studies[at] = ca_study_of_label(features, at);
        for (int64_t col = 0; col < width; col++) {
            const float mean = features->mean(features->source, at, profiles->feature_of[col]);
            labels.weights[at * width + col] = (float)!isnan(mean);
            labels.values[at * width + col] = isnan(mean) ? 0 : mean;
        }
    }
    fit_effects(labels, tree->node_of, shifts, studies, 0, profiles->cells);
    for (int round = 0; features->studies > 1 && round < settings->shift_rounds; round++) {
        fit_effects(labels, studies, profiles->cells, tree->node_of, (float)settings->shift_prior,
                    shifts);
        fit_effects(labels, tree->node_of, shifts, studies, 0, profiles->cells);
    }
    return CA_OK;
}

/* Returns the mean squared distance between two rows. */
static double centre(ca_feature_rows rows) {
    double spread = 0;
    for (int64_t col = 0; col < rows.width; col++) {
        double sum = 0, count = 0;
        for (int64_t at = col; at < rows.count * rows.width; at += rows.width) {
            sum += rows.values[at];
            count += rows.weights[at];
        }
        for (int64_t at = col; count > 1 && at < rows.count * rows.width; at += rows.width) {
            rows.values[at] -= rows.weights[at] * (float)(sum / count);
            spread += 2.0 * rows.values[at] * rows.values[at] / (count - 1);
        }
    }
    return spread;
}

/* Twenty kinds of T cell must not make the genes of T cells the baseline. */
static void weigh_by_rarity(ca_feature_rows centred, int64_t peers, double *weights) {
    const int64_t step = ca_div_up(centred.count, peers);
#pragma omp parallel for
    for (int64_t node = 0; node < centred.count; node++) {
        double alike = 1;
        for (int64_t other = 0; other < centred.count; other += step) {
            const double r = correlation(sum_columns(centred, node, other, 0, centred.width));
            alike += other != node && r > 0 ? (double)step * r * r : 0;
        }
        weights[node] = 1 / alike;
    }
}

static ca_status subtract_baselines(const ca_lineage_settings *settings, ca_feature_rows rows,
                                    ca_error *error) {
    CA_ARENA(scratch, error);
    double *rarity, *keys;
    int64_t *order;
    CA_NEW(&scratch, rarity, rows.count);
    CA_NEW(&scratch, keys, rows.count);
    CA_NEW(&scratch, order, rows.count);
    weigh_by_rarity(rows, settings->peers, rarity);
    for (int64_t col = 0; col < rows.width; col++) {
        float *values = rows.values + col;
        const float *weights = rows.weights + col;
        double below = 0;
        for (int64_t node = 0; node < rows.count; node++) {
            keys[node] = weights[node * rows.width] ? values[node * rows.width] : INFINITY;
            below += settings->baseline * weights[node * rows.width] * rarity[node];
        }
        ca_order_rising(keys, rows.count, order);
        int64_t rank = 0;
        while (rank + 1 < rows.count && (below -= rarity[order[rank]]) > 0)
            rank++;
        for (int64_t node = 0; node < rows.count; node++)
            values[node * rows.width] =
                isinf(keys[node]) ? 0 : (float)fmax(0, keys[node] - keys[order[rank]]);
    }
    return CA_OK;
}

/* So that each node of a subtree counts the same. An empty row then counts for nothing. */
static void scale_rows(ca_feature_rows rows, bool are_words) {
    for (int64_t row = 0; row < rows.count; row++) {
        const pair_sums own = sum_columns(rows, row, row, 0, rows.width);
        for (int64_t at = row * rows.width; at < (row + 1) * rows.width; at++) {
            rows.values[at] *= own.aa > 0 ? (float)sqrt(own.count / own.aa) : 0;
            rows.weights[at] *= (float)(own.aa > 0 || !are_words);
        }
    }
}

static ca_status profile_cells(ca_arena *arena, const ca_lineage_settings *settings,
                               const ca_label_features *features, const ca_tree *tree,
                               ca_node_profiles *profiles) {
    const bool are_genes = features->genes.count > 0;
    int64_t width;
    CA_TRY(choose_genes(arena, features, tree->annotation_count,
                        are_genes ? settings->genes : features->count, &profiles->feature_of,
                        &width));
    CA_TRY(rows_new(arena, tree->nodes, width, &profiles->cells));
    CA_TRY(fit_nodes(settings, features, tree, profiles, arena->error));
    const double spread = centre(profiles->cells);
    if (!are_genes) {
        profiles->spread = spread;
        return CA_OK;
    }
    CA_TRY(subtract_baselines(settings, profiles->cells, arena->error));
    scale_rows(profiles->cells, false);
    return CA_OK;
}

static ca_status profile_names(ca_arena *arena, const ca_tree *tree, ca_node_profiles *profiles) {
    CA_TRY(ca_tree_labels(arena, tree, &profiles->labels));
    CA_TRY(ca_words_new(arena, profiles->labels, NULL, NULL, &profiles->words));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) columns = g_hash_table_new(NULL, NULL); /* counting from 1 */
    for (int64_t node = 0; node < tree->nodes; node++) {
        const ca_word_list own = ca_words_shared(profiles->words, &node, 1);
        for (int32_t at = 0; at < own.count; at++) {
            void *word = GINT_TO_POINTER(own.items[at].number);
            if (!g_hash_table_add(seen, word) && !g_hash_table_contains(columns, word))
                g_hash_table_insert(columns, word,
                                    GUINT_TO_POINTER(g_hash_table_size(columns) + 1));
        }
    }
    ca_feature_rows *rows = &profiles->names;
    CA_TRY(rows_new(arena, tree->nodes, g_hash_table_size(columns), rows));
    for (int64_t at = 0; at < rows->count * rows->width; at++)
        rows->weights[at] = 1;
    for (int64_t node = 0; node < tree->nodes; node++) {
        const ca_word_list own = ca_words_shared(profiles->words, &node, 1);
        for (int32_t at = 0; at < own.count; at++) {
            const guint col = GPOINTER_TO_UINT(
                g_hash_table_lookup(columns, GINT_TO_POINTER(own.items[at].number)));
            if (col)
                rows->values[node * rows->width + col - 1] = 1;
        }
    }
    scale_rows(*rows, true);
    return CA_OK;
}

ca_status ca_node_profiles_new(ca_arena *arena, const ca_lineage_settings *settings,
                               const ca_label_features *features, const ca_tree *tree,
                               ca_node_profiles *profiles) {
    *profiles = (ca_node_profiles){0};
    CA_TRY(profile_cells(arena, settings, features, tree, profiles));
    return profile_names(arena, tree, profiles);
}

static ca_status average_subtrees(ca_arena *arena, ca_feature_rows nodes, const ca_outline *outline,
                                  const int64_t *tops, int64_t count, ca_feature_rows *means) {
    CA_TRY(rows_new(arena, count, nodes.width, means));
    for (int64_t at = 0; at < count; at++) {
        const int32_t *first = outline->order + outline->place[tops[at]];
        for (const int32_t *node = first; node < first + outline->size[tops[at]]; node++)
            if (*node < nodes.count)
                add_row(nodes, *node, *means, at);
    }
    sums_to_means(*means);
    return CA_OK;
}

ca_status ca_subtree_profiles(ca_arena *arena, const ca_node_profiles *profiles,
                              const ca_outline *outline, const int64_t *tops, int64_t count,
                              ca_node_profiles *means) {
    *means = (ca_node_profiles){.feature_of = profiles->feature_of, .spread = profiles->spread};
    CA_TRY(average_subtrees(arena, profiles->cells, outline, tops, count, &means->cells));
    return average_subtrees(arena, profiles->names, outline, tops, count, &means->names);
}
