#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool parse_int(const char *text, int64_t *value)
{
    bool negative = *text == '-';
    text += negative;
    int base = strncasecmp(text, "0x", 2) == 0 ? 16 : strncasecmp(text, "0b", 2) == 0 ? 2 : 10;
    text += base == 10 ? 0 : 2;
    if (!isxdigit((unsigned char)*text))
        return false;
    char *end;
    errno = 0;
    long long magnitude = strtoll(text, &end, base);
    *value = negative ? -magnitude : magnitude;
    return !errno && !*end;
}

/* Reads a decimal number and the spaces after it. Returns the rest, or NULL. */
static const char *leading_real(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    if (end == text || !isfinite(*value) || (size_t)(end - text) > strspn(text, "0123456789.eE+-"))
        return NULL;
    return end + strspn(end, " ");
}

bool parse_real(const char *text, double *value)
{
    const char *rest = leading_real(text, value);
    return rest && !*rest;
}

bool parse_bytes(const char *text, int64_t *bytes)
{
    static const char prefixes[] = "KMGT";
    double value;
    const char *unit = leading_real(text, &value);
    if (!unit || value < 0)
        return false;
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    if (prefix) {
        value = ldexp(value, 10 * (int)(prefix - prefixes + 1));
        unit += unit[1] == 'i' ? 2 : 1;
    }
    if ((*unit && strcasecmp(unit, "B") != 0) || value >= 0x1p50)
        return false;
    *bytes = (int64_t)value;
    return true;
}

bool parse_seconds(const char *text, double *seconds)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"ms", 1e-3}, {"seconds", 1},  {"second", 1},  {"secs", 1},   {"sec", 1},
                 {"s", 1},     {"minutes", 60}, {"minute", 60}, {"mins", 60},  {"min", 60},
                 {"m", 60},    {"hours", 3600}, {"hour", 3600}, {"hrs", 3600}, {"hr", 3600},
                 {"h", 3600},  {"days", 86400}, {"day", 86400}, {"d", 86400},  {NULL, 0}};
    if (parse_real(text, seconds))
        return *seconds >= 0;
    *seconds = 0;
    do {
        double value;
        text = leading_real(text, &value);
        if (!text || value < 0)
            return false;
        size_t i = 0;
        while (units[i].name && strncasecmp(text, units[i].name, strlen(units[i].name)) != 0)
            i++;
        if (!units[i].name)
            return false;
        *seconds += value * units[i].seconds;
        text += strlen(units[i].name);
        text += strspn(text, " ");
    } while (*text);
    return isfinite(*seconds);
}

struct label bytes_label(int64_t bytes)
{
    static const char *const units[] = {"", "K", "M", "G", "T"};
    struct label label;
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1024 && unit < 4; unit++)
        value /= 1024;
    snprintf(label.text, sizeof label.text, "%.*f%s", value == floor(value) ? 0 : 1, value, units[unit]);
    return label;
}

struct label seconds_label(double seconds)
{
    static const struct {
        double seconds;
        char letter;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}}, *const least = &units[3];
    struct label label;
    double whole = round(seconds);
    size_t i = 0;
    while (&units[i] < least && whole < units[i].seconds)
        i++;
    double rest = &units[i] < least ? floor(fmod(whole, units[i].seconds) / units[i + 1].seconds) : 0;
    if (seconds > 0 && seconds < 0.9995)
        snprintf(label.text, sizeof label.text, "%.0fms", seconds * 1e3);
    else if (rest > 0)
        snprintf(label.text, sizeof label.text, "%.0f%c%.0f%c", floor(whole / units[i].seconds), units[i].letter, rest,
                 units[i + 1].letter);
    else
        snprintf(label.text, sizeof label.text, "%.0f%c", floor(whole / units[i].seconds), units[i].letter);
    return label;
}

struct label figure_label(double value)
{
    struct label label;
    int decimals = value >= 100 || value <= 0 || isnan(value) ? 0 : (int)fmin(2 - floor(log10(value)), 6);
    snprintf(label.text, sizeof label.text, "%.*f", decimals, value);
    return label;
}

/* `units` rise in steps of 1000, and `value` is in the first. */
static struct label scaled_label(double value, const char *const *units)
{
    struct label label;
    /* A value that would be printed as 1000 becomes exactly 1 of the next unit. */
    for (; units[1] && fabs(value) >= 999.5; units++)
        value = copysign(fmax(fabs(value) / 1000, 1), value);
    snprintf(label.text, sizeof label.text, "%.24s %s", figure_label(value).text, *units);
    return label;
}

struct label byte_rate_label(double gbs)
{
    return scaled_label(gbs * 1e6, (const char *const[]){"kB/s", "MB/s", "GB/s", NULL});
}

struct label bit_rate_label(double gbs)
{
    return scaled_label(gbs * 8e6, (const char *const[]){"kb/s", "Mb/s", "Gb/s", NULL});
}

struct label latency_label(double us)
{
    return scaled_label(us, (const char *const[]){"us", "ms", "s", NULL});
}

struct label percent_label(double value, double whole)
{
    struct label label;
    double percent = round(100 * value / whole);
    if (percent == 0 && value > 0)
        return (struct label){"under 1%"};
    snprintf(label.text, sizeof label.text, "%.0f%%", value < whole ? fmin(percent, 99) : percent);
    return label;
}
