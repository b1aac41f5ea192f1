#include "launch.cuh"

extern "C" {
#include "device/silhouette.h"
#include "kernels/silhouette.h"
}

namespace gpu {
namespace {

/* A warp for each point. Its lanes share each group, whose points they read from a transpose. */
ca_status silhouettes(ca_device *device, ca_matrix points, ca_ints sizes, ca_floats widths) {
    workspace scratch(device);
    ca_matrix transposed = {nullptr, points.cols, points.rows, points.rows};
    CA_TRY(scratch.unset(transposed.data, points.rows * points.cols));
    CA_TRY(each_item(device, points.rows * points.cols, [=] __device__(int64_t item) {
        transposed.data[item] = at(points, item % points.rows, item / points.rows);
    }));
    return each_warp(device, points.rows, [=] __device__(int64_t point, int lane) {
        ca_silhouette found = {-1, -1};
        for (int64_t first = 0, end; first < points.rows; first = end) {
            end = first + sizes.data[first];
            float sum = 0;
            for (int64_t other = first + lane; other < end; other += WARP) {
                float square = 0;
                for (int64_t column = 0; column < points.cols; column++) {
                    const float gap = at(points, point, column) - at(transposed, column, other);
                    square += gap * gap;
                }
                sum += sqrtf(square);
            }
            found = ca_silhouette_add(found, warp_reduce(sum), sizes.data[first],
                                      point >= first && point < end);
        }
        if (lane == 0)
            widths.data[point] = ca_silhouette_width(found);
    });
}

} // namespace
} // namespace gpu

CA_CUDA_OPS(silhouette) = {gpu::silhouettes};
