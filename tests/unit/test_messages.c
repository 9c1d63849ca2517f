/* What an agent takes from its lead when the secret between them could be guessed. */
#include "agent/agent.h"
#include "unit.h"

static bool allows(const char *text)
{
    AUTO_JSON *message = json_loads(text, 0, NULL);
    assert_non_null(message);
    return weak_secret_allows(message);
}

static bool allows_task(const char *task)
{
    AUTO_FREE char *message = xformat("{\"type\": \"start\", \"task\": %s}", task);
    return allows(message);
}

static void only_what_bench_needs_is_allowed(void **state)
{
    static const char *const others[] = {"profile",  "doctor", "burn",       "link",
                                         "external", "python", "containers", "new"};
    assert_true(allows_task("{\"probe\": {}}") && allows_task("{\"sweep\": {}}"));
    assert_true(allows("{\"type\": \"values\"}") && allows("{\"type\": \"stop\"}") && allows("{\"type\": \"resign\"}"));
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        AUTO_FREE char *alone = xformat("{\"%s\": {}}", others[i]),
                       *beside = xformat("{\"sweep\": {}, \"%s\": {}}", others[i]);
        assert_false(allows_task(alone) || allows_task(beside));
    }
    assert_false(allows_task("{}") || allows_task("null"));
    assert_false(allows("{\"type\": \"piece\"}") || allows("{\"type\": \"new\"}") || allows("{}"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_what_bench_needs_is_allowed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
