#include "base/checksum.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { PIECE_BYTES = 4 << 20 }; /* that a thread sums at a time */

ca_checksum ca_checksum_join(ca_checksum one, ca_checksum other) {
    return (ca_checksum){one.bytes + other.bytes,
                         (uint32_t)crc32_combine(one.value, other.value, other.bytes)};
}

/* Gives an errno, or 0. */
static int sum_piece(int descriptor, int64_t first, int64_t bytes, ca_checksum *sum) {
    char block[1 << 17];
    ssize_t got;
    while ((got = pread(descriptor, block, (size_t)ca_min(sizeof block, bytes - sum->bytes),
                        first + sum->bytes)) > 0)
        *sum = (ca_checksum){sum->bytes + got, libdeflate_crc32(sum->value, block, (size_t)got)};
    return got < 0 ? errno : 0;
}

bool ca_file_checksum(const char *path, int64_t first, int64_t most, ca_checksum *checksum) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat file;
    if (descriptor < 0)
        return false;
    int failure = fstat(descriptor, &file) == 0 ? 0 : errno;
    const int64_t bytes = failure ? 0 : ca_min(most, file.st_size - first);
    *checksum = (ca_checksum){0};
#pragma omp parallel for ordered schedule(dynamic) if (bytes > PIECE_BYTES)
    for (int64_t at = 0; at < bytes; at += PIECE_BYTES) {
        ca_checksum piece = {0};
        const int cause =
            sum_piece(descriptor, first + at, ca_min(PIECE_BYTES, bytes - at), &piece);
#pragma omp ordered
        {
            failure = cause ? cause : failure;
            *checksum = ca_checksum_join(*checksum, piece);
        }
    }
    (void)close(descriptor);
    errno = failure;
    return !failure;
}

#define MARK "\ncellarbor crc32 "
#define TRAILER MARK "%08x\n"
enum { MARK_BYTES = sizeof MARK - 1, TRAILER_BYTES = MARK_BYTES + 9 };

ca_status ca_checksum_append(const char *path, ca_error *error) {
    ca_checksum checksum;
    FILE *file = ca_file_checksum(path, 0, INT64_MAX, &checksum) ? fopen(path, "ae") : NULL;
    const bool written = file && fprintf(file, TRAILER, checksum.value) == TRAILER_BYTES;
    if (!file || fclose(file) != 0 || !written)
        return ca_fail_to_write(error, path, errno);
    return CA_OK;
}

ca_integrity ca_checksum_verify(const char *path) {
    FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "re") : NULL;
    if (!file)
        return CA_CHECKSUM_ABSENT;
    char found[TRAILER_BYTES];
    const int64_t covered = fseeko(file, -TRAILER_BYTES, SEEK_END) == 0 ? ftello(file) : -1;
    const bool is_marked = covered >= 0 && fread(found, TRAILER_BYTES, 1, file) == 1 &&
                           memcmp(found, MARK, MARK_BYTES) == 0;
    (void)fclose(file);
    ca_checksum checksum;
    if (!is_marked || !ca_file_checksum(path, 0, covered, &checksum))
        return CA_CHECKSUM_ABSENT;
    g_autofree char *expected = g_strdup_printf(TRAILER, checksum.value);
    return memcmp(found, expected, TRAILER_BYTES) == 0 ? CA_CHECKSUM_RIGHT : CA_CHECKSUM_WRONG;
}
