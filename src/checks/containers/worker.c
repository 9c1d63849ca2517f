#include "checks/containers/worker.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/guarded_command.h"
#include "agent/task.h"
#include "base/shape.h"
#include "base/shell.h"
#include "checks/containers/check.h"
#include "model/container_image.h"

/* The NVIDIA Container Toolkit adds the node's own nvidia-smi to a container, and that needs an image with glibc. */
static const char USUAL_IMAGE[] = "ubuntu:24.04";

/* In times the usual limit: without a terminal, a runtime prints nothing while it fetches or unpacks a layer. */
enum { FETCH_PATIENCE = 5 };

struct trial {
    const struct container_order *order;
    const char *program;
    const char *image;
    struct guarded_command errand;
    string_list variables;
    bool absent; /* the program turned out to be no runtime of its own */
};

/* Only enroot reads a squashfs file, and only Apptainer a SIF file or a folder. The others get the usual image. */
static const char *image_for(const char *program, const char *given)
{
    if (!given || !image_is_file(given))
        return given ? given : USUAL_IMAGE;
    const char *ending = strrchr(given, '.');
    bool squashed = streq(ending, ".sqsh") || streq(ending, ".squashfs");
    bool reads_it = squashed ? streq(program, "enroot") : streq(program, "apptainer") || streq(program, "singularity");
    return reads_it ? given : USUAL_IMAGE;
}

/* Where enroot or Apptainer fetches it from. NULL for a file. */
static char *image_source(const char *image, char separator)
{
    AUTO_FREE char *reference = image_is_file(image) ? NULL : image_reference(image, separator);
    return reference ? xformat("docker://%s", reference) : NULL;
}

/* Runs the runtime's program with these words, which end with NULL. An empty word is left out. */
__attribute__((sentinel)) static bool run(struct trial *trial, double patience, struct error *err, ...)
{
    AUTO_PROGRAM program = {.silence_s = patience * trial->order->silence_s};
    strings_add(&program.words, trial->program);
    va_list words;
    va_start(words, err);
    for (const char *word; (word = va_arg(words, const char *));)
        if (*word)
            strings_add(&program.words, word);
    va_end(words);
    EACH (variable, &trial->variables)
        strings_add(&program.variables, *variable);
    return guarded_command_run(&trial->errand, &program, err);
}

static bool said(const struct trial *trial, const char *phrase)
{
    return strcasestr(text_string(&trial->errand.output), phrase) != NULL;
}

/* `phrases` ends with NULL. */
static bool said_any(const struct trial *trial, const char *const *phrases)
{
    while (*phrases && !said(trial, *phrases))
        phrases++;
    return *phrases != NULL;
}

static bool fail_to_fetch(struct error *err)
{
    err->cause = "image-pull-failed";
    return false;
}

static const char *cause_of_failure(const struct trial *trial)
{
    static const char *const refusals[] = {"permission denied",
                                           "operation not permitted",
                                           "user namespace",
                                           "/etc/subuid",
                                           "newuidmap",
                                           "permitted capability set",
                                           NULL};
    /* The image is for another architecture, does not fit, or is a damaged file. */
    static const char *const bad_images[] = {"exec format error",
                                             "could not run on the host's",
                                             "no space left",
                                             "image format not recognized",
                                             "invalid image format",
                                             "trying to read the squashfs image",
                                             "kernel reported a bad superblock",
                                             NULL};
    return said_any(trial, refusals)     ? "container-forbidden"
           : said_any(trial, bad_images) ? "image-pull-failed"
                                         : "container-failed";
}

static const char *command_of(const struct trial *trial)
{
    return trial->order->gpus ? "nvidia-smi" : "true";
}

static const char *with_gpus(const struct trial *trial, const char *word)
{
    return trial->order->gpus ? word : "";
}

/* Docker and Podman. Podman would otherwise ask which registry a short name is in. */
static bool start_from_store(struct trial *trial, const char *gpu_flag, const char *other_gpu_flag, struct error *err)
{
    AUTO_FREE char *name = image_reference(trial->image, '/');
    AUTO_FREE char *full_name = xformat("%s%s", image_is_on_docker_hub(trial->image) ? "docker.io/" : "", name);
    if (!run(trial, 1, err, "image", "inspect", "--format={{.Id}}", name, NULL) &&
        !run(trial, FETCH_PATIENCE, err, "pull", full_name, NULL))
        return fail_to_fetch(err);
    return run(trial, 1, err, "run", "--rm", "--name", trial->errand.name, "--network=none", with_gpus(trial, gpu_flag),
               with_gpus(trial, other_gpu_flag), "--entrypoint", command_of(trial), name, with_gpus(trial, "-L"), NULL);
}

static bool start_docker(struct trial *trial, struct error *err)
{
    bool answered = run(trial, 1, err, "version", NULL);
    bool no_daemon =
        !answered && !said(trial, "permission denied") &&
        (said(trial, "cannot connect to the docker daemon") || said(trial, "failed to connect to the docker"));
    /* A client alone runs nothing, and Podman also answers to this name. Debian keeps the daemon off a user's PATH. */
    trial->absent = (no_daemon && !program_exists("dockerd") && !program_exists("/usr/sbin/dockerd")) ||
                    said(trial, "Podman Engine");
    return answered && !trial->absent && start_from_store(trial, "--gpus=all", "", err);
}

static bool start_podman(struct trial *trial, struct error *err)
{
    /* This opens its store, so that a failure to do so is not taken for a missing image. */
    return run(trial, 1, err, "ps", "--quiet", NULL) &&
           start_from_store(trial, "--device=nvidia.com/gpu=all", "--security-opt=label=disable", err);
}

