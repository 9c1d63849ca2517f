#include "model/records/links.h"

#include <inttypes.h>

#include "base/text.h"
#include "model/inventory.h"
#include "model/status.h"

const char *const purpose_names[] = {"near",   "across", "repeat", "recheck", "every",  "witness",
                                     "mutual", "quiet",  "host",   "split",   "duplex", NULL};
const char *const outcome_names[] = {"measured", "dead", "stalled", "unconfirmed", "void", NULL};

#define DELTAS(...) FIELD(struct counter_deltas, __VA_ARGS__)
const struct shape counter_deltas_shape = {
    .size = sizeof(struct counter_deltas),
    .quiet = true,
    .fields = SHAPE_FIELDS(DELTAS(nic, TEXT), DELTAS(sent_bytes, INT), DELTAS(received_bytes, INT), DELTAS(errors, INT),
                           DELTAS(discards, INT), DELTAS(retries, INT), DELTAS(pauses, INT), DELTAS(downs, INT),
                           DELTAS(partner, INT), DELTAS(partners_with_errors, INT),
                           FIELD_AS("risen", struct counter_deltas, increased, TEXT, .list = true)),
};

#define PORT(...) FIELD(struct port, __VA_ARGS__)
const struct shape port_shape = {
    .size = sizeof(struct port),
    .quiet = true,
    .fields = SHAPE_FIELDS(PORT(node, TEXT), PORT(nic, TEXT), PORT(group, TEXT, .list = true),
                           PORT(rail, INT, .most = 4096), PORT(leaf, TEXT), PORT(switch_port, TEXT), PORT(gpu, TEXT),
                           PORT(kind, CHOICE, .choices = nic_kind_names), PORT(gbit, REAL), PORT(bond_members, INT),
                           PORT(mtu, INT), PORT(status, CHOICE, .choices = status_names), PORT(sends_gbs, REAL),
                           PORT(receives_gbs, REAL), FIELD_AS("line_gbs", struct port, threshold_gbs, REAL),
                           PORT(cut_off, BOOL), PORT(counters, RECORD, .list = true, .shape = &counter_deltas_shape)),
};

#define READING(...) FIELD(struct reading, __VA_ARGS__)
const struct shape reading_shape = {
    .size = sizeof(struct reading),
    .quiet = true,
    .fields = SHAPE_FIELDS(READING(from, INT), READING(to, INT), READING(round, INT, .least = 1),
                           READING(purpose, CHOICE, .choices = purpose_names),
                           READING(outcome, CHOICE, .choices = outcome_names),
                           FIELD_AS("back", struct reading, reverse, BOOL), READING(longer, BOOL), READING(gbs, REAL),
                           READING(latency_us, REAL), READING(lost, INT), READING(resent, INT), READING(cpu_wait, REAL),
                           READING(detail, TEXT)),
};

const struct shape links_shape = {
    .size = sizeof(struct links),
    .fields = SHAPE_FIELDS(FIELD(struct links, ports, RECORD, .list = true, .shape = &port_shape),
                           FIELD(struct links, readings, RECORD, .list = true, .shape = &reading_shape)),
};

bool links_add_ports(struct links *links, const json_t *record, struct error *err)
{
    int64_t first = json_get_int(record, "first");
    if (!first)
        shape_clear(&links_shape, links);
    if (first != (int64_t)links->ports.count)
        return FAIL(err, "this list of ports starts at index %" PRId64 ", but %zu was expected", first,
                    links->ports.count);
    size_t i;
    const json_t *fields;
    json_array_foreach (json_object_get(record, "ports"), i, fields) {
        struct port port = {0};
        shape_init(&port_shape, &port);
        if (!shape_read(&port_shape, &port, fields, err) ||
            !((port.node && port.nic && port.rail >= 0) || FAIL(err, "a port needs a node, a NIC and a rail"))) {
            shape_clear(&port_shape, &port);
            return false;
        }
        *PUSH(&links->ports) = port;
    }
    return true;
}

static bool has_port(const struct links *links, int64_t index, struct error *err)
{
    return (index >= 0 && index < (int64_t)links->ports.count) || FAIL(err, "no port has the index %" PRId64, index);
}

