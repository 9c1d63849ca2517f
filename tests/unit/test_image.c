/* How the name of a container image is written for pyxis and for Docker. */
#include "base/memory.h"
#include "model/container_image.h"
#include "unit.h"

static void an_image_is_named_for_each_program(void **state)
{
    static const struct {
        const char *given, *for_pyxis, *for_docker;
        bool on_docker_hub;
    } cases[] = {
        {"ubuntu:24.04", "ubuntu:24.04", "ubuntu:24.04", true},
        {"ubuntu@sha256:abc", "ubuntu@sha256:abc", "ubuntu@sha256:abc", true},
        {"pytorch/pytorch:2.8.0", "pytorch/pytorch:2.8.0", "pytorch/pytorch:2.8.0", true},
        {"docker.io/pytorch/pytorch", "pytorch/pytorch", "pytorch/pytorch", true},
        {"index.docker.io/library/debian:12", "library/debian:12", "library/debian:12", true},
        {"nvcr.io/nvidia/pytorch:25.06", "nvcr.io#nvidia/pytorch:25.06", "nvcr.io/nvidia/pytorch:25.06", false},
        {"nvcr.io#nvidia/pytorch:25.06", "nvcr.io#nvidia/pytorch:25.06", "nvcr.io/nvidia/pytorch:25.06", false},
        {"docker://ghcr.io/a/b@sha256:abc", "ghcr.io#a/b@sha256:abc", "ghcr.io/a/b@sha256:abc", false},
        {"registry:5000/a:1", "registry:5000#a:1", "registry:5000/a:1", false},
        {"localhost/a", "localhost#a", "localhost/a", false},
        {"$oauthtoken@nvcr.io/nvidia/cuda", "$oauthtoken@nvcr.io#nvidia/cuda", NULL, false},
        {"first.last@team/image", "first.last@team/image", NULL, true},
        {"dockerd://registry.example/a:1", "dockerd://registry.example/a:1", NULL, false},
        {"/images/my.team/a.sqsh", "/images/my.team/a.sqsh", NULL, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *for_pyxis = image_for_pyxis(cases[i].given), *for_docker = image_reference(cases[i].given, '/');
        assert_string_equal(for_pyxis, cases[i].for_pyxis);
        if (!cases[i].for_docker)
            continue;
        assert_string_equal(for_docker, cases[i].for_docker);
        assert_int_equal(image_is_on_docker_hub(cases[i].given), cases[i].on_docker_hub);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_image_is_named_for_each_program)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
