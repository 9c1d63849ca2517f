#include "model/records/python.h"

#include "base/text.h"

#define PACKAGE(member) FIELD(struct package, member, TEXT)
static const struct shape package_shape = {
    .size = sizeof(struct package),
    .quiet = true,
    .fields = SHAPE_FIELDS(PACKAGE(name), PACKAGE(version), PACKAGE(error)),
};

#define TEST(...) FIELD(struct tensor_test, __VA_ARGS__)
static const struct shape test_shape = {
    .size = sizeof(struct tensor_test),
    .quiet = true,
    .fields = SHAPE_FIELDS(TEST(test, TEXT), TEST(gpu, INT), TEST(from, INT), TEST(error, TEXT), TEST(wrong, TEXT),
                           TEST(cause, TEXT)),
};

#define PYTHON(...) FIELD(struct python, __VA_ARGS__)
const struct shape python_shape = {
    .size = sizeof(struct python),
    .quiet = true,
    .fields = SHAPE_FIELDS(PYTHON(tried, BOOL), PYTHON(complete, BOOL), PYTHON(path, TEXT), PYTHON(version, TEXT),
                           PYTHON(packages, RECORD, .list = true, .shape = &package_shape), PYTHON(cuda, TEXT),
                           PYTHON(gpus, INT), PYTHON(no_gpus, TEXT),
                           PYTHON(tests, RECORD, .list = true, .shape = &test_shape), PYTHON(cause, TEXT),
                           PYTHON(detail, TEXT)),
};

const struct package *python_package(const struct python *python, const char *name)
{
    EACH (package, &python->packages)
        if (streq(package->name, name))
            return package;
    return NULL;
}
