/* Writes a shape as a JSON Schema, draft 2020-12. */
#pragma once

#include "base/shape.h"

enum schema_kind {
    SCHEMA_WRITTEN, /* what shape_write makes, to which a later release may add keys */
    SCHEMA_TYPED,   /* what a person types for shape_read_document, in the usual spelling */
};

json_t *shape_schema(const struct shape *shape, enum schema_kind kind, const char *title, const char *description);
