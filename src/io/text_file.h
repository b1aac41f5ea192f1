/* Text files, gzipped or not: as bytes, whole, or line by line. Messages name the file. */
#ifndef CA_IO_TEXT_FILE_H
#define CA_IO_TEXT_FILE_H

#include "base/arena.h"

/* The start of a file, with a NUL after it. What is not a regular file has no bytes. */
typedef struct {
    char bytes[1 << 14];
    int64_t count;
    bool is_zipped;
} ca_file_start;

CA_CHECKED ca_status ca_unzip_peek(const char *path, ca_file_start *start, ca_error *error);

/* Whole text files. The reader takes UTF-8, or UTF-16 with its byte-order mark. */
CA_CHECKED ca_status ca_text_read(ca_arena *arena, const char *path, const char **text);
CA_CHECKED ca_status ca_text_write(const char *path, const char *text, ca_error *error);

/* Ends the text's first line in place, moves on to the next, and returns the first, stripped. */
char *ca_cut_line(char **text);

int64_t ca_count_line_ends(const char *text, const char *end);

/*
 * Streams a large file in batches of whole lines that threads can parse. Lines may end in LF, CRLF
 * or CR.
 */
typedef struct ca_lines ca_lines;

/* Lines without their ends, each closed by a NUL. They last until the next batch is read. */
typedef struct {
    char **starts;        /* count + 1 of them; the last is where the batch ends */
    int64_t count, first; /* the number of the first line, from 1 */
} ca_line_batch;

CA_CHECKED ca_status ca_lines_open(ca_arena *arena, const char *path, ca_lines **lines);

/* Runs on the calling thread within a parallel region, so it shares its work out as tasks. */
typedef ca_status (*ca_line_visitor)(void *state, ca_line_batch batch);

/* Visits the lines of the next few megabytes, while another thread inflates those after them. */
CA_CHECKED ca_status ca_lines_visit(ca_lines *lines, ca_line_visitor visit, void *state,
                                    bool *found_any);

/* Gives one line at a time, or NULL at the end. ca_lines_visit goes on after it. */
CA_CHECKED ca_status ca_lines_one(ca_lines *lines, char **line, int64_t *number);

/* Refuses a file that has unpacked to more names, fields or non-zeros than real data would. */
CA_CHECKED ca_status ca_lines_check_yield(const ca_lines *lines, int64_t items);

#endif
