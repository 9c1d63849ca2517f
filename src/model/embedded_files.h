/* The files of data/ and workloads/, which the build puts into the binary. */
#pragma once

struct builtin_file {
    const char *path; /* relative to data/ or workloads/; NULL ends the table */
    const char *content;
};

extern const struct builtin_file builtin_files[], workload_files[];
