#include "device/silhouette.h"

#include "cpu/ops/panels.h"
#include "kernels/silhouette.h"

/* From the points' squared norms, and this one's dot product with each. */
static float width_of(int64_t point, const float *norms, float *dots, ca_ints sizes) {
    const float norm = norms[point];
    ca_silhouette found = {-1, -1};
    dots[point] = norm;
    for (int64_t first = 0, end; first < sizes.count; first = end) {
        end = first + sizes.data[first];
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t other = first; other < end; other++)
            sum += sqrtf(ca_maxf(0, norms[other] - 2 * dots[other] + norm));
        found = ca_silhouette_add(found, sum, sizes.data[first], point >= first && point < end);
    }
    return ca_silhouette_width(found);
}

static ca_status silhouettes(ca_device *device, ca_matrix points, ca_ints sizes, ca_floats widths) {
    CA_ARENA(scratch, device->error);
    ca_packed packed;
    char *workspace;
    int64_t stride;
    CA_TRY(ca_pack_points(&scratch, points, &packed));
    const int64_t bytes = CA_STRIP * packed.padded * (int64_t)sizeof(float);
    CA_ASSIGN(workspace, ca_cpu_workspace(device, bytes, &stride));
#pragma omp parallel for if (points.rows > 256)
    for (int64_t top = 0; top < points.rows; top += CA_STRIP) {
        float *dots = (float *)(workspace + omp_get_thread_num() * stride);
        const ca_strip strip = ca_strip_of(points, top, points.rows);
        ca_strip_dots(&strip, &packed, 0, points.rows, dots, packed.padded);
        for (int64_t row = 0; row < strip.count; row++)
            widths.data[top + row] =
                width_of(top + row, packed.norms, dots + row * packed.padded, sizes);
    }
    return CA_OK;
}

CA_CPU_OPS(silhouette) = {silhouettes};
