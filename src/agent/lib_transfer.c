#include "agent/lib_transfer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"

enum { CHUNK_BYTES = 512 << 10, BASE64 = sodium_base64_VARIANT_ORIGINAL };

/* If `path` is a symbolic link to a library in the same folder, returns the name of that library. */
static char *sibling_target(const char *path)
{
    char target[NAME_MAX + 1] = "";
    return readlink(path, target, NAME_MAX) > 0 && !strchr(target, '/') && strstr(target, ".so") ? xstrdup(target)
                                                                                                 : NULL;
}

bool library_files_list(struct library_files *files, const char *folder, struct error *err)
{
    AUTO(strings_free) string_list paths = {0};
    if (access(folder, R_OK | X_OK) != 0)
        return FAIL(err, "cannot read %s: %s", folder, strerror(errno));
    files->folder = xstrdup(folder);
    file_glob(folder, "*.so*", &paths);
    EACH (path, &paths) {
        AUTO_FREE char *target = sibling_target(*path);
        struct stat status;
        if (stat(*path, &status) != 0 || access(*path, R_OK) != 0)
            return FAIL(err, "cannot read %s: %s", *path, strerror(errno));
        if (!S_ISREG(status.st_mode))
            continue;
        strings_add(&files->names, strrchr(*path, '/') + 1);
        files->bytes += target ? 0 : status.st_size;
    }
    return files->names.count || FAIL(err, "%s holds no shared library (*.so*)", folder);
}

static bool read_chunk(struct library_files *files, struct chunk_message *chunk, struct error *err)
{
    AUTO_FREE char *path = xformat("%s/%s", files->folder, files->names.at[files->next]),
                   *target = sibling_target(path);
    AUTO_FREE unsigned char *bytes = xcalloc(1, CHUNK_BYTES);
    AUTO_FREE char *encoded = xcalloc(2, CHUNK_BYTES);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = target ? 0 : file < 0 ? -1 : pread(file, bytes, CHUNK_BYTES, files->offset);
    bool read = length >= 0 || FAIL(err, "cannot read %s: %s", path, strerror(errno));
    if (file >= 0)
        close(file);
    if (!read)
        return false;
    chunk->name = xstrdup(files->names.at[files->next]);
    chunk->link = xstrdup(target);
    chunk->data =
        target ? NULL : xstrdup(sodium_bin2base64(encoded, 2 * (size_t)CHUNK_BYTES, bytes, (size_t)length, BASE64));
    files->offset = length ? files->offset + length : 0;
    files->next += !length;
    return true;
}

bool library_files_read_chunk(struct library_files *files, bool first, struct message *message, struct error *err)
{
    *message = *MESSAGE(CHUNK, .chunk.first = first);
    if (first) {
        files->next = 0;
        files->offset = 0;
        message->chunk.total_bytes = files->bytes;
        message->chunk.folder_id = randombytes_random();
    }
    message->chunk.done = files->next == files->names.count;
    return message->chunk.done || read_chunk(files, &message->chunk, err);
}

void library_files_free(struct library_files *files)
{
    free(files->folder);
    strings_free(&files->names);
}

void lib_cache_remove(struct lib_cache *lib_cache)
{
    char *slash = lib_cache->path ? strrchr(lib_cache->path, '/') : NULL;
    if (slash) {
        *slash = '\0';
        cleanup_remove(lib_cache->cleanup, lib_cache->path, slash + 1);
    }
    replace_string(&lib_cache->path, NULL);
}

static bool lib_cache_open(struct lib_cache *lib_cache, int64_t bytes, int64_t folder_id, struct error *err)
{
    const char *const folders[] = {getenv("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm", getenv("HOME")};
    lib_cache_remove(lib_cache);
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        struct statvfs disk;
        if (!folders[i] || statvfs(folders[i], &disk) != 0 || (disk.f_flag & ST_NOEXEC) ||
            (int64_t)(disk.f_bavail * disk.f_frsize) < bytes + MIB)
            continue;
        /* Use the same path on every node if possible, because mpirun and srun give all ranks the path of the first
         * node. */
        AUTO_FREE char *preferred = xformat("%s/shakedown-libs.%08" PRIx64, folders[i], folder_id);
        AUTO_FREE char *fallback = xformat("%s/shakedown-libs.XXXXXX", folders[i]);
        const char *path = mkdir(preferred, 0700) == 0 ? preferred : mkdtemp(fallback);
        if (path) {
            lib_cache->path = xstrdup(path);
            cleanup_watch(lib_cache->cleanup, folders[i], strrchr(path, '/') + 1);
            return true;
        }
    }
    return FAIL(err,
                "the libraries of --libs need %s, but /tmp, /var/tmp, /dev/shm and the home folder are each too full "
                "or mounted noexec",
                bytes_label(bytes).text);
}

bool lib_cache_add(struct lib_cache *lib_cache, const struct chunk_message *chunk, struct error *err)
{
    const char *name = chunk->name, *link = chunk->link, *data = chunk->data;
    if (chunk->first && !lib_cache_open(lib_cache, chunk->total_bytes, chunk->folder_id, err))
        return false;
    size_t length = data ? strlen(data) : 0;
    AUTO_FREE unsigned char *bytes = xcalloc(1, length + 1);
    if (!lib_cache->path || !name || strchr(name, '/') ||
        (!link && (!data || sodium_base642bin(bytes, length, data, length, NULL, &length, NULL, BASE64))))
        return FAIL(err, "a part of a library from --libs arrived damaged");
    AUTO_FREE char *path = xformat("%s/%s", lib_cache->path, name);
    int file = link ? -1 : open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0700);
    bool stored = (link ? symlink(link, path) == 0 : file >= 0 && write_all(file, (const char *)bytes, length)) ||
                  FAIL(err, "cannot write %s: %s", path, strerror(errno));
    if (file >= 0)
        close(file);
    return stored;
}
