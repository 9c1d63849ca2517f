/* Replaces functions that a static library would take from a glibc later than 2.34, so that the binary runs on 2.34. */
#include <sodium.h>
#include <stddef.h>

/* For Expat's hash salt. The linker's --wrap sends its calls here. */
void __wrap_arc4random_buf(void *bytes, size_t length);

void __wrap_arc4random_buf(void *bytes, size_t length)
{
    randombytes_buf(bytes, length);
}
