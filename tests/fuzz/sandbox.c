/* Whatever an input says, a target starts no program, signals no process, removes no file, opens no connection and
 * reads no document outside its scratch folder. The linker's --wrap sends the product's calls here. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/program.h"
#include "fuzz.h"

bool fuzz_sandboxed;
const char *fuzz_program_output = "";

FILE *__real_fopen(const char *path, const char *mode);
gzFile __real_gzopen(const char *path, const char *mode);
int __real_unlink(const char *path);
void __real_path_remove(const char *path);

#define FORBID(call)                                             \
    void __wrap_##call(void)                                     \
    {                                                            \
        fuzz_fail("no target calls " #call, __FILE__, __LINE__); \
    }

FORBID(kill)
FORBID(uv_spawn)
FORBID(uv_tcp_connect)
FORBID(uv_listen)

bool __wrap_program_run(struct program *program, struct error *err)
{
    text_add(&program->output, "%s", fuzz_program_output);
    return true;
}

static bool may_open(const char *path)
{
    AUTO_FREE char *here = fuzz_sandboxed ? getcwd(NULL, 0) : NULL;
    if (!fuzz_sandboxed || streq(path, "/dev/null") ||
        (!strstr(path, "..") && (*path != '/' || starts_with(path, here))))
        return true;
    errno = EACCES;
    return false;
}

FILE *__wrap_fopen(const char *path, const char *mode)
{
    return may_open(path) ? __real_fopen(path, mode) : NULL;
}

gzFile __wrap_gzopen(const char *path, const char *mode)
{
    return may_open(path) ? __real_gzopen(path, mode) : NULL;
}

int __wrap_unlink(const char *path)
{
    REQUIRE(!fuzz_sandboxed);
    return __real_unlink(path);
}

void __wrap_path_remove(const char *path)
{
    REQUIRE(!fuzz_sandboxed);
    __real_path_remove(path);
}

void fuzz_clear_node(void)
{
    __real_path_remove("./node");
}
