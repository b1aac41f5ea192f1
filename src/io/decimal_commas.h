/* Numbers in tables from countries that write 1.200,5 for twelve hundred and a half. */
#ifndef CA_IO_DECIMAL_COMMAS_H
#define CA_IO_DECIMAL_COMMAS_H

#include "io/sheet.h"

/* How plainly a table has decimal commas. */
typedef enum { CA_NO_COMMAS, CA_LIKELY_COMMAS, CA_SURE_COMMAS } ca_commas;

ca_commas ca_sheet_commas(const ca_sheet *sheet);

/* Whether it is like 1.200, which has two readings. */
bool ca_may_group_thousands(const char *number);

/*
 * Respells a column of such numbers with decimal points and no other marks; its values may be NULL.
 * Any other column stays as it is. So does one where a value's reading cannot be told, and
 * `unclear` is then that value.
 */
CA_CHECKED ca_status ca_respell_numbers(ca_arena *arena, ca_commas commas, ca_names column,
                                        const char **unclear);

#endif
