#include "src/launch/monitor.h"

#include <sys/random.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/launch/address.h"
#include "src/launch/child.h"
#include "src/launch/hub.h"
#include "src/launch/summary.h"
#include "src/transport/clock.h"

#define GRACE (3 * UD_SECOND)          /* for the launcher to end, before each harsher signal */
#define JOIN_LIMIT (120 * UD_SECOND)   /* between two supervisors' first reports */
#define START_LIMIT (10 * UD_SECOND)   /* after a death, for the others to leave MPI_Init */
#define INIT_PATIENCE (30 * UD_SECOND) /* before the user hears that nothing is protected */

enum {
    MOST_LINES = 64, /* about single ranks; the closing line counts all */
    HERALDS = 16,    /* the hosts or local ranks that are told of a death, and spread it */
};

enum timer { PRESS, JOIN, START, UNPROTECTED, KILL, TIMERS };

struct monitor {
    const struct ud_attempt *attempt;
    struct ud_hub hub;
    struct ud_tally tally;
    struct ud_kills kills;
    pid_t launcher; /* 0 once it has ended */
    int launcher_status;
    int pressure;     /* the signals that it has had for lingering */
    int interruption; /* the signal by which the user has asked for the end, or 0 */
    size_t events_told;
    bool ending, all_ended, finale_told, unprotected_told, bypass_unknown, anybody_vanished;
    ud_time all_running_since;
    ud_time due[TIMERS];
};

static void order_all(struct monitor *self, enum ud_message_kind kind, uint32_t rank)
{
    ud_hub_send_to_all(&self->hub, NULL, (struct ud_control_message){.kind = kind, .rank = rank});
}

static void start_timer(struct monitor *self, enum timer timer, ud_time delay)
{
    self->due[timer] = ud_min(self->due[timer], ud_now() + delay);
}

static void warn_of_no_protection(struct monitor *self, const char *what)
{
    if (!self->unprotected_told && !self->tally.library_started)
        warnx("%s; a program is unprotected if its MPI_Init does not reach the library, as with a "
              "static MPI, RTLD_DEEPBIND, or MPI Sessions alone",
              what);
    self->unprotected_told = true;
}

static void hear(struct ud_hub *hub, struct ud_hub_peer *peer,
                 const struct ud_control_message *message)
{
    struct monitor *self = UD_OWNER(hub, struct monitor, hub);
    if (message->kind == UD_DISCONNECTED) {
        ud_tally_disconnect(&self->tally, message->rank, false, ud_now());
        return;
    }
    ud_tally_report(&self->tally, message->rank, &message->report, message->kind == UD_ENDED,
                    ud_now());
    if (message->report.bypass == UD_BYPASS)
        warn_of_no_protection(self, "the program has started its MPI without Undying");
    if (message->kind == UD_JOINED) {
        self->bypass_unknown = message->report.bypass == UD_BYPASS_UNKNOWN;
        self->due[JOIN] = ud_now() + JOIN_LIMIT;
        self->due[UNPROTECTED] = self->bypass_unknown ? ud_now() + INIT_PATIENCE : UD_NEVER;
        if (self->ending)
            ud_hub_send(hub, peer, (struct ud_control_message){.kind = UD_END_JOB});
    }
    if (message->kind != UD_CHANGED)
        ud_hub_send(hub, peer,
                    (struct ud_control_message){.kind = UD_HEARD, .rank = message->rank});
}

/* This host evidently works. But Slurm's nodes are daemons, several of which can share a host. */
static void lose_peer(struct ud_hub *hub, struct ud_hub_peer *peer)
{
    struct monitor *self = UD_OWNER(hub, struct monitor, hub);
    bool host_silent = peer->remote || self->attempt->launcher == UD_SRUN;
    for (size_t i = 0; i < peer->ranks.count; i++)
        ud_tally_disconnect(&self->tally, peer->ranks.items[i], host_silent, ud_now());
}

static void tell_of_events(struct monitor *self)
{
    struct ud_tally *tally = &self->tally;
    for (; self->events_told < tally->events.count; self->events_told++) {
        uint32_t rank = tally->events.items[self->events_told];
        const struct ud_report *report = &tally->fates.items[rank].report;
        self->anybody_vanished |= report->ending == UD_VANISHED;
        if (self->interruption) /* ranks that handle the signal may be saving their work */
            tally->doomed |= report->signal && !tally->finale_over;
        else if (self->events_told < MOST_LINES && (!self->ending || ud_is_loss(report->ending)))
            ud_tell_of_event(stderr, tally, rank);
        if (tally->doomed)
            continue;
        ud_hub_send_to_some(&self->hub, HERALDS,
                            (struct ud_control_message){.kind = UD_RANK_DEAD, .rank = rank});
        start_timer(self, START, START_LIMIT);
    }
}

