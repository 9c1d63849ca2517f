/* The limits on input, which docs/limits.md lists. With them, a wrong file gives a message and does not use up the
 * memory of a login node. */
#pragma once

enum {
    MOST_YAML_BYTES = 1 << 20,
    MOST_YAML_DEPTH = 32,
    MOST_VARIABLES = 4096,
    MOST_HOSTFILE_BYTES = 16 << 20,
    MOST_LISTED_HOSTS = 100000,
    LONGEST_HOST_NAME = 320,
    MOST_TOPOLOGY_BYTES = 1 << 30,
    MOST_SWITCH_LINKS = 1000000,
    LONGEST_SWITCH_NAME = 320,
    MOST_SWITCHES_OF_A_NODE = 128,
    LONGEST_CABLING_LINE = 1024,
    LONGEST_LOG_LINE = 1 << 20,
    MOST_SWEEP_RANKS = 100000000,
    LONGEST_RECORD_BYTES = 256 << 20,
};

#define MOST_RESULT_BYTES (16UL << 30)
