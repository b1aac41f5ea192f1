/* Checksums of files. */
#ifndef CA_BASE_CHECKSUM_H
#define CA_BASE_CHECKSUM_H

#include "base/sizes.h"
#include "base/status.h"

/* A CRC-32, as in zlib, and how many bytes it is of. */
typedef struct {
    int64_t bytes;
    uint32_t value;
} ca_checksum;

/* Of one's bytes followed by the other's. */
ca_checksum ca_checksum_join(ca_checksum one, ca_checksum other);

/* Of up to `most` bytes of a file, from `first`. It uses all threads. False sets errno. */
bool ca_file_checksum(const char *path, int64_t first, int64_t most, ca_checksum *checksum);

/*
 * Ends a closed HDF5 file with a line, past all that HDF5 reads, with the CRC-32 of every byte
 * before it. So it covers whatever the file holds, and is checked without parsing it.
 */
CA_CHECKED ca_status ca_checksum_append(const char *path, ca_error *error);

/* A file that cannot be read has none. */
typedef enum { CA_CHECKSUM_ABSENT, CA_CHECKSUM_WRONG, CA_CHECKSUM_RIGHT } ca_integrity;

ca_integrity ca_checksum_verify(const char *path);

#endif
