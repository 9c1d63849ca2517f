#include "model/container_image.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/regex.h"
#include "base/text.h"

static const char SCHEME[] = "docker://";

bool image_is_file(const char *image)
{
    return regex_matches("^[./]|\\.(sqsh|squashfs|sif)$", image);
}

/* Returns what follows the registry, and sets `registry` to NULL for Docker Hub. By Docker's rule, the part before the
 * first slash is a registry if it has a dot or a port, or is localhost. enroot puts # after a registry, and allows
 * USER@ before it. */
static const char *split_registry(const char *image, char **registry)
{
    struct regex *host = regex_create_or_abort("^(?|([^/#]+)#|((?:[^/@]+@)?(?:localhost|[^/@.:]*[.:][^/@]*))/)");
    const char *name = starts_with(image, SCHEME) ? image + strlen(SCHEME) : image;
    bool found = regex_find(host, name);
    *registry = found && !regex_matches("^(index\\.)?docker\\.io[/#]", name) ? regex_text(host, 1) : NULL;
    name = found ? regex_end(host, 0) : name;
    regex_destroy(host);
    return name;
}

bool image_is_on_docker_hub(const char *image)
{
    AUTO_FREE char *registry = NULL;
    split_registry(image, &registry);
    return !registry;
}

char *image_reference(const char *image, char separator)
{
    AUTO_FREE char *registry = NULL;
    const char *name = split_registry(image, &registry);
    return registry ? xformat("%s%c%s", registry, separator, name) : xstrdup(name);
}

char *image_for_pyxis(const char *image)
{
    if (*image == '/' || (strstr(image, "://") && !starts_with(image, SCHEME)))
        return xstrdup(image);
    /* enroot 3 would look for REGISTRY/NAME on Docker Hub, so the separator is #. */
    if (!image_is_file(image))
        return image_reference(image, '#');
    /* pyxis reads a name as a file only if it starts with a dot or a slash. The path must be absolute, because a job
     * step does not start in our working directory. */
    AUTO_FREE char *folder = get_current_dir_name();
    return xformat("%s/%s", folder ? folder : ".", starts_with(image, "./") ? image + 2 : image);
}