static bool start_enroot(struct trial *trial, struct error *err)
{
    AUTO_FREE char *source = image_source(trial->image, '#');
    AUTO_FREE char *file = source ? xformat("%s/image.sqsh", trial->errand.folder) : xstrdup(trial->image);
    variable_set(&trial->variables, "TMPDIR", trial->errand.folder);
    /* Its hook adds no GPU without this, and takes it from our environment before the image's. */
    variable_set(&trial->variables, "NVIDIA_VISIBLE_DEVICES", trial->order->gpus ? "all" : "void");
    if (source && !run(trial, FETCH_PATIENCE, err, "import", "--output", file, source, NULL))
        return fail_to_fetch(err);
    /* Unpacked first, as pyxis does: to start the file itself takes FUSE, which many sites lack. */
    return run(trial, FETCH_PATIENCE, err, "create", "--name", trial->errand.name, file, NULL) &&
           run(trial, 1, err, "start", trial->errand.name, command_of(trial), with_gpus(trial, "-L"), NULL);
}

static bool start_apptainer(struct trial *trial, struct error *err)
{
    bool old_name = streq(trial->program, "singularity");
    AUTO_FREE char *source = image_source(trial->image, '/');
    AUTO_FREE char *file = source ? xformat("%s/image.sif", trial->errand.folder) : xstrdup(trial->image);
    /* Its own cache is in the home folder, where all the nodes would write at once. */
    variable_set(&trial->variables, old_name ? "SINGULARITY_CACHEDIR" : "APPTAINER_CACHEDIR", trial->errand.folder);
    variable_set(&trial->variables, old_name ? "SINGULARITY_TMPDIR" : "APPTAINER_TMPDIR", trial->errand.folder);
    if (source && !run(trial, FETCH_PATIENCE, err, "--nocolor", "pull", file, source, NULL))
        return fail_to_fetch(err);
    return run(trial, 1, err, "--nocolor", "exec", with_gpus(trial, "--nv"), file, command_of(trial),
               with_gpus(trial, "-L"), NULL);
}

static const struct runtime {
    const char *program;
    bool (*start)(struct trial *trial, struct error *err);
    const char *undo;       /* its words that remove a container, before the name */
    const char *other_name; /* under which it is tried instead, if that is there */
} runtimes[] = {
    {"enroot", start_enroot, "remove --force", NULL},
    {"docker", start_docker, "rm --force --volumes", NULL},
    {"podman", start_podman, "rm --force --volumes --time=0", NULL},
    {"apptainer", start_apptainer, NULL, NULL},
    {"singularity", start_apptainer, NULL, "apptainer"},
};

/* "GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-...)". A MIG device's line is indented. */
static int64_t count_gpus(const char *listing)
{
    AUTO(strings_free) string_list lines = {0};
    int64_t count = 0;
    split(listing, "\r\n", &lines);
    EACH (line, &lines)
        count += starts_with(*line, "GPU ") && isdigit((unsigned char)(*line)[strlen("GPU ")]);
    return count;
}

static bool start(const struct runtime *runtime, struct trial *trial, struct error *err)
{
    AUTO(strings_free) string_list undo = {0};
    if (runtime->undo) {
        strings_add(&undo, runtime->program);
        split(runtime->undo, " ", &undo);
    }
    if (image_is_file(trial->image) && access(trial->image, R_OK) != 0)
        return FAIL_AS(err, "image-pull-failed", "cannot read %s: %s", trial->image, strerror(errno));
    return guarded_command_open(&trial->errand, &undo, err) && runtime->start(trial, err);
}

static void try_runtime(const struct runtime *runtime, const struct container_order *order, struct inventory *node)
{
    struct trial trial = {
        .order = order, .program = runtime->program, .image = image_for(runtime->program, order->image)};
    struct error err = {0};
    bool started = start(runtime, &trial, &err);
    if (!trial.absent) {
        struct container_test *test = PUSH(&node->containers);
        test->runtime = xstrdup(runtime->program);
        test->gpus = started && order->gpus ? count_gpus(text_string(&trial.errand.output)) : UNKNOWN;
        if (!started)
            problem_set(&test->problem, err.cause ? err.cause : cause_of_failure(&trial), err.message);
    }
    guarded_command_close(&trial.errand);
    strings_free(&trial.variables);
}

void containers_try(const struct container_order *order, struct inventory *node)
{
    /* What is on the PATH in there is the image's, and not the node's. */
    if (order->inside_pyxis) {
        *PUSH(&node->containers) = (struct container_test){.runtime = xstrdup("pyxis"), .gpus = UNKNOWN};
        return;
    }
    for (const struct runtime *runtime = runtimes; runtime < runtimes + COUNT_OF(runtimes); runtime++)
        if (program_exists(runtime->program) && !(runtime->other_name && program_exists(runtime->other_name)))
            try_runtime(runtime, order, node);
}

static bool try_containers(struct task_context *context, const json_t *task, struct error *err)
{
    struct inventory node;
    shape_init(&inventory_shape, &node);
    containers_try(&(struct container_order){json_get_text(task, "image"), json_get_bool(task, "gpus"),
                                             json_get_bool(task, "inside_pyxis"),
                                             json_number_value(json_object_get(task, "silence_s"))},
                   &node);
    task_send_inventory(context, &node, (const char *[]){"containers", NULL});
    shape_clear(&inventory_shape, &node);
    return true;
}

const struct task_type containers_task = {"containers", .work = try_containers};
