#include "model/nccl_settings.h"

#include <strings.h>

#include "base/shape.h"
#include "base/text.h"
#include "base/units.h"

bool setting_is_on(const string_list *settings, const char *name)
{
    int64_t value;
    return variable_get(settings, name) && parse_int(variable_get(settings, name), &value) && value;
}

bool settings_ask_for_tcp(const string_list *settings)
{
    const char *net = variable_get(settings, "NCCL_NET");
    return setting_is_on(settings, "NCCL_IB_DISABLE") || (net && !strcasecmp(net, "Socket"));
}

bool level_is_off(const string_list *settings, const char *name)
{
    return streq(variable_get(settings, name), "LOC") || streq(variable_get(settings, name), "0");
}

const char *setting_that_disables_p2p(const string_list *settings)
{
    return setting_is_on(settings, "NCCL_P2P_DISABLE") ? "NCCL_P2P_DISABLE"
           : level_is_off(settings, "NCCL_P2P_LEVEL")  ? "NCCL_P2P_LEVEL"
                                                       : NULL;
}
