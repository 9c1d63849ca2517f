/* Usage: fuzz TARGET FILE...
 * Runs a target on each file, and then on changed copies of them, which are the same in every run. FUZZ_LONG=N makes N
 * times as many, and tries every value at every key of JSON. The input that made it fail stays in the scratch folder
 * that it names. */
#include <stdlib.h>
#include <unistd.h>

#include "fuzz.h"

static void read_file(const char *path, struct text *content)
{
    char block[4096];
    FILE *file = fopen(path, "rbe");
    if (!file) {
        perror(path);
        exit(2);
    }
    for (size_t length; (length = fread(block, 1, sizeof block, file));)
        text_add_bytes(content, block, length);
    fclose(file);
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fprintf(stderr, "usage: fuzz TARGET FILE...\n");
        return 2;
    }
    size_t count = (size_t)argc - 2;
    AUTO_FREE struct text *seeds = xcalloc(count, sizeof *seeds);
    for (size_t i = 0; i < count; i++)
        read_file(argv[i + 2], &seeds[i]);
    json_object_seed(1);
    const struct target *target = fuzz_start(argv[1]);
    AUTO_FREE char *folder = getcwd(NULL, 0);
    fprintf(stderr, "%s: each input goes to %s/input\n", target->name, folder);

    /* A seed that the product now refuses would test only that refusal, so it counts as a failure. */
    int stale = 0, accepted = 0;
    for (size_t i = 0; i < count; i++) {
        if (!fuzz_run(target, seeds[i].data, seeds[i].length)) {
            fprintf(stderr, "%s is refused\n", argv[i + 2]);
            stale++;
        }
    }
    const char *longer = getenv("FUZZ_LONG");
    int times = longer ? (int)strtol(longer, NULL, 10) : 1, runs = times * target->short_runs;
    AUTO_SET seen = {0};
    for (size_t i = 0; i < count; i++)
        fuzz_sweep(target, &seeds[i], times > 1 ? SIZE_MAX : (size_t)target->short_sweep, &seen);
    uint64_t state = 1;
    for (int run = 0; run < runs; run++) {
        AUTO_TEXT input = {0};
        const struct text *seed = &seeds[(size_t)run % count];
        text_add_bytes(&input, text_string(seed), seed->length);
        for (size_t changes = 1 + fuzz_random(&state, 3); changes; changes--)
            fuzz_mutate(&input, &seeds[fuzz_random(&state, count)], &state);
        accepted += fuzz_run(target, input.data, input.length);
    }
    fprintf(stderr, "%s: %d of %d changed inputs were accepted\n", target->name, accepted, runs);
    for (size_t i = 0; i < count; i++)
        text_free(&seeds[i]);
    return stale || !accepted;
}
