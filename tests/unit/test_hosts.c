/* Host lists, words for a shell, and the frames that agents print. */
#include <stdio.h>
#include <string.h>

#include "agent/framing.h"
#include "base/hostfile.h"
#include "base/hostlist.h"
#include "base/network.h"
#include "base/shell.h"
#include "unit.h"

static char *joined(const string_list *items)
{
    struct text text = {0};
    EACH (item, items)
        text_add(&text, "%s|", *item);
    return text_take(&text);
}

static void slurms_notation_is_expanded_and_compressed_again(void **state)
{
    static const char *const cases[][2] = {
        {"gpu[08-10,7]", "gpu08|gpu09|gpu10|gpu7|"},
        {"n[9-11]", "n9|n10|n11|"},
        {"r[1-2]-n[1-2].ib", "r1-n1.ib|r1-n2.ib|r2-n1.ib|r2-n2.ib|"},
        {"a, b  a,me@c", "a|b|me@c|"},
        {"10.0.0.[254-255]", "10.0.0.254|10.0.0.255|"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(strings_free) string_list hosts = {0}, again = {0};
        struct error err;
        assert_true(hostlist_expand(cases[i][0], &hosts, &err));
        AUTO_FREE char *notation = hostlist_compress(&hosts);
        assert_true(hostlist_expand(notation, &again, &err));
        AUTO_FREE char *first = joined(&hosts), *second = joined(&again);
        assert_string_equal(first, cases[i][1]);
        assert_string_equal(second, cases[i][1]);
    }
}

/* Its hosts, or the error. */
static char *read_hostfile(const char *content, size_t length)
{
    AUTO(strings_free) string_list hosts = {0};
    struct error err;
    FILE *file = tmpfile();
    assert_true(file && fwrite(content, 1, length, file) == length && fflush(file) == 0);
    AUTO_FREE char *path = xformat("/dev/fd/%d", fileno(file));
    bool read = hostfile_read(path, &hosts, &err);
    fclose(file);
    return read ? joined(&hosts) : xstrdup(err.message + strlen(path));
}

static void a_hostfile_means_the_same_however_it_was_written(void **state)
{
    static const char *const alike[] = {
        "a1\na2\n",
        "\ufeffa1\r\na2\r\n\x1a",
        "a1\ra2",
        "# caf\xe9\n\n\ta1  \n a2 # spare\na1\n",
        "a1;a2;",
        "\"a1\",\n'a2',\n",
        "\u201ca1\u201d\u00a0a2\u200b",
        "a1 slots=8 max-slots=8\na2 Slots = 8,",
        "a1:8 ifhn=a1-ib\na2 8",
        "a1:8,a2:8",
        "- a1\n\u2022 a2",
        "1. a1\n2) a2",
        "1\ta1\n2\ta2",
        "```text\na1\na2\n```",
        "NODELIST\na1\na2",
        "# rack 1\nHostname\na[1 - 2]",
        "a[1\u20132]",
        "a[1, 2]:8",
        "Host\na1\na2",
        "sep=,\nRack 7 report,\n,\nhost,rack\na1,r1\nhost,rack\na2,r2",
        "node\na1\na2",
        "Host Name\na1\na2",
        "hostname,ip\na1,10.0.0.1\na2,10.0.0.2\n,\n",
        "\"Rack\";\"IP address\";\"Host name\";\"ib0\"\n\"r 1; left\";10.0.0.1;\"a1\";x\nr2;;a2;y",
        "GPU model\tNode\nH100 SXM\ta1\n\ta2",
        "| Host | Rack |\n|:--|---|\n| a1 | r1 |\n| a2 | r2 |",
        "NAME STATUS ROLES AGE VERSION\na1 Ready <none> 3d v1.34.3\na2 NotReady <none> 3d v1.34.3",
        "PARTITION AVAIL TIMELIMIT NODES STATE NODELIST\ngpu* up infinite 2 idle a[1,2]",
        "IP address  Host name\n10.0.0.1  a1\n10.0.0.2  a2",
    };
    static const char *const others[][2] = {
        {"10.0.0.1 a1 a1.example\nfd00::2 a2", "10.0.0.1|fd00::2|"},
        {"10.0.0.1 10.0.0.2, 10.0.0.3", "10.0.0.1|10.0.0.2|10.0.0.3|"},
        {"a1\nname", "a1|name|"},
        {"a1\na01,02", ":2: '02' is a number, not a host name"},
        {"a[1 2]", ":1: 'a[1 2]': the brackets take numbers and ranges, as in [01-04,07]"},
        {"a1 user=me", ":1: 'user=me' is not a valid host name"},
        {"node node2\nnode3", "node|node2|node3|"},
        {"a1\nhost,ip\na2,10.0.0.2",
         ":1: this line is above the header on line 2. Move it below the header, or put # before it"},
        {"host,rack\nspare node,r1", ":2: 'spare node' is not a valid host name"},
        {"server\nclient", "server|client|"},
        {"rack,ip\nr1,10.0.0.1", "10.0.0.1|"},
        {"hostname,ip\na1,10.0.0.1\n,10.0.0.2",
         ":3: the header has the hosts in column 1 of 2, but this row has nothing in that column"},
        {"rack host\nr 1 a1",
         ":2: the header has the hosts in column 2 of 2, but this row has a different number of columns"},
        {"NAME\n", " names no host"},
    };
    for (size_t i = 0; i < COUNT_OF(alike); i++) {
        AUTO_FREE char *hosts = read_hostfile(alike[i], strlen(alike[i]));
        if (!streq(hosts, "a1|a2|"))
            fail_msg("case %zu gave %s", i, hosts);
    }
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        AUTO_FREE char *hosts = read_hostfile(others[i][0], strlen(others[i][0]));
        assert_string_equal(hosts, others[i][1]);
    }
    static const char utf16[] = {'\xff', '\xfe', 'a', 0, '1', 0, '\r', 0, '\n', 0, 'a', 0, '2', 0};
    AUTO_FREE char *hosts = read_hostfile(utf16, sizeof utf16);
    assert_string_equal(hosts, "a1|a2|");
}

