/* What a real kubelet says of a pod that is slow to start, and the lab's does not. */
#include "unit.h"

#include <string.h>

#include "launch/kubernetes/kube.h"

static json_t *waiting_pod(const char *reason, const char *message)
{
    return json_pack("{s{ss} s{ss} s{ss s[{ss ss s{s{ss ss}}}]}}", "metadata", "uid", "u", "spec", "nodeName", "gpu1",
                     "status", "phase", "Pending", "containerStatuses", "name", CONTAINER, "image", "training:v3",
                     "state", "waiting", "reason", reason, "message", message);
}

static json_t *event_of(const char *uid, const char *reason, const char *message)
{
    return json_pack("{s{ss} ss ss}", "involvedObject", "uid", uid, "reason", reason, "message", message);
}

static void a_pod_that_pulls_its_image_is_past_its_earlier_warnings(void **state)
{
    static const char *const reasons[] = {"FailedCreatePodSandBox", "FailedMount", "FailedPrepareDynamicResources"};
    AUTO_JSON *pod = waiting_pod("ContainerCreating", "");
    for (size_t i = 0; i < COUNT_OF(reasons); i++) {
        AUTO_JSON *events = json_pack("[oo]", event_of("u", reasons[i], "not yet"), event_of("other", "Pulling", ""));
        assert_non_null(pod_trouble(pod, events).cause);
        json_array_append_new(events, event_of("u", "Pulling", "Pulling image \"training:v3\""));
        assert_null(pod_trouble(pod, events).cause);
    }
}

static void a_pull_that_backs_off_is_judged_by_why_it_failed(void **state)
{
    AUTO_JSON *pod = waiting_pod("ImagePullBackOff", "Back-off pulling image \"training:v3\"");
    AUTO_JSON *busy =
        json_pack("[oo]", event_of("u", "Failed", "Failed to pull image \"training:v3\": toomanyrequests"),
                  event_of("u", "Failed", "Error: ImagePullBackOff"));
    AUTO_JSON *absent = json_pack("[o]", event_of("u", "Failed", "Failed to pull image \"training:v3\": not found"));
    assert_true(pod_trouble(pod, busy).may_pass);
    struct trouble trouble = pod_trouble(pod, absent);
    assert_false(trouble.may_pass);
    assert_non_null(strstr(trouble.words, "not found"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pod_that_pulls_its_image_is_past_its_earlier_warnings),
        cmocka_unit_test(a_pull_that_backs_off_is_judged_by_why_it_failed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
