/* Numbers, sizes and durations, as people type and read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define KIB ((int64_t)1 << 10)
#define MIB ((int64_t)1 << 20)
#define GIB ((int64_t)1 << 30)

/* Each parser returns false unless the whole string is valid. */
/* Decimal, 0x or 0b. */
bool parse_int(const char *text, int64_t *value);
/* Finite and decimal. */
bool parse_real(const char *text, double *value);
/* "8", "1.5M", "8 GiB": K, M, G and T are powers of 1024 in either case, as in nccl-tests. */
bool parse_bytes(const char *text, int64_t *bytes);
/* "90", "90s", "500ms", "10m", "1h30m", "2d". */
bool parse_seconds(const char *text, double *seconds);

/* Returned by value, so that `bytes_label(n).text` can be an argument of printf. */
struct label {
    char text[32];
};

/* "512", "8K", "1.5G" */
struct label bytes_label(int64_t bytes);
/* As it would be typed, to its two largest units: "500ms", "45s", "2m30s", "1h30m", "2d4h". */
struct label seconds_label(double seconds);
/* At least three significant digits and no exponent: "478", "12.1", "0.0312". */
struct label figure_label(double value);
/* Each of these has the unit that fits the value. */
/* For collectives, memory and storage: "478 GB/s", "24.6 MB/s". */
struct label byte_rate_label(double gbs);
/* For NICs and switches, which are sold by the bit: "392 Gb/s", "19.7 Mb/s". It takes GB/s too. */
struct label bit_rate_label(double gbs);
/* "18.2 us", "1.25 ms", "3.10 s" */
struct label latency_label(double us);
/* `value` as a share of `whole`: "41%". It is "100%" only if `value` reaches `whole`, and "0%" only if `value` is 0. */
struct label percent_label(double value, double whole);