static void an_invalid_host_list_is_refused(void **state)
{
    static const char *const cases[] = {"",
                                        "gpu[1-",
                                        "gpu[4-1]",
                                        "gpu[a-b]",
                                        "gpu[]",
                                        "-oProxyCommand=x",
                                        "me@-x",
                                        "a;b",
                                        "$(x)",
                                        "gpu1:22",
                                        "n[0-99999999999]",
                                        "a[0-999]b[0-999]c[0-999]"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(strings_free) string_list hosts = {0};
        struct error err;
        if (hostlist_expand(cases[i], &hosts, &err))
            fail_msg("'%s' was taken", cases[i]);
    }
}

static void a_quoted_word_is_read_back_as_it_was(void **state)
{
    static const char *const words[] = {"plain", "", "two words", "it's", "\"$(x)`y`\\", "a\nb", "*;&#~!"};
    AUTO_TEXT line = {0};
    AUTO(strings_free) string_list read = {0};
    struct error err;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        shell_add_word(&line, words[i]);
    assert_true(shell_split(line.data, &read, &err));
    assert_int_equal(read.count, COUNT_OF(words));
    for (size_t i = 0; i < COUNT_OF(words); i++)
        assert_string_equal(read.at[i], words[i]);
    assert_false(shell_split("ssh 'open", &read, &err));
}

static void ports_are_one_or_a_range(void **state)
{
    static const char *const wrong[] = {"0", "65536", "9-8", "7000-", "http", "1,2"};
    struct ports ports;
    struct error err;
    assert_true(ports_parse("7000-7010", &ports, &err) && ports.first == 7000 && ports.last == 7010);
    assert_true(ports_parse("22", &ports, &err) && ports.first == 22 && ports.last == 22);
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(ports_parse(wrong[i], &ports, &err));
}

static void a_long_message_is_split_into_lines_that_srun_does_not_break(void **state)
{
    AUTO_TEXT value = {0}, whole = {0};
    for (int i = 0; i < 1000; i++)
        text_add(&value, "é\n" FRAME_MARK "x . ");
    AUTO_JSON *message = json_pack("{ss}", "line", value.data);
    AUTO_FREE char *frames = frame_message("gpu01", message);
    AUTO(strings_free) string_list lines = {0};
    struct frame frame;
    split(frames, "\n", &lines);
    EACH (line, &lines) {
        assert_true(strlen(*line) < 1024 && frame_read(*line, &frame));
        assert_string_equal(frame.tag, "gpu01");
        assert_int_equal(frame.last, line == &lines.at[lines.count - 1]);
        text_add(&whole, "%s", frame.text);
    }
    AUTO_JSON *read = json_loads(text_string(&whole), 0, NULL);
    assert_true(json_equal(read, message));
    assert_false(frame_read("Welcome to Ubuntu", &frame));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slurms_notation_is_expanded_and_compressed_again),
        cmocka_unit_test(a_hostfile_means_the_same_however_it_was_written),
        cmocka_unit_test(an_invalid_host_list_is_refused),
        cmocka_unit_test(a_quoted_word_is_read_back_as_it_was),
        cmocka_unit_test(ports_are_one_or_a_range),
        cmocka_unit_test(a_long_message_is_split_into_lines_that_srun_does_not_break),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
