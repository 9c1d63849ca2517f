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

enum { PIECE_BYTES = 512 << 10, BASE64 = sodium_base64_VARIANT_ORIGINAL };

/* The name that `path` links to, if that is a file of the same folder. */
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

static bool read_piece(struct library_files *files, json_t *piece, struct error *err)
{
    AUTO_FREE char *path = xformat("%s/%s", files->folder, files->names.at[files->next]),
                   *target = sibling_target(path);
    AUTO_FREE unsigned char *bytes = xcalloc(1, PIECE_BYTES);
    AUTO_FREE char *encoded = xcalloc(2, PIECE_BYTES);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = target ? 0 : file < 0 ? -1 : pread(file, bytes, PIECE_BYTES, files->offset);
    bool read = length >= 0 || FAIL(err, "cannot read %s: %s", path, strerror(errno));
    if (file >= 0)
        close(file);
    if (!read)
        return false;
    json_object_set_new(piece, "name", json_text(files->names.at[files->next]));
    json_object_set_new(
        piece, target ? "link" : "data",
        json_text(target ? target
                         : sodium_bin2base64(encoded, 2 * (size_t)PIECE_BYTES, bytes, (size_t)length, BASE64)));
    files->offset = length ? files->offset + length : 0;
    files->next += !length;
    return true;
}

json_t *library_files_piece(struct library_files *files, bool first, struct error *err)
{
    AUTO_JSON *piece = json_pack("{ss}", "type", "piece");
    if (first) {
        files->next = 0;
        files->offset = 0;
        json_object_set_new(piece, "bytes", json_integer(files->bytes));
        json_object_set_new(piece, "mark", json_integer(randombytes_random()));
    }
    if (files->next == files->names.count)
        json_object_set_new(piece, "done", json_true());
    else if (!read_piece(files, piece, err))
        return NULL;
    return json_incref(piece);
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

static bool lib_cache_open(struct lib_cache *lib_cache, int64_t bytes, int64_t mark, struct error *err)
{
    const char *const folders[] = {getenv("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm", getenv("HOME")};
    lib_cache_remove(lib_cache);
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        struct statvfs disk;
        if (!folders[i] || statvfs(folders[i], &disk) != 0 || (disk.f_flag & ST_NOEXEC) ||
            (int64_t)(disk.f_bavail * disk.f_frsize) < bytes + MIB)
            continue;
        /* The same path on every node where it can be, since mpirun and srun give all ranks the first node's. */
        AUTO_FREE char *usual = xformat("%s/shakedown-libs.%08" PRIx64, folders[i], mark);
        AUTO_FREE char *other = xformat("%s/shakedown-libs.XXXXXX", folders[i]);
        const char *path = mkdir(usual, 0700) == 0 ? usual : mkdtemp(other);
        if (path) {
            lib_cache->path = xstrdup(path);
            cleanup_watch(lib_cache->cleanup, folders[i], strrchr(path, '/') + 1);
            return true;
        }
    }
    return FAIL(err, "none of /tmp, /var/tmp, /dev/shm and the home folder has %s of room for programs",
                bytes_label(bytes).text);
}

bool lib_cache_add(struct lib_cache *lib_cache, const json_t *piece, struct error *err)
{
    const char *name = json_get_text(piece, "name"), *link = json_get_text(piece, "link"),
               *data = json_get_text(piece, "data");
    if (json_get_int(piece, "bytes") >= 0 &&
        !lib_cache_open(lib_cache, json_get_int(piece, "bytes"), json_get_int(piece, "mark"), err))
        return false;
    size_t length = data ? strlen(data) : 0;
    AUTO_FREE unsigned char *bytes = xcalloc(1, length + 1);
    if (!lib_cache->path || !name || strchr(name, '/') ||
        (!link && (!data || sodium_base642bin(bytes, length, data, length, NULL, &length, NULL, BASE64))))
        return FAIL(err, "a piece of a library came damaged");
    AUTO_FREE char *path = xformat("%s/%s", lib_cache->path, name);
    int file = link ? -1 : open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0700);
    bool kept = (link ? symlink(link, path) == 0 : file >= 0 && write_all(file, (const char *)bytes, length)) ||
                FAIL(err, "cannot write %s: %s", path, strerror(errno));
    if (file >= 0)
        close(file);
    return kept;
}
