/* Makes JSON with jansson. The caller owns a value, which is NULL if memory ran out. */
#ifndef CA_IO_JSON_H
#define CA_IO_JSON_H

#include "base/names.h"

#include <jansson.h>

/* A JSON string of any bytes, such as a path: what is not UTF-8 is replaced. NULL is null. */
json_t *ca_json_text(const char *text);
json_t *ca_json_names(ca_names names);

/* What is not a number is null. */
json_t *ca_json_number(double value);

/* Takes over the value, and fails if it is NULL. */
CA_CHECKED ca_status ca_json_set(json_t *object, const char *name, json_t *value, ca_error *error);
CA_CHECKED ca_status ca_json_append(json_t *array, json_t *value, ca_error *error);

#endif
