/* Tests the small modules of base/: units, statistics, text, suggestions, lines and maps. */
#include <string.h>

#include "base/lines.h"
#include "base/map.h"
#include "base/stats.h"
#include "base/suggest.h"
#include "base/units.h"
#include "unit.h"

static void sizes_are_powers_of_1024_in_either_case(void **state)
{
    const struct {
        const char *text;
        int64_t bytes;
    } good[] = {{"8", 8},        {"0", 0},           {"8k", 8192},         {"1.5M", 1572864},
                {"8G", 8 * GIB}, {"8 GiB", 8 * GIB}, {"512MB", 512 * MIB}, {"1e3", 1000},
                {"16B", 16}};
    const char *bad[] = {"", "G", "-1", "8X", "8Gb/s", "1,024", "nan", "inf", "0x10", "1e30", "8 G B"};
    int64_t bytes;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(parse_bytes(good[i].text, &bytes));
        assert_int_equal(bytes, good[i].bytes);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        if (parse_bytes(bad[i], &bytes))
            fail_msg("'%s' was taken as a size", bad[i]);
}

static void whole_numbers_take_three_bases_and_nothing_else(void **state)
{
    int64_t value;
    assert_true(parse_int("0x1f", &value) && value == 31);
    assert_true(parse_int("0b101", &value) && value == 5);
    assert_true(parse_int("010", &value) && value == 10);
    assert_true(parse_int("-1", &value) && value == -1);
    const char *bad[] = {"", "-", "--1", "1.0", "12abc", " 1", "0x", "0b2", "99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(parse_int(bad[i], &value));
}

static void durations_add_up_their_units(void **state)
{
    double seconds;
    assert_true(parse_seconds("90", &seconds) && seconds == 90);
    assert_true(parse_seconds("1h30m", &seconds) && seconds == 5400);
    assert_true(parse_seconds("10 min", &seconds) && seconds == 600);
    assert_true(parse_seconds("500ms", &seconds) && seconds == 0.5);
    const char *bad[] = {"", "m", "-5s", "1h30", "5 weeks", "1:30"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(parse_seconds(bad[i], &seconds));
}

static void labels_keep_three_digits(void **state)
{
    assert_string_equal(figure_label(478.4).text, "478");
    assert_string_equal(figure_label(12.14).text, "12.1");
    assert_string_equal(figure_label(0.03124).text, "0.0312");
    assert_string_equal(bytes_label(3 * GIB / 2).text, "1.5G");
    assert_string_equal(bytes_label(1023).text, "1023");
}

static void percentiles_use_the_nearest_rank(void **state)
{
    double values[] = {50, 10, 40, 20, 30};
    assert_near(percentile(values, 5, 0), 10, 0);
    assert_near(percentile(values, 5, 50), 30, 0);
    assert_near(percentile(values, 5, 61), 40, 0);
    assert_near(percentile(values, 5, 99), 50, 0);
    assert_true(isnan(percentile(values, 0, 50)));
}

static void untrusted_text_loses_its_control_characters(void **state)
{
    AUTO_TEXT text = {0};
    text_add_plain(&text, "a\033[2J\n\xc2\x9b\xff\xed\xa0\x80 n\xc5\x93ud");
    assert_string_equal(text.data, "a?[2J ?????? n\xc5\x93ud");
}

static void a_typo_or_a_short_form_is_a_near_miss(void **state)
{
    const char *names[] = {"nodes", "gpu", "gpus", "nics", "nic_gbit", "min_busbw_gbs", "max_latency_us", NULL};
    assert_string_equal(near_miss(names, "min_busbw"), "min_busbw_gbs");
    assert_string_equal(near_miss(names, "nic-gbps"), "nic_gbit");
    assert_string_equal(near_miss(names, "GPUs"), "gpus");
    assert_string_equal(near_miss(names, "ndoes"), "nodes");
}

static void lines_end_in_any_of_three_ways(void **state)
{
    AUTO_LINES lines = {0};
    struct error err;
    assert_true(lines_open_string(&lines, "text", "\xef\xbb\xbfone\r\ntwo\rthree\n\nfour\xc2\xa0is long", 8, &err));
    const char *wanted[] = {"one", "two", "three", "", "four is "};
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        assert_true(lines_next(&lines));
        assert_string_equal(lines.line.data, wanted[i]);
        assert_int_equal(lines.number, i + 1);
    }
    assert_true(lines.cut);
    assert_false(lines_next(&lines));
}

static void a_different_word_is_not_a_near_miss(void **state)
{
    const char *names[] = {"nodes", "gpu", "nic_gbit", "min_busbw_gbs", NULL};
    const char *unrelated[] = {"", "x", "n", "cores", "banana", "memory", "max_latency_us"};
    for (size_t i = 0; i < COUNT_OF(unrelated); i++)
        if (near_miss(names, unrelated[i]))
            fail_msg("'%s' was taken for '%s'", unrelated[i], near_miss(names, unrelated[i]));
    assert_null(near_miss((const char *[]){NULL}, "nodes"));
    AUTO_FREE char *near = suggest_name(names, "node"), *far = suggest_name(names, "banana");
    assert_string_equal(near, "did you mean 'nodes'? The choices are nodes, gpu, nic_gbit, min_busbw_gbs");
    assert_string_equal(far, "the choices are nodes, gpu, nic_gbit, min_busbw_gbs");
}

static void rates_and_times_use_the_unit_that_fits(void **state)
{
    assert_string_equal(byte_rate_label(478.4).text, "478 GB/s");
    assert_string_equal(byte_rate_label(3600).text, "3600 GB/s");
    assert_string_equal(byte_rate_label(0.0246).text, "24.6 MB/s");
    assert_string_equal(byte_rate_label(5e-7).text, "0.500 kB/s");
    assert_string_equal(byte_rate_label(0).text, "0 kB/s");
    assert_string_equal(bit_rate_label(49).text, "392 Gb/s");
    assert_string_equal(bit_rate_label(0.00246).text, "19.7 Mb/s");
    assert_string_equal(bit_rate_label(1e-6).text, "8.00 kb/s");
    assert_string_equal(latency_label(18.24).text, "18.2 us");
    assert_string_equal(latency_label(1250).text, "1.25 ms");
    assert_string_equal(latency_label(3.1e6).text, "3.10 s");
    assert_string_equal(latency_label(7.2e9).text, "7200 s");
}

static void a_value_that_rounds_to_1000_takes_the_next_unit(void **state)
{
    assert_string_equal(latency_label(999.4).text, "999 us");
    assert_string_equal(latency_label(999.6).text, "1.00 ms");
    assert_string_equal(latency_label(1000).text, "1.00 ms");
    assert_string_equal(byte_rate_label(0.9998).text, "1.00 GB/s");
    assert_string_equal(bit_rate_label(0.12499).text, "1.00 Gb/s");
}

static void a_share_is_100_percent_only_if_it_is_reached(void **state)
{
    assert_string_equal(percent_label(19.7, 47.8).text, "41%");
    assert_string_equal(percent_label(0, 400).text, "0%");
    assert_string_equal(percent_label(1, 400).text, "under 1%");
    assert_string_equal(percent_label(399.9, 400).text, "99%");
    assert_string_equal(percent_label(400, 400).text, "100%");
    assert_string_equal(percent_label(1000, 400).text, "250%");
}

static void a_set_copies_its_keys_and_keeps_their_order(void **state)
{
    AUTO_SET set = {0};
    assert_false(set_has(&set, "gpu0"));
    for (int i = 0; i < 5000; i++) {
        AUTO_FREE char *key = xformat("gpu%d", 4999 - i);
        assert_true(set_add(&set, key));
        assert_false(set_add(&set, key));
    }
    assert_int_equal(set.count, 5000);
    assert_string_equal(set.at[0], "gpu4999");
    EACH (key, &set)
        assert_int_equal(set_position(&set, *key), key - set.at);
    assert_int_equal(set_position(&set, "GPU1"), -1);
    assert_true(set_add(&set, "") && set_add(&set, "\xff") && set_has(&set, "") && set_has(&set, "\xff"));
    set_free(&set);
    assert_true(!set.count && !set_has(&set, "gpu1") && set_add(&set, "gpu1"));
}

static void a_map_replaces_or_adds_to_a_value(void **state)
{
    AUTO_MAP map = {0};
    assert_int_equal(map_get(&map, "b", -7), -7);
    assert_int_equal(map_add(&map, "b", 2), 2);
    map_put(&map, "a", 0);
    assert_int_equal(map_add(&map, "b", -5), -3);
    assert_true(map_has(&map, "a") && !map_has(&map, "c"));
    assert_int_equal(map_get(&map, "a", -7), 0);
    map_put(&map, "b", INT64_MAX);
    assert_int_equal(map.count, 2);
    assert_string_equal(map.at[0].key, "b");
    assert_int_equal(map.at[0].value, INT64_MAX);
    map_free(&map);
    assert_int_equal(map_add(&map, "b", 1), 1);
}

static void groups_keep_their_members_in_order(void **state)
{
    AUTO_GROUPS groups = {0};
    assert_null(groups_get(&groups, "leaf0"));
    for (int member = 0; member < 300; member++) {
        AUTO_FREE char *key = xformat("leaf%d", member % 100);
        groups_add(&groups, key, member);
    }
    groups_add(&groups, "leaf7", 7);
    const int_list *members = groups_get(&groups, "leaf7");
    assert_int_equal(groups.count, 100);
    assert_string_equal(groups.at[7].key, "leaf7");
    assert_int_equal(members->count, 4);
    assert_memory_equal(members->at, ((int64_t[]){7, 107, 207, 7}), 4 * sizeof(int64_t));
}

static void a_null_key_is_never_added_or_found(void **state)
{
    AUTO_SET set = {0};
    AUTO_MAP map = {0};
    AUTO_GROUPS groups = {0};
    assert_false(set_add(&set, NULL) || set_has(&set, NULL));
    map_put(&map, NULL, 1);
    assert_int_equal(map_add(&map, NULL, 1), 0);
    assert_int_equal(map_get(&map, NULL, -1), -1);
    groups_add(&groups, NULL, 1);
    assert_null(groups_get(&groups, NULL));
    assert_int_equal(set.count + map.count + groups.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_powers_of_1024_in_either_case),
        cmocka_unit_test(whole_numbers_take_three_bases_and_nothing_else),
        cmocka_unit_test(durations_add_up_their_units),
        cmocka_unit_test(labels_keep_three_digits),
        cmocka_unit_test(percentiles_use_the_nearest_rank),
        cmocka_unit_test(untrusted_text_loses_its_control_characters),
        cmocka_unit_test(a_typo_or_a_short_form_is_a_near_miss),
        cmocka_unit_test(lines_end_in_any_of_three_ways),
        cmocka_unit_test(a_different_word_is_not_a_near_miss),
        cmocka_unit_test(rates_and_times_use_the_unit_that_fits),
        cmocka_unit_test(a_value_that_rounds_to_1000_takes_the_next_unit),
        cmocka_unit_test(a_share_is_100_percent_only_if_it_is_reached),
        cmocka_unit_test(a_set_copies_its_keys_and_keeps_their_order),
        cmocka_unit_test(a_map_replaces_or_adds_to_a_value),
        cmocka_unit_test(groups_keep_their_members_in_order),
        cmocka_unit_test(a_null_key_is_never_added_or_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
