#include "node/cpu_wait.h"

#include <math.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

/* The number at position `index` among the words of the file, counting from 0. It is 0 if there is none. */
static double read_word(const char *path, size_t index)
{
    AUTO_FREE char *text = system_file_read("%s", path);
    AUTO(strings_free) string_list words = {0};
    int64_t number;
    split(text ? text : "", " \n", &words);
    return index < words.count && parse_int(words.at[index], &number) ? (double)number : 0;
}

struct cpu_wait cpu_wait_now(void)
{
    double ticks_per_s = (double)(sysconf(_SC_CLK_TCK) * sysconf(_SC_NPROCESSORS_ONLN));
    return (struct cpu_wait){.at_s = clock_now_s(),
                             .queued_s = read_word("/proc/thread-self/schedstat", 1) / 1e9,
                             .stolen_s = read_word("/proc/stat", 8) / ticks_per_s};
}

double cpu_wait_share(struct cpu_wait start)
{
    struct cpu_wait now = cpu_wait_now();
    double waited_s = now.queued_s - start.queued_s + now.stolen_s - start.stolen_s;
    return fmin(fmax(waited_s / (now.at_s - start.at_s), 0), 1);
}
