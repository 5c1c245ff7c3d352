#include "src/launch/supervisor.h"

#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/launch/child.h"
#include "src/launch/hub.h"
#include "src/launch/pmi.h"
#include "src/launch/relay.h"
#include "src/launch/task.h"
#include "src/transport/clock.h"

#define LAST_WORDS (150 * UD_MILLISECOND) /* for ranks that fail alike, to say why */
#define STANDSTILL (50 * UD_MILLISECOND)  /* all stop before any dies, so none reports a death */
#define EVICTED_GRACE (2 * UD_SECOND)     /* for an evicted rank to end by itself */
#define STOP_CHECK (250 * UD_MILLISECOND)
#define ANSWER_LIMIT (60 * UD_SECOND)

struct supervisor {
    const struct ud_supervision *setup;
    struct ud_hub hub;
    struct ud_hub_peer *monitor; /* NULL once it is lost */
    struct ud_pmi pmi;
    struct ud_record *record;
    uint32_t rank;
    pid_t child; /* the rank, or a script around it; 0 unless it is running */
    struct ud_report report;

    bool heard, finale_over, job_ending, all_ended;
    enum ud_ending sentence; /* what it means if the rank dies of this process's SIGKILL */
    ud_time stop_at, kill_at;
    ud_time check_at, stopped_for;
};

static void signal_rank(const struct supervisor *self, int signal)
{
    pid_t owner = self->record->owner;
    /* Behind a script, the program may have ended and its id be another's by now. */
    if (owner && owner != self->child && getsid(owner) == getsid(0))
        kill(owner, signal);
    if (self->child)
        kill(self->child, signal);
}

static bool is_stopped(const struct supervisor *self)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/stat",
             self->record->owner ? self->record->owner : self->child);
    FILE *file = fopen(text, "re");
    if (!file)
        return false;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    const char *name_end = strrchr(text, ')');
    return name_end && strncmp(name_end, ") T", 3) == 0;
}

static void condemn(struct supervisor *self, enum ud_ending sentence, ud_time delay)
{
    self->sentence = self->sentence ? self->sentence : sentence;
    self->kill_at = ud_min(self->kill_at, ud_now() + delay);
}

static void obey(struct ud_hub *hub, struct ud_hub_peer *peer,
                 const struct ud_control_message *order)
{
    (void)peer;
    struct supervisor *self = UD_OWNER(hub, struct supervisor, hub);
    switch (order->kind) {
    case UD_HEARD:
        self->heard = true;
        break;
    case UD_RANK_DEAD:
        ud_record_post_death(self->record, order->rank);
        break;
    case UD_KILL_RANK:
        if (order->rank == self->rank && self->record->stage < UD_FINALIZED)
            signal_rank(self, SIGKILL);
        break;
    case UD_FINALE_OVER:
        self->finale_over = true;
        break;
    case UD_ALL_ENDED:
        self->all_ended = true;
        break;
    case UD_END_JOB:
        self->job_ending = true;
        self->stop_at = ud_min(self->stop_at, ud_now() + LAST_WORDS);
        condemn(self, UD_DISMISSED, LAST_WORDS + STANDSTILL);
        break;
    default:
        break;
    }
}

/* `undying run` counts the rank as lost once the connection is, so that had better be true. */
static void lose_monitor(struct ud_hub *hub, struct ud_hub_peer *peer)
{
    (void)peer;
    struct supervisor *self = UD_OWNER(hub, struct supervisor, hub);
    self->monitor = NULL;
    condemn(self, UD_DISMISSED, 0);
}

static void send_report(struct supervisor *self, enum ud_message_kind kind)
{
    struct ud_control_message message = {.kind = kind, .rank = self->rank, .report = self->report};
    if (self->monitor)
        ud_hub_send(&self->hub, self->monitor, message);
}

static bool report_and_wait(struct supervisor *self, enum ud_message_kind kind)
{
    self->heard = false;
    send_report(self, kind);
    for (ud_time end = ud_now() + ANSWER_LIMIT; self->monitor && !self->heard && ud_now() < end;)
        ud_hub_wait(&self->hub, NULL, 0, end);
    return self->heard;
}