/* Between MPI_Init and MPI_Finalize the ranks evict a silent host themselves. */
static void watch_for_silence(struct monitor *self)
{
    ud_time limit = ud_max(self->attempt->silence_limit, GRACE);
    if (self->tally.running == self->tally.fates.count && !self->tally.finale_over)
        limit = ud_max(limit, UD_LONG_SILENCE);
    if (limit != self->hub.silence_limit)
        ud_hub_limit_silence(&self->hub, limit);
}

static void act_on_tally(struct monitor *self)
{
    const struct ud_tally *tally = &self->tally;
    tell_of_events(self);
    if (tally->doomed && !self->ending) {
        self->ending = true;
        order_all(self, UD_END_JOB, 0);
        start_timer(self, PRESS, GRACE);
    }
    if (tally->finale_over && !self->finale_told) {
        self->finale_told = true;
        order_all(self, UD_FINALE_OVER, 0);
    }
    watch_for_silence(self);
    if (!tally->joined)
        return;
    if (tally->closed == tally->fates.count && !self->all_ended) {
        self->all_ended = true;
        order_all(self, UD_ALL_ENDED, 0);
        /* A launcher can wait long for a host that is gone. Otherwise it only passes on output. */
        if (self->anybody_vanished)
            start_timer(self, PRESS, GRACE);
    }
    if (tally->running == tally->fates.count && !self->all_running_since)
        self->all_running_since = ud_now();
    ud_time next_kill = ud_kills_next_time(&self->kills);
    if (self->all_running_since && next_kill != UD_NEVER && !self->ending && !tally->finale_over)
        self->due[KILL] = self->all_running_since + next_kill;
}

static void kill_next(struct monitor *self)
{
    double seconds = (double)ud_kills_next_time(&self->kills) / UD_SECOND;
    if (self->ending || self->tally.finale_over)
        return;
    uint32_t victim = ud_kills_take(&self->kills, &self->tally);
    if (victim == UD_NOBODY) {
        warnx("--kill finds no such rank running at %.3f s", seconds);
        return;
    }
    warnx("--kill %u@%.3fs", victim, seconds);
    order_all(self, UD_KILL_RANK, victim);
}

static bool is_output_held_up(void)
{
    struct pollfd streams[] = {{STDOUT_FILENO, POLLOUT, 0}, {STDERR_FILENO, POLLOUT, 0}};
    return poll(streams, 2, 0) < 2;
}

/* A launcher that only waits for a lost host is killed outright. On SIGTERM Hydra would print
 * errors, and srun would go on waiting; both clean up after SIGKILL, which Open MPI does not. */
static void press(struct monitor *self)
{
    bool only_waiting = self->attempt->launcher != UD_OPEN_MPI && self->all_ended;
    if (!is_output_held_up())
        kill(self->launcher, self->pressure++ || only_waiting ? SIGKILL : SIGTERM);
    start_timer(self, PRESS, GRACE);
}

static void expire(struct monitor *self, enum timer timer)
{
    struct ud_tally *tally = &self->tally;
    if (timer == PRESS) {
        press(self);
    } else if (timer == JOIN) {
        for (uint32_t rank = 0; rank < tally->fates.count; rank++)
            if (!tally->fates.items[rank].joined)
                ud_tally_disconnect(tally, rank, false, ud_now());
    } else if (timer == START) {
        tally->doomed |= tally->running < tally->fates.count && !tally->finale_over;
    } else if (timer == UNPROTECTED) {
        warn_of_no_protection(self, "no rank has called MPI_Init yet, as far as Undying can see");
    } else {
        kill_next(self);
    }
}

static void take_signals(struct monitor *self)
{
    for (struct signalfd_siginfo info; read(self->attempt->signals, &info, sizeof info) > 0;) {
        int signal = (int)info.ssi_signo;
        if (signal == SIGCHLD || signal == SIGPIPE)
            continue;
        if (signal != SIGUSR1 && signal != SIGUSR2)
            self->interruption = signal;
        if (self->launcher && info.ssi_code != SI_KERNEL) /* a terminal tells the launcher itself */
            kill(self->launcher, signal);
    }
    if (self->launcher && waitpid(self->launcher, &self->launcher_status, WNOHANG) > 0)
        self->launcher = 0;
}

