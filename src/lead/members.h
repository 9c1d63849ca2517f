/* The lead's agents: who has joined, who is lost, and who is fit for work. */
#pragma once

#include "judge/exclusion.h"
#include "lead/lead.h"

enum presence {
    MEMBER_AWAITED,
    MEMBER_PRESENT,
    MEMBER_GONE, /* for a moment, to see who else goes */
    MEMBER_OUT,
};

struct member {
    struct lead *lead;
    char *tag, *node;
    int64_t sharers, local; /* of its node: how many members it has, and which of them this is */
    enum presence presence;
    struct control_conn *wire; /* NULL for the lead's own */
    json_t *join;
    struct error loss;
    uint64_t barred; /* the work that faults keep it out of, which the lead's facts no longer show */
    bool retired;    /* it takes no more work */
    bool owes_answer;
};

struct lead {
    struct agent *agent;
    struct catalog catalog;
    struct facts facts;
    enum backend_kind backend; /* once the nodes are probed */
    int check;                 /* in hand */
    const char *skipped;       /* why it has no steps */
    bool ranked, may_resign;
    double resumed_at_s; /* how far the earlier leads got with the check that this one took over */
    bool keeps_facts;    /* the check sums up its measurements, so only incidents are sent on */

    LIST(struct member) members;
    json_t *member_indexes; /* by tag */
    size_t own, awaited;
    double now_s; /* by ticks, so that it stands still while this process does */
    double started_s, spoke_s, last_loss_s;

    LIST(struct job) jobs;
    int64_t first_job;       /* the id of jobs.at[0] */
    size_t marching, halted; /* jobs in step, and those of them that wait for the rest */
    size_t running;          /* processes, and answers that are owed */

    json_t *piece;
    char *spool_folder;
    bool stopping, resigned, lost_touch;
    enum ending stop_reason;
    struct error stop_detail, refusal;
};

/* Keeps the record and sends it on. It takes the reference. */
void lead_record(struct lead *lead, json_t *record);
/* Waits a while for the command to take what it has been sent. With thousands of agents talking, its line gets too few
 * turns of the loop, and the facts would pile up here. */
void lead_catch_up(struct lead *lead);
/* The inventory of a member, or NULL if it can't be put to work with the chosen back end. */
const struct inventory *lead_usable_node(const struct lead *lead, size_t index);
/* The indexes of the usable members that nothing measured so far keeps out of that work. */
void lead_members_fit_for(const struct lead *lead, enum work work, int_list *members);
/* How many of a node's GPUs take part in the tests. */
size_t lead_gpu_count(const struct lead *lead, const struct inventory *node);
/* Those that may work together with others. */
void lead_healthy_members(const struct lead *lead, int_list *members);

void members_open(struct lead *lead, const json_t *begin);
/* Waits for the members to join. False if the run is being stopped. */
bool members_gather(struct lead *lead);
/* The message is borrowed. */
void members_send(const struct member *member, json_t *message);
/* Sends a piece of --libs to every member, and waits until each has kept it or is out. */
void members_deliver(struct lead *lead, json_t *piece);
/* Tells the members that this lead stops by its own choice, so that its silence is not taken for its node's loss. */
void members_resign(struct lead *lead);
void members_tick(struct lead *lead);
void members_close(struct lead *lead);
