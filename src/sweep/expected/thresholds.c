#include "sweep/expected/thresholds.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "base/units.h"
#include "sweep/expected/published_results.h"

/* The lines, as shares of the expected figure. */
static const double PASS_SHARE = 0.9, FAIL_SHARE = 0.8, DERIVED_FAIL_SHARE = 0.5;
/* In one node at large sizes, healthy machines agree closely. */
static const double CLOSE_PASS_SHARE = 0.95, CLOSE_FAIL_SHARE = 0.9;
/* However far a published result lowers the passing line, a figure just under that line only warns. */
static const double NARROWEST_WARNING_SHARE = 0.95;

__attribute__((format(printf, 2, 3))) static struct expectation expecting(double busbw_gbs, const char *basis, ...)
{
    struct expectation expectation = {.busbw_gbs = busbw_gbs,
                                      .pass_gbs = PASS_SHARE * busbw_gbs,
                                      .least_gbs = FAIL_SHARE * busbw_gbs,
                                      .fail_gbs = FAIL_SHARE * busbw_gbs,
                                      .bound_gbs = INFINITY,
                                      .latency_share = 1};
    va_list arguments;
    va_start(arguments, basis);
    vsnprintf(expectation.basis, sizeof expectation.basis, basis, arguments);
    va_end(arguments);
    return expectation;
}

static void describe_fabric(const struct layout *layout, const struct estimate *estimate, struct text *basis)
{
    static const char *const bottlenecks[] = {[SLOWEST_NVLINK] = "NVLink",
                                              [SLOWEST_NICS] = "95% of the fabric",
                                              [SLOWEST_PCIE] = "the PCIe links of the GPUs"};
    text_add(basis, "%" PRId64 " nodes of %" PRId64 " x %s with %" PRId64 " x %gG, bound by %s", layout->nodes,
             estimate->ranks_per_node, layout->gpu ? layout->gpu->name : "unknown GPUs", layout->machine.nics,
             layout->machine.nic_gbit, bottlenecks[estimate->bottleneck]);
    if (estimate->reduces_first)
        text_add(basis, "; two %s with %s send only the message's own size",
                 estimate->path == PATH_BETWEEN_DOMAINS ? "NVLink domains" : "nodes",
                 estimate->algorithm == ALGORITHM_TREE ? "a tree" : "NVLS");
    else if (layout->collective == ALLTOALL)
        text_add(basis, "; alltoall gets no help from NVLink");
}

static void describe(const struct layout *layout, const struct estimate *estimate, struct text *basis)
{
    if (estimate->path == PATH_FORCED_ONTO_NICS)
        text_add(basis, "one GPU's share of %" PRId64 " x %gG%s, since P2P and shared memory are off",
                 layout->machine.nics, layout->machine.nic_gbit,
                 estimate->bottleneck == SLOWEST_PCIE ? ", bound by its PCIe link" : "");
    else if (!estimate_stays_on_nvlink(estimate))
        describe_fabric(layout, estimate, basis);
    else
        text_add(basis, "%" PRId64 " x %s over NVLink", layout->ranks, layout->gpu->name);
    if (estimate->latency_share < 1)
        text_add(basis, "; latency takes %.0f%% on %" PRId64 " ranks", 100 * (1 - estimate->latency_share),
                 layout->ranks);
}

static void describe_algorithm(const struct layout *layout, const struct estimate *estimate, struct text *basis)
{
    if (!estimate_stays_on_nvlink(estimate) || !collective_has_algorithms(layout->collective))
        return;
    if (estimate->algorithm == ALGORITHM_NVLS)
        text_add(basis, ", with NVLS");
    else
        text_add(basis, ", by %s", algorithm_names[estimate->algorithm]);
}

/* The figures of the operator's own hardware.yaml count as measured, and no published result changes them. */
static struct published_shares find_shares(const struct layout *layout, const struct estimate *estimate)
{
    if (!layout->gpu || layout->gpu->built_in)
        return published_shares(layout, estimate);
    return (struct published_shares){.measured = estimate->path <= PATH_BETWEEN_NODES && !estimate->unusual_algorithm,
                                     .best = 1,
                                     .worst = 1,
                                     .source = layout->gpu->source ? layout->gpu->source : "your hardware.yaml",
                                     .accepted = INFINITY};
}

/* The formula for NVLink is that of a whole node at large sizes. Fewer GPUs give less, and a rack may give more.
 * Between nodes the formula says what the NICs allow, and a slower cluster's result lowers only the lines. */
static double correction(const struct estimate *estimate, const struct published_shares *shares)
{
    bool on_racks = estimate->path == PATH_ONE_DOMAIN || estimate->path == PATH_BETWEEN_DOMAINS;
    if (estimate_stays_on_nvlink(estimate) && shares->best < SAME_FIGURE_SHARE)
        return shares->best;
    return on_racks && shares->measured && SAME_FIGURE_SHARE * shares->worst > 1 ? shares->worst : 1;
}

static void set_lines(const struct layout *layout, const struct estimate *estimate,
                      const struct published_shares *shares, struct expectation *expectation)
{
    bool close = shares->measured && estimate->path == PATH_ONE_NODE && (double)layout->bytes >= 0.99 * 4 * GIB;
    expectation->pass_gbs = (close ? CLOSE_PASS_SHARE : PASS_SHARE) * expectation->busbw_gbs;
    expectation->least_gbs = (close ? CLOSE_FAIL_SHARE : FAIL_SHARE) * expectation->busbw_gbs;
    if (shares->measured && shares->found) {
        expectation->pass_gbs = fmin(expectation->pass_gbs, SAME_FIGURE_SHARE * shares->worst * estimate->busbw_gbs);
        expectation->least_gbs = fmin(expectation->least_gbs, NARROWEST_WARNING_SHARE * expectation->pass_gbs);
    }
    expectation->least_gbs = fmin(expectation->least_gbs, 0.99 * shares->accepted * estimate->busbw_gbs);
    expectation->fail_gbs = shares->measured ? expectation->least_gbs : DERIVED_FAIL_SHARE * expectation->busbw_gbs;
}