/* Returns whether there is something that `undying run` must hear of now. */
static bool read_record(struct supervisor *self)
{
    struct ud_report *report = &self->report;
    struct ud_report before = *report;
    report->stage = (uint8_t)self->record->stage;
    report->world = self->record->world;
    report->first_dead = self->record->first_dead;
    report->recovered = self->record->recovered;
    if (self->pmi.started)
        report->bypass = report->stage == UD_LAUNCHED ? UD_BYPASS : UD_NO_BYPASS;
    if (report->stage == UD_OUSTED) {
        report->ending = UD_EVICTED;
    } else if (!report->ending && (report->stage == UD_ABORTING || self->pmi.aborted)) {
        int status =
            report->stage == UD_ABORTING ? self->record->abort_status : self->pmi.abort_status;
        report->ending = UD_ABORTED;
        report->status = status & 0xff ? (uint8_t)status : EXIT_FAILURE;
    }
    return report->stage != before.stage || report->ending != before.ending ||
           report->bypass != before.bypass;
}

/* No rank leaves MPI_Finalize before all that count as alive have entered it. So one that is still
 * outside has been evicted, even if it is stopped and will never learn that. */
static void end_if_left_behind(struct supervisor *self)
{
    enum ud_rank_stage stage = self->report.stage;
    if (self->finale_over && (stage < UD_FINALIZING || self->report.ending))
        condemn(self, UD_EVICTED, EVICTED_GRACE);
}

/* Nobody evicts a rank that stops on its way out. The time counts in checks, which do not happen
 * while the whole job is suspended. */
static void end_if_stopped_late(struct supervisor *self, ud_time now)
{
    if (self->report.stage < UD_FINALIZING || (self->check_at != UD_NEVER && now < self->check_at))
        return;
    self->check_at = now + STOP_CHECK;
    self->stopped_for = is_stopped(self) ? self->stopped_for + STOP_CHECK : 0;
    if (self->stopped_for > self->setup->silence_limit)
        condemn(self, UD_EVICTED, 0);
}

static void keep_time(struct supervisor *self)
{
    end_if_left_behind(self);
    end_if_stopped_late(self, ud_now());
    if (ud_now() >= self->stop_at) {
        signal_rank(self, SIGSTOP);
        self->stop_at = UD_NEVER;
    }
    if (ud_now() >= self->kill_at) {
        signal_rank(self, SIGKILL);
        self->kill_at = UD_NEVER;
    }
}

