#include "net/bootstrap.h"

bool bootstrap_barrier(struct bootstrap *bootstrap, struct error *err)
{
    AUTO_JSON *nothing = bootstrap->exchange(bootstrap, json_null(), TO_FIRST, err);
    return nothing != NULL;
}

json_t *bootstrap_agree(struct bootstrap *bootstrap, json_t *mine, json_t *(*decide)(const json_t *values, void *data),
                        void *data, struct error *err)
{
    AUTO_JSON *values = bootstrap->exchange(bootstrap, mine, TO_FIRST, err);
    if (!values)
        return NULL;
    AUTO_JSON *decided =
        bootstrap->exchange(bootstrap, bootstrap->process ? json_null() : decide(values, data), TO_EVERYONE, err);
    return json_incref(json_array_get(decided, 0));
}
