#include "device/members.h"

ca_status ca_members_gram(ca_device *device, ca_csr x, ca_ints folds, int32_t fold, int64_t first,
                          ca_matrix64 gram) {
    CA_REQUIRE(device->error, folds.count == x.rows && first >= 0);
    CA_REQUIRE(device->error, gram.cols == first + gram.rows && gram.cols <= x.cols);
    if (!x.nonzeros || !gram.rows)
        return CA_OK;
    return device->members->gram(device, x, folds, fold, first, gram);
}

ca_status ca_members_collect(ca_device *device, ca_matrix64 gram, int64_t first,
                             ca_member_genes genes, ca_doubles weights, ca_matrix64 products) {
    CA_REQUIRE(device->error, first >= 0 && gram.cols == first + gram.rows);
    CA_REQUIRE(device->error, genes.columns.count == genes.members * genes.width);
    CA_REQUIRE(device->error, weights.count == genes.members &&
                                  CA_HAS_SHAPE(products, genes.members, ca_triangle(genes.width)));
    if (!gram.rows || !genes.columns.count)
        return CA_OK;
    return device->members->collect(device, gram, first, genes, weights, products);
}

ca_status ca_members_pool(ca_device *device, ca_matrix64 products, ca_matrix64 means,
                          ca_matrix counts, ca_matrix covariances) {
    CA_REQUIRE(device->error, counts.cols > 0);
    const int64_t members = counts.rows, width = means.cols / counts.cols;
    CA_REQUIRE(device->error, CA_HAS_SHAPE(means, members, counts.cols * width));
    CA_REQUIRE(device->error, CA_HAS_SHAPE(products, members, ca_triangle(width)) &&
                                  CA_HAS_SHAPE(covariances, members, products.cols));
    return members && width ? device->members->pool(device, products, means, counts, covariances)
                            : CA_OK;
}

ca_status ca_members_check_solve(ca_device *device, ca_member_moments moments, ca_penalty penalty,
                                 ca_discriminants solved, bool quadratic) {
    const int64_t members = moments.counts.rows, types = moments.counts.cols;
    CA_REQUIRE(device->error, types > 0 && penalty.weight >= 0 && ca_penalty_keeps(penalty) >= 0);
    const int64_t width = moments.means.cols / types;
    const int64_t covariances = quadratic ? types : 1, maps = quadratic ? types * width : types;
    CA_REQUIRE(device->error, width > 0 && moments.measured.count == members * width);
    CA_REQUIRE(device->error,
               CA_HAS_SHAPE(moments.means, members, types * width) &&
                   CA_HAS_SHAPE(moments.covariances, members, covariances * ca_triangle(width)));
    CA_REQUIRE(device->error, CA_HAS_SHAPE(solved.coefficients, members, maps * width) &&
                                  CA_HAS_SHAPE(solved.shifts, members, maps) &&
                                  CA_HAS_SHAPE(solved.offsets, members, types) &&
                                  CA_HAS_SHAPE(solved.spreads, members, types));
    return CA_OK;
}

ca_status ca_members_solve(ca_device *device, ca_member_moments moments, ca_penalty penalty,
                           ca_discriminants solved) {
    CA_TRY(ca_members_check_solve(device, moments, penalty, solved, false));
    return moments.counts.rows ? device->members->solve(device, moments, penalty, solved) : CA_OK;
}

ca_status ca_members_score(ca_device *device, ca_csr x, ca_ints rows, ca_member_genes genes,
                           ca_matrix coefficients, ca_matrix shifts, ca_matrix scores) {
    const int64_t members = genes.members, types = shifts.cols;
    CA_REQUIRE(device->error, genes.columns.count == members * genes.width);
    CA_REQUIRE(device->error,
               shifts.rows == members && CA_HAS_SHAPE(coefficients, members, types * genes.width));
    CA_REQUIRE(device->error, CA_HAS_SHAPE(scores, rows.count, ca_blocked_size(members, types)));
    if (!scores.rows || !scores.cols)
        return CA_OK;
    return device->members->score(device, x, rows, genes, coefficients, shifts, scores);
}
