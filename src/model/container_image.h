/* The name of a container image, as Docker, pyxis or Apptainer writes it. */
#pragma once

#include <stdbool.h>

/* Whether the image is a file or a folder, and not an image in a registry. */
bool image_is_file(const char *image);
/* Whether the name has no registry, or has Docker Hub as its registry. */
bool image_is_on_docker_hub(const char *image);
/* REGISTRY, `separator` and the rest, with no scheme. An image on Docker Hub gets no registry. The caller frees it. */
char *image_reference(const char *image, char separator);
/* What pyxis takes as --container-image. The caller frees it. */
char *image_for_pyxis(const char *image);
