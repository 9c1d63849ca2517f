/* Fuzz targets for what people type: words, hosts, flags, plans and their own data files. */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hostfile.h"
#include "base/hostlist.h"
#include "base/json_tree.h"
#include "base/network.h"
#include "base/shell.h"
#include "cli/arguments.h"
#include "cli/complete.h"
#include "fuzz.h"
#include "launch/slurm/slurm.h"
#include "model/python_requirement.h"

static bool alike(const string_list *a, const string_list *b)
{
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++)
        equal = streq(a->at[i], b->at[i]);
    return equal;
}

static bool read_quantity(const char *word)
{
    int64_t whole, bytes = 0;
    double real = 0, seconds = 0;
    struct ports ports;
    struct error err;
    bool is_int = parse_int(word, &whole), is_real = parse_real(word, &real), is_size = parse_bytes(word, &bytes),
         is_time = parse_seconds(word, &seconds), is_range = ports_parse(word, &ports, &err);
    REQUIRE(!is_real || isfinite(real));
    REQUIRE(!is_size || bytes >= 0);
    REQUIRE(!is_time || (seconds >= 0 && isfinite(seconds)));
    REQUIRE(!is_range || (ports.first > 0 && ports.first <= ports.last && ports.last < 65536));
    return is_int || is_real || is_size || is_time || is_range;
}

bool fuzz_words(const struct text *input)
{
    AUTO(strings_free) string_list words = {0}, again = {0};
    AUTO_TEXT quoted = {0}, plain = {0}, wrapped = {0};
    struct error err;
    text_add_plain(&plain, input->data);
    text_add_wrapped(&wrapped, input->data, 4, 8, 20);
    AUTO_JSON *utf8 = json_string(text_string(&plain));
    REQUIRE(utf8 && !strpbrk(text_string(&plain), "\n\r\033"));
    if (!shell_split(input->data, &words, &err))
        return false;
    bool any = false;
    EACH (word, &words) {
        any |= read_quantity(*word);
        shell_add_word(&quoted, *word);
    }
    REQUIRE(shell_split(text_string(&quoted), &again, &err) && alike(&words, &again));
    return any;
}

static void require_harmless(const string_list *hosts)
{
    AUTO(strings_free) string_list again = {0};
    AUTO_FREE char *notation = hostlist_compress(hosts);
    struct error err;
    EACH (host, hosts)
        REQUIRE(**host && **host != '-' && !strpbrk(*host, " \t\n;$`'\"\\/"));
    REQUIRE(hostlist_expand(notation, &again, &err) && alike(hosts, &again));
}

bool fuzz_hosts(const struct text *input)
{
    AUTO(strings_free) string_list listed = {0}, filed = {0};
    struct error err;
    bool is_list = hostlist_expand(input->data, &listed, &err), is_file = hostfile_read(fuzz_input, &filed, &err);
    if (is_list)
        require_harmless(&listed);
    if (is_file)
        require_harmless(&filed);
    return is_list || is_file;
}

/* The first line is a plan's packages, and the others are versions that nodes have. */
bool fuzz_packages(const struct text *input)
{
    AUTO(strings_free) string_list versions = {0}, typed = {0};
    AUTO(requirements_free) requirement_list requirements = {0};
    AUTO_FREE char *first = xstrndup(input->data, strcspn(input->data, "\n"));
    struct error err;
    split(first, ", ", &typed);
    split(input->data + strlen(first), "\n", &versions);
    if (!requirements_read(&typed, &requirements, &err))
        return false;
    EACH (requirement, &requirements) {
        REQUIRE(!requirement->clauses.count || requirement_unmet(requirement, "no version"));
        EACH (version, &versions)
            requirement_unmet(requirement, *version);
    }
    return true;
}

/* The nodes must be able to read back whatever the command has accepted. */
static void require_sendable(const struct shape *shape, const void *record)
{
    AUTO_FREE void *copy = xcalloc(1, shape->size);
    AUTO_JSON *sent = shape_write(shape, record);
    struct error err;
    shape_init(shape, copy);
    REQUIRE(shape_read(shape, copy, sent, &err));
    AUTO_JSON *again = shape_write(shape, copy);
    REQUIRE(json_equal(sent, again));
    shape_clear(shape, copy);
    AUTO_FREE char *yaml = tree_yaml(sent);
}

bool fuzz_flags(const struct text *input)
{
    AUTO(strings_free) string_list words = {0};
    AUTO_ARGUMENTS arguments = {0};
    AUTO_TEXT offers = {0};
    struct error err;
    /* Without a slash, a file that it names is in the scratch folder. */
    if (strchr(input->data, '/') || !shell_split(input->data, &words, &err) || words.count < 2)
        return false;
    int command = streq(words.at[0], "bench") ? FOR_BENCH : FOR_RUN, count = (int)words.count;
    complete_command_line(command, "Usage: shakedown bench COLLECTIVE [FLAGS]\n", count - 1, words.at + 1, &offers);
    *PUSH(&words) = NULL;
    optind = 0;
    if (!arguments_parse(&arguments, command, count, words.at, &err))
        return false;
    require_sendable(&request_shape, &arguments.request);
    return true;
}

bool fuzz_plan(const struct text *input)
{
    struct request request;
    struct error err;
    shape_init(&request_shape, &request);
    request.command = COMMAND_RUN;
    bool read = plan_load(&request.plan, NULL, fuzz_input, &request.checks_named, &err);
    if (read) {
        AUTO(strings_free) string_list exports = {0};
        AUTO_FREE char *script = slurm_script(&request, "shakedown", "out", false, &exports, &err);
        require_sendable(&plan_shape, &request.plan);
    }
    shape_clear(&request_shape, &request);
    return read;
}

bool fuzz_platform(const struct text *input)
{
    AUTO(platform_free) struct platform platform = {0};
    struct error err;
    if (!platform_load(&platform, fuzz_input, &err))
        return false;
    require_sendable(&platform_shape, &platform);
    return true;
}

bool fuzz_catalogue(const struct text *input)
{
    AUTO(catalog_free) struct catalog catalog = {0};
    struct error err;
    fuzz_write("hardware.yaml", input->data, input->length);
    setenv("SHAKEDOWN_DATA", ".", 1);
    if (!catalog_load(&catalog, &err))
        return false;
    catalog_gpu_is(&catalog, "NVIDIA H100 80GB HBM3", "H100 SXM5");
    catalog_nic(&catalog, "MT4129");
    return true;
}
