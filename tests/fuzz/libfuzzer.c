/* The target that FUZZ_TARGET names, for libFuzzer. */
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t length, size_t room);

static const struct target *target;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    target = fuzz_start(getenv("FUZZ_TARGET"));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    fuzz_run(target, bytes, length);
    return 0;
}

/* One change in three is libFuzzer's own. */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t length, size_t room, unsigned seed)
{
    uint64_t state = seed;
    if (!fuzz_random(&state, 3))
        return LLVMFuzzerMutate(bytes, length, room);
    AUTO_TEXT input = {0};
    text_add_bytes(&input, (const char *)bytes, length);
    fuzz_mutate(&input, &(struct text){.data = input.data, .length = length}, &state);
    memcpy(bytes, text_string(&input), MIN(input.length, room));
    return MIN(input.length, room);
}