static void watch(struct monitor *self)
{
    while (self->launcher) {
        ud_time deadline = UD_NEVER;
        for (enum timer timer = 0; timer < TIMERS; timer++)
            deadline = ud_min(deadline, self->due[timer]);
        bool busy =
            ud_hub_wait(&self->hub, &(struct pollfd){.fd = self->attempt->signals}, 1, deadline);
        take_signals(self);
        for (enum timer timer = 0; timer < TIMERS && self->launcher; timer++) {
            /* After a suspension, the reports that are waiting come before any verdict on them. */
            if (ud_now() >= self->due[timer] && (!busy || timer == KILL)) {
                self->due[timer] = UD_NEVER;
                expire(self, timer);
            }
        }
        act_on_tally(self);
    }
    /* A relay may be about to say that only its supervisors are gone, and not its host. */
    for (ud_time end = ud_now() + GRACE; self->tally.closed < self->tally.joined && ud_now() < end;)
        ud_hub_wait(&self->hub, NULL, 0, end);
    take_signals(self);
    ud_tally_close(&self->tally, ud_now());
    tell_of_events(self);
}

static void open_hub(struct monitor *self, struct ud_words *command)
{
    uint64_t random[3];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        err(EXIT_FAILURE, "cannot draw a key for the job");
    struct ud_address address = {random[0], random[1], self->attempt->port, NULL};
    self->hub = (struct ud_hub){address.name, address.key, hear, lose_peer, .peers = {0}};
    int remote = ud_listen_remotely(&address);
    int local = remote < 0 ? -1 : ud_listen_locally(&address);
    if (local < 0)
        err(EXIT_FAILURE, "cannot listen for the supervisors on port %hu", address.port);
    ud_hub_listen(&self->hub, remote);
    ud_hub_listen(&self->hub, local);
    ud_address_write(&address, command);
    ud_kills_draw(&self->kills, self->attempt->kills, self->attempt->kill_count, random[2]);
}

static struct ud_job_outcome conclude(struct monitor *self)
{
    struct ud_job_verdict verdict = ud_tally_verdict(&self->tally);
    struct ud_job_outcome outcome = {.status = verdict.status,
                                     .ranks = (uint32_t)self->tally.fates.count};
    if (self->interruption && (verdict.first != UD_NOBODY || !self->tally.joined)) {
        outcome.status = 128 + self->interruption;
        return outcome;
    }
    int status = ud_exit_status(self->launcher_status);
    if (!self->tally.joined) {
        warnx("%s has started no rank", self->attempt->before->items[0]);
        outcome.status = status ? status : EXIT_FAILURE;
        return outcome;
    }
    /* Launchers often fail after a death. Without one, a failure may mean that output is lost. */
    if (status && !verdict.status && verdict.first == UD_NOBODY && !self->interruption) {
        warnx("all ranks have finished, but %s has failed with status %d",
              self->attempt->before->items[0], status);
        outcome.status = status;
    }
    if (self->bypass_unknown && !verdict.status)
        warn_of_no_protection(self, "no rank has called MPI_Init, as far as Undying could see");
    if (self->kills.done < self->kills.plan.count && !verdict.status)
        warnx("the job has ended before the time of a --kill");
    ud_tell_of_verdict(stderr, &self->tally, &verdict);
    if ((outcome.restartable = verdict.loss && !self->interruption))
        ud_tally_hosts(&self->tally, &outcome.lost_hosts, &outcome.working_hosts);
    return outcome;
}

int ud_take_monitor_signals(sigset_t *usual_mask)
{
    static const int handled[] = {SIGCHLD, SIGPIPE, SIGINT,  SIGTERM,
                                  SIGHUP,  SIGQUIT, SIGUSR1, SIGUSR2};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < sizeof handled / sizeof *handled; i++) {
        /* A signal that is ignored, as under nohup, would be delivered again once it is blocked. */
        struct sigaction action;
        sigaction(handled[i], NULL, &action);
        if (action.sa_handler != SIG_IGN || handled[i] == SIGCHLD)
            sigaddset(&signals, handled[i]);
    }
    return ud_take_signals(&signals, usual_mask);
}

struct ud_job_outcome ud_monitor(const struct ud_attempt *attempt)
{
    struct monitor self = {.attempt = attempt, .tally.asked = attempt->ranks};
    for (enum timer timer = 0; timer < TIMERS; timer++)
        self.due[timer] = UD_NEVER;
    struct ud_words command = {0};
    ud_words_add_all(&command, attempt->before);
    open_hub(&self, &command);
    ud_words_add_all(&command, attempt->after);

    /* Only this process gets more open files: the launcher would hand its limit on to the ranks. */
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    self.launcher = ud_start_child(command.items, attempt->usual_mask, SIGTERM, false);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    watch(&self);
    setrlimit(RLIMIT_NOFILE, &files);

    struct ud_job_outcome outcome = conclude(&self);
    ud_words_free(&command);
    ud_hub_close(&self.hub);
    ud_tally_free(&self.tally);
    free(self.kills.plan.items);
    return outcome;
}
