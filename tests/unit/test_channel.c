/* Tests base/channel.h over a pair of sockets. */
#include <sys/socket.h>
#include <unistd.h>

#include "base/channel.h"
#include "unit.h"

enum { LINES = 100000 };

static void closed(void *owner)
{
}

static void count_in_order(void *owner, const char *line)
{
    int *count = owner;
    AUTO_FREE char *expected = *count % 9973 == 9000 ? xstrdup("borrowed") : xformat("line %d", *count);
    assert_string_equal(line, expected);
    ++*count;
}

static void lines_that_outrun_the_reader_all_arrive_in_order_before_the_end(void **state)
{
    uv_loop_t loop;
    int count = 0, ends[2];
    struct channel writer = {.on_closed = closed},
                   reader = {.on_line = count_in_order, .on_closed = closed, .owner = &count};
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    uv_loop_init(&loop);
    channel_init(&writer, &loop);
    channel_init(&reader, &loop);
    uv_pipe_open(&writer.pipe, ends[0]);
    uv_pipe_open(&reader.pipe, ends[1]);
    channel_start(&reader);
    for (int i = 0; i < 2 * LINES; i++) {
        if (i % 9973 == 9000)
            channel_write(&writer, "borrowed\n", 9);
        else
            channel_write_text(&writer, xformat("line %d\n", i));
        /* The backlog must be sent even if no further line is written. */
        while (i == LINES && count <= LINES)
            uv_run(&loop, UV_RUN_ONCE);
    }
    assert_true(channel_unsent_bytes(&writer) > 0);
    channel_end_writing(&writer);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(count, 2 * LINES);
    channel_close(&writer);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_that_outrun_the_reader_all_arrive_in_order_before_the_end),
    };
    alarm(120);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
