#include "classify/doublets.h"

#include "base/order.h"
#include "classify/markers.h"

#include <string.h>

_Static_assert(CA_MOST_DISCRIMINANT_GENES <= INT16_MAX, "a doublet's markers are 16-bit");

int64_t ca_detected_genes(ca_csr x, int64_t row) {
    int64_t count = 0;
    for (int64_t at = x.offsets[row]; at < x.offsets[row + 1]; at++)
        count += x.values[at] > 0;
    return count;
}

/* For each gene: the share of a type's cells that detect it, and its mean value. */
typedef struct {
    float rate, mean;
} gene_facts;

/* A type's deepest cells may be doublets, and do not count. Gives its median of detected genes. */
static float describe_type(const ca_classify_settings *settings, ca_csr x, const int64_t *rows,
                           int64_t count, const float *depth_of, double *depths,
                           gene_facts *genes) {
    for (int64_t at = 0; at < count; at++)
        depths[at] = depth_of[rows[at]];
    const double most = ca_quantile(depths, count, settings->doublets.shallow_share);
    float cells = 0;
    for (const int64_t *row = rows; row < rows + count; row++) {
        if (depth_of[*row] > most)
            continue;
        cells++;
        for (int64_t at = x.offsets[*row]; at < x.offsets[*row + 1]; at++) {
            genes[x.columns[at]].rate += (float)(x.values[at] > 0);
            genes[x.columns[at]].mean += x.values[at];
        }
    }
    for (int64_t gene = 0; gene < x.cols; gene++)
        genes[gene] =
            (gene_facts){(genes[gene].rate + 0.1F) / (cells + 0.2F), genes[gene].mean / cells};
    return (float)ca_quantile(depths, count, 0.5);
}

static ca_doublet_markers find_markers(const ca_classify_settings *settings,
                                       const gene_facts *first, const gene_facts *second,
                                       int64_t genes) {
    ca_marker_set set;
    ca_doublet_markers markers = {0};
    ca_markers_start(&set, CA_DOUBLET_MARKERS);
    for (int32_t gene = 0; gene < genes; gene++) {
        const float lead =
            second[gene].rate - (float)settings->doublets.exclusiveness * first[gene].rate;
        if (lead > 0.05F)
            ca_markers_offer(&set, (ca_marker_gene){gene, .score = lead});
    }
    for (; markers.count < set.count; markers.count++) {
        const int32_t gene = set.items[markers.count].gene;
        markers.genes[markers.count] = (int16_t)gene;
        markers.single += first[gene].rate;
        markers.added += (1 - first[gene].rate) * second[gene].rate;
        markers.level += first[gene].mean;
        markers.rise += second[gene].mean - first[gene].mean;
    }
    return markers;
}

/* They lie on opposite sides of the reference's mean type. */
static bool are_distant(const ca_solution *solution, int64_t first, int64_t second) {
    const ca_matrix64 means = solution->means;
    const double *centre = solution->centre.data;
    double product = 0;
    for (int64_t gene = 0; gene < means.cols; gene++)
        product += (ca_row(means, first)[gene] - centre[gene]) *
                   (ca_row(means, second)[gene] - centre[gene]);
    return product < 0;
}

ca_status ca_doublets_fit(const ca_classify_settings *settings, ca_csr x, const float *depth_of,
                          const int32_t *type_of, const ca_solution *solution,
                          ca_doublet_model *model, ca_error *error) {
    CA_ARENA(scratch, error);
    const int64_t types = solution->means.rows;
    int64_t *starts, *rows, *commonest;
    double *keys, *depths;
    gene_facts *facts;
    CA_NEW_UNSET(&scratch, depths, x.rows);
    CA_NEW_UNSET(&scratch, keys, types);
    CA_NEW_UNSET(&scratch, commonest, types);
    CA_NEW(&scratch, facts, CA_DOUBLET_TYPES * x.cols);
    CA_TRY(ca_list_by_group(&scratch, type_of, x.rows, types, &starts, &rows));
    for (int64_t type = 0; type < types; type++)
        keys[type] = (double)(starts[type] - starts[type + 1]);
    ca_order_rising(keys, types, commonest);
    for (model->count = 0; model->count < ca_min(types, CA_DOUBLET_TYPES); model->count++) {
        const int64_t type = commonest[model->count], cells = starts[type + 1] - starts[type];
        if (cells < settings->doublets.fewest_cells)
            break;
        model->types[model->count] = (int32_t)type;
        model->depths[model->count] =
            describe_type(settings, x, rows + starts[type], cells, depth_of, depths,
                          facts + model->count * x.cols);
    }
    for (int32_t first = 0; first < model->count; first++)
        for (int32_t second = 0; second < model->count; second++)
            model->pairs[first][second] =
                !are_distant(solution, model->types[first], model->types[second])
                    ? (ca_doublet_markers){0}
                    : find_markers(settings, facts + first * x.cols, facts + second * x.cols,
                                   x.cols);
    return CA_OK;
}

/* Whether the markers reach this share of the second type's level, and enough are detected. */
static bool has_markers(const ca_classify_settings *settings, const ca_doublet_markers *markers,
                        const float *values, double least) {
    if (markers->added < settings->doublets.fewest_markers || markers->rise <= 0)
        return false;
    float count = 0, sum = 0;
    for (int32_t at = 0; at < markers->count; at++)
        sum += values[markers->genes[at]];
    if (sum - markers->level <= least * markers->rise)
        return false;
    for (int32_t at = 0; at < markers->count; at++)
        count += (float)(values[markers->genes[at]] > 0);
    return count - markers->single > settings->doublets.least_detected * markers->added;
}

bool ca_is_doublet(const ca_classify_settings *settings, const ca_doublet_model *model, ca_csr x,
                   int64_t row, float depth, int64_t type, double share) {
    int32_t first = 0;
    while (first < model->count && model->types[first] != type)
        first++;
    if (isnan(share) || first == model->count || depth <= (1 - share) * model->depths[first])
        return false;
    float values[CA_MOST_DISCRIMINANT_GENES];
    memset(values, 0, (size_t)x.cols * sizeof *values);
    for (int64_t at = x.offsets[row]; at < x.offsets[row + 1]; at++)
        values[x.columns[at]] = x.values[at];
    for (int32_t second = 0; second < model->count; second++) {
        const float deeper = fmaxf(model->depths[first], model->depths[second]);
        if (depth <= (1 - share) * deeper)
            continue;
        const double least = fmax(settings->doublets.least_level,
                                  (1 - share) * settings->doublets.least_evidence -
                                      settings->doublets.of_depth * logf(depth / deeper));
        if (has_markers(settings, &model->pairs[first][second], values, least) &&
            has_markers(settings, &model->pairs[second][first], values, least))
            return true;
    }
    return false;
}
