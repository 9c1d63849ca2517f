/* Usage: simulate TRIALS MAX_NODES [FIRST_SEED]. With 0 trials, one at MAX_NODES with a quarter of them faulty.
 * Prints the score as JSON, and each trial that went wrong on stderr. bench/links-simulated runs it. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/units.h"
#include "trials.h"

static json_t *write_ratio(struct ratio ratio)
{
    return json_pack("[II]", ratio.count, ratio.of);
}

int main(int argc, char **argv)
{
    int64_t trials, most, first = 0;
    struct catalog catalog = {0};
    struct error err;
    if (argc < 3 || !parse_int(argv[1], &trials) || !parse_int(argv[2], &most) || most < 2 ||
        (argc > 3 && !parse_int(argv[3], &first)) || !catalog_load(&catalog, &err)) {
        fprintf(stderr, "usage: simulate TRIALS MAX_NODES [FIRST_SEED]\n");
        return 2;
    }
    struct score score = {0};
    int64_t wrong = 0;
    if (!trials)
        trial_run_largest(&catalog, (size_t)most, &score);
    for (uint64_t seed = (uint64_t)first; seed < (uint64_t)(first + trials); seed++) {
        AUTO_TEXT description = {0};
        if (trial_run(&catalog, trial_nodes(seed, (size_t)most), seed, &score, &description))
            continue;
        wrong++;
        fprintf(stderr, "seed %" PRIu64 ", %s", seed, description.data);
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    AUTO_JSON *document = json_pack("{sI sI sI sI sf sI}", "trials", score.trials, "wrong_trials", wrong,
                                    "healthy_rounds", score.healthy_rounds, "rounds", score.rounds, "thinking_s",
                                    score.thinking_s, "peak_bytes", (json_int_t)usage.ru_maxrss * KIB);
#define ADD(member) json_object_set_new(document, #member, write_ratio(score.member))
    ADD(marginal_named);
    ADD(slow_named);
    ADD(halved_passed);
    ADD(halved_named);
    ADD(thin_passed);
    ADD(group_named);
    ADD(nics_blamed);
    ADD(uplinks_blamed);
    ADD(healthy_passed);
    json_dumpf(document, stdout, 0);
    putchar('\n');
    catalog_free(&catalog);
    return 0;
}