static bool check_reading(const struct links *links, const struct reading *reading, struct error *err)
{
    if (!has_port(links, reading->from, err) || !has_port(links, reading->to, err))
        return false;
    if (reading->from == reading->to || links->ports.at[reading->from].rail != links->ports.at[reading->to].rail)
        return FAIL(err, "a link must join two different ports of the same rail");
    if (reading->round < MAX(links_rounds(links), 1) || reading->round > links_rounds(links) + 1 ||
        reading->purpose == UNKNOWN || reading->outcome == UNKNOWN)
        return FAIL(err, "a link needs a purpose, an outcome, and the number of the current or the next round");
    return reading->outcome != OUTCOME_MEASURED || reading->gbs > 0 ||
           FAIL(err, "a measured link needs a rate above 0 in gbs");
}

bool links_add_reading(struct links *links, const json_t *record, struct error *err)
{
    struct reading reading;
    shape_init(&reading_shape, &reading);
    if (!shape_read(&reading_shape, &reading, record, err) || !check_reading(links, &reading, err)) {
        shape_clear(&reading_shape, &reading);
        return false;
    }
    *PUSH(&links->readings) = reading;
    return true;
}

static void add_up(int64_t *sum, int64_t delta)
{
    if (delta != UNKNOWN && __builtin_add_overflow(MAX(*sum, 0), delta, sum))
        *sum = INT64_MAX;
}

static struct counter_deltas *counters_of(struct port *port, const char *nic)
{
    EACH (deltas, &port->counters)
        if (streq(deltas->nic, nic))
            return deltas;
    struct counter_deltas *deltas = PUSH(&port->counters);
    shape_init(&counter_deltas_shape, deltas);
    deltas->nic = xstrdup(nic);
    return deltas;
}

bool links_add_counters(struct links *links, const json_t *record, struct error *err)
{
    struct counter_deltas delta;
    int64_t index = json_get_int(record, "port");
    shape_init(&counter_deltas_shape, &delta);
    bool read = has_port(links, index, err) && shape_read(&counter_deltas_shape, &delta, record, err) &&
                (delta.nic || FAIL(err, "counters need the name of their NIC"));
    if (read) {
        struct counter_deltas *sum = counters_of(&links->ports.at[index], delta.nic);
        add_up(&sum->sent_bytes, delta.sent_bytes);
        add_up(&sum->received_bytes, delta.received_bytes);
        add_up(&sum->errors, delta.errors);
        add_up(&sum->discards, delta.discards);
        add_up(&sum->retries, delta.retries);
        add_up(&sum->pauses, delta.pauses);
        add_up(&sum->downs, delta.downs);
        add_up(&sum->partners_with_errors,
               delta.errors > 0 && (delta.partner != sum->partner || sum->partners_with_errors < 0) ? 1 : UNKNOWN);
        sum->partner = delta.errors > 0 ? delta.partner : sum->partner;
        EACH (name, &delta.increased)
            if (!strings_have(&sum->increased, *name))
                strings_add(&sum->increased, *name);
    }
    shape_clear(&counter_deltas_shape, &delta);
    return read;
}

json_t *links_ports_record(const struct links *links, json_t *ports)
{
    return json_pack("{sI so}", "first", (json_int_t)links->ports.count, "ports", ports);
}

json_t *links_counters_record(size_t port, const struct counter_deltas *deltas)
{
    json_t *record = shape_write(&counter_deltas_shape, deltas);
    json_object_set_new(record, "port", json_integer((json_int_t)port));
    return record;
}

void counter_deltas_free(counter_deltas_list *list)
{
    EACH (deltas, list)
        shape_clear(&counter_deltas_shape, deltas);
    list_free(list);
}

/* Errors with only one partner are not enough, because a cut-through switch passes a bad sender's damaged frames on to
 * a healthy receiver. */
bool counters_confirm_errors(const struct counter_deltas *deltas)
{
    return deltas->partners_with_errors > 1 || deltas->downs > 0;
}

int64_t links_rounds(const struct links *links)
{
    return links->readings.count ? links->readings.at[links->readings.count - 1].round : 0;
}