struct expectation expect_bandwidth(const struct layout *layout)
{
    struct estimate estimate = estimate_bandwidth(layout);
    if (estimate.missing)
        return expecting(NAN, "%s", estimate.missing);
    struct published_shares shares = find_shares(layout, &estimate);
    double busbw_gbs = estimate.busbw_gbs * correction(&estimate, &shares);
    bool slowed = estimate.slowed_by && !(estimate.unusual_algorithm && shares.found);

    AUTO_TEXT basis = {0};
    describe(layout, &estimate, &basis);
    if (!slowed)
        describe_algorithm(layout, &estimate, &basis);
    double lowest_gbs = shares.worst * estimate.busbw_gbs;
    if (slowed)
        text_add(&basis, " without the setting of %s", estimate.slowed_by);
    else if (!shares.measured)
        text_add(&basis, " (derived, not measured)");
    else if (lowest_gbs < PASS_SHARE * busbw_gbs)
        text_add(&basis, " (healthy systems give as little as %s, going by %s)", figure_label(lowest_gbs).text,
                 shares.source);
    else
        text_add(&basis, " (figures from %s)", shares.source);

    struct expectation expectation = expecting(busbw_gbs, "%s", basis.data);
    set_lines(layout, &estimate, &shares, &expectation);
    expectation.bound_gbs = estimate.bound_gbs;
    expectation.latency_share = estimate.latency_share;
    /* Unknown GPUs may be held back by the PCIe switches between them. */
    expectation.ceiling =
        slowed || (!layout->gpu && estimate.path != PATH_FORCED_ONTO_NICS && layout->ranks > estimate.scale);
    expectation.loads_all_nics = estimate.loads_all_nics;
    expectation.barely_loads_nics =
        estimate.reduces_first && estimate.path == PATH_BETWEEN_NODES && estimate.algorithm == ALGORITHM_NVLS_TREE;
    return expectation;
}

struct expectation expect_host_bandwidth(const struct layout *layout)
{
    enum collective collective = layout->collective;
    double gbit = layout->machine.nic_gbit;
    if (collective != ALL_REDUCE && collective != ALL_GATHER && collective != REDUCE_SCATTER &&
        (collective != ALLTOALL || layout->ranks != layout->nodes))
        return expecting(NAN, "the model has no figure for this %s in host memory", collective_names[collective]);
    if (!(gbit > 0))
        return expecting(NAN, "nothing says how fast the NICs are");
    struct expectation expectation =
        expecting(PAYLOAD_SHARE * gbit / 8, "95%% of one %gG NIC a node, from host memory%s", gbit,
                  layout->groups > 1 ? ", on the slowest rail" : "");
    expectation.ceiling = gbit > ONE_CORE_GBIT || collective == ALLTOALL;
    return expectation;
}

struct expectation expect_host_alltoall(double nic_gbs, double oversubscription)
{
    struct expectation expectation = expecting(nic_gbs / fmax(oversubscription, 1),
                                               "95%% of one NIC a node, from host memory%s (derived, not measured)",
                                               oversubscription > 1 ? ", over the ordered oversubscription" : "");
    expectation.pass_gbs = expectation.least_gbs = DERIVED_FAIL_SHARE * expectation.busbw_gbs;
    expectation.fail_gbs = 0; /* round trips may be the limit */
    return expectation;
}

struct expectation expect_socket_bandwidth(double usual_gbs)
{
    double floor_gbs = PAYLOAD_SHARE / 8;
    struct expectation expectation =
        usual_gbs > floor_gbs ? expecting(usual_gbs, "the median pair of nodes on sockets; under half of it warns")
                              : expecting(floor_gbs, "the least that sockets should give, which is 1G Ethernet");
    expectation.pass_gbs = expectation.busbw_gbs / 2;
    expectation.least_gbs = expectation.fail_gbs = DERIVED_FAIL_SHARE * floor_gbs;
    return expectation;
}

struct expectation expect_at_least(double line_gbs, const char *origin)
{
    struct expectation expectation = expecting(line_gbs, "the hard line of %s", origin);
    expectation.pass_gbs = expectation.least_gbs = expectation.fail_gbs = line_gbs;
    return expectation;
}

double expect_line_ratio(const struct layout *layout, const struct layout *other)
{
    double ratio = expect_bandwidth(other).least_gbs / expect_bandwidth(layout).least_gbs;
    return isnan(ratio) ? 1 : ratio;
}

double expectation_line_gbs(const struct expectation *expectation, bool strict)
{
    return isnan(expectation->busbw_gbs)    ? NAN
           : strict || expectation->ceiling ? expectation->pass_gbs
                                            : expectation->least_gbs;
}

double expect_fabric_gbit(const struct layout *layout, double busbw_gbs)
{
    /* On a fabric so slow that it alone is the limit, the estimate is proportional to its rate. */
    struct layout slow = *layout;
    slow.machine = (struct machine){.gpus = UNKNOWN, .nics = 1, .nic_gbit = 1e-3, .nvlink_domain = UNKNOWN};
    return layout->nodes > 1 ? busbw_gbs / estimate_bandwidth(&slow).busbw_gbs * slow.machine.nic_gbit : NAN;
}