static bool is_from_outside(int signal)
{
    static const int signals[] = {SIGKILL, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        if (signal == signals[i])
            return true;
    return false;
}

/* Launchers signal the whole process group, so the rank has had each signal too. But it cannot act
 * on an interruption while it is stopped. */
static void take_signals(struct supervisor *self, int signals)
{
    for (struct signalfd_siginfo signal; read(signals, &signal, sizeof signal) > 0;)
        if ((signal.ssi_signo == SIGINT || signal.ssi_signo == SIGTERM) && is_stopped(self))
            signal_rank(self, SIGKILL);
}

/* Returns the child's wait status. */
static int await_rank(struct supervisor *self, int signals)
{
    int status = 0;
    while (waitpid(self->child, &status, WNOHANG) == 0) {
        keep_time(self);
        struct pollfd sources[] = {
            {.fd = signals}, {.fd = self->pmi.rank}, {.fd = self->pmi.launcher}};
        ud_hub_wait(&self->hub, sources, 3,
                    ud_min(self->check_at, ud_min(self->stop_at, self->kill_at)));
        take_signals(self, signals);
        if (sources[1].revents)
            ud_pmi_serve_rank(&self->pmi);
        if (sources[2].revents)
            ud_pmi_serve_launcher(&self->pmi);
        if (read_record(self))
            send_report(self, UD_CHANGED);
    }
    return status;
}

static enum ud_ending judge(const struct supervisor *self)
{
    const struct ud_report *report = &self->report;
    if (report->signal == SIGKILL && self->sentence && self->kill_at == UD_NEVER)
        return self->sentence;
    if (report->status)
        return is_from_outside(report->signal) ? UD_KILLED : UD_FAILED;
    if (report->stage == UD_LAUNCHED)
        return self->pmi.started && !self->pmi.finalized ? UD_LEFT : UD_FINISHED;
    return report->stage == UD_FINALIZED ? UD_FINISHED : UD_LEFT;
}

static void note_ending(struct supervisor *self, int wait_status)
{
    struct ud_report *report = &self->report;
    bool behind_script = self->record->owner && self->record->owner != self->child;
    self->child = 0;
    if (behind_script)
        signal_rank(self, SIGKILL); /* the others are about to hear that it is dead */
    read_record(self);
    if (report->ending)
        return;
    report->status = (uint8_t)ud_exit_status(wait_status);
    /* A shell passes its program's signal on as a status. */
    if (WIFSIGNALED(wait_status) || (behind_script && is_from_outside(report->status - 128)))
        report->signal = report->status - 128;
    report->ending = (uint8_t)judge(self);
}

/* The supervisor keeps its rank's place until all have ended. Hydra kills everybody if it cannot
 * deliver the end of a barrier that the rank died in. And newer versions send SIGUSR1 to all ranks
 * whenever one closes its socket, which kills the scripts and commands that they are running. */
static void leave_launcher(struct supervisor *self)
{
    while (self->pmi.started && self->monitor && !self->all_ended) {
        struct pollfd launcher = {.fd = self->pmi.launcher};
        ud_hub_wait(&self->hub, &launcher, 1, UD_NEVER);
        if (launcher.revents)
            ud_pmi_serve_launcher(&self->pmi);
    }
    ud_pmi_sign_off(&self->pmi);
}

static void introduce(struct supervisor *self)
{
    struct ud_launched task = ud_own_task();
    if (task.launcher == UD_NO_LAUNCHER)
        errx(EXIT_FAILURE, "the launcher has not told this process its rank");
    self->rank = task.rank;
    self->report.launched = task.ranks;
    self->report.first_dead = UD_NOBODY;
    self->report.bypass = self->pmi.launcher < 0 ? UD_BYPASS_UNKNOWN : UD_NO_BYPASS;
    if (task.host)
        snprintf(self->report.host, UD_HOST_SIZE, "%s", task.host);
    else
        gethostname(self->report.host, UD_HOST_SIZE - 1);
    if (!(self->record = ud_record_create(self->setup->ranks ? self->setup->ranks : task.ranks)))
        err(EXIT_FAILURE, "cannot share a page with rank %u", self->rank);
    if (!report_and_wait(self, UD_JOINED))
        errx(EXIT_FAILURE, "`undying run` does not answer the supervisor of rank %u", self->rank);
}

void ud_supervise(const struct ud_supervision *supervision)
{
    struct supervisor self = {
        .setup = supervision,
        .hub = {.key = supervision->monitor.key, .heard = obey, .lost = lose_monitor},
        .stop_at = UD_NEVER,
        .kill_at = UD_NEVER,
        .check_at = UD_NEVER,
    };
    ud_pmi_intercept(&self.pmi);
    sigset_t all;
    sigset_t usual;
    sigfillset(&all);
    int signals = ud_take_signals(&all, &usual);
    self.monitor = ud_hub_add(&self.hub, ud_reach_monitor(&supervision->monitor));
    introduce(&self);

    if (self.job_ending) {
        self.report.ending = UD_DISMISSED;
    } else {
        self.child = ud_start_child(supervision->command, &usual, SIGKILL, true);
        if (self.pmi.inherited >= 0)
            close(self.pmi.inherited);
        note_ending(&self, await_rank(&self, signals));
    }
    report_and_wait(&self, UD_ENDED);
    leave_launcher(&self);
    ud_hub_close(&self.hub);
}
