#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(struct error *err, const char *cause, const char *format, ...)
{
    /* The message is formatted into a copy, because an argument may be the old message. */
    struct error fresh = {.cause = cause};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *err = fresh;
}

void error_prefix(struct error *err, const char *format, ...)
{
    char context[sizeof err->message / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    error_set(err, err->cause, "%s: %s", context, err->message);
}
