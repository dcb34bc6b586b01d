// How a CPU's threads share the work-groups of a chain's links. Each is a member of the team, and
// owns an equal share of every link. So it mostly finds in its own cache what it needs.

typedef struct {
    // A line for the whole team, then one for each member: how much of each link's share is taken.
    global int *counters;
    int member, members;
    int link;
    int earlier; // the work-groups of the links before it
    int drained; // the shares that are known to be all taken, from the member's own on
    int finished; // by this member, and not yet counted in TEAM_FINISHED
    bool is_settled; // on a core
} Team;

enum { TEAM_LINE = 64 }; // as in chain/team.c
enum { TEAM_FINISHED, TEAM_DEPARTED, TEAM_START, TEAM_CORES }; // the last is a set (threads.cl)

// The team of an idle launch (runtime/dispatch.h) has no members, and no counters.
static inline Team team_join(global int *counters, int member, int members)
{
    return (Team){counters, member, get_num_groups(1) == 1 ? members : 0};
}

// A launch that has lasted a while is worth a core for each member. A shorter one would end before
// an idle core woke. Once a member has departed, no work is left.
static inline void team_settle(Team *team)
{
    enum { A_WHILE = 150 }; // microseconds
    if (team->is_settled || __atomic_load_n(team->counters + TEAM_DEPARTED, __ATOMIC_RELAXED)) return;
    global uint *line = (global uint *)team->counters;
    uint now = microseconds() | 1, start = 0;
    if (__atomic_compare_exchange_n(line + TEAM_START, &start, now, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED) ||
        (int)(now - start) < A_WHILE)
        return;
    team->is_settled = true;
    find_own_core(line + TEAM_CORES);
}

// The next of the link's `groups` for this member to run. Once there is none, it waits until all
// have been run, moves on to the next link and returns -1.
static __attribute__((noinline)) int team_take(Team *team, int groups)
{
    if (!team->members) return -1;
    bool starts_link = !team->drained && !team->finished;
    if (starts_link && team->members > 1) team_settle(team);
    global int *finished = team->counters + TEAM_FINISHED;
    for (; team->drained < team->members; team->drained++) {
        int owner = (team->member + team->drained) % team->members;
        int first = (long)groups * owner / team->members;
        int share = (long)groups * (owner + 1) / team->members - first;
        global int *taken = team->counters + (1 + owner) * TEAM_LINE + team->link;
        int turn = __atomic_load_n(taken, __ATOMIC_RELAXED);
        if (turn < share) turn = __atomic_fetch_add(taken, 1, __ATOMIC_RELAXED);
        if (turn < share) {
            team->finished++;
            return first + turn;
        }
        if (team->finished) __atomic_fetch_add(finished, team->finished, __ATOMIC_RELEASE);
        team->finished = 0;
    }
    team->earlier += groups;
    for (uint attempts = 0; __atomic_load_n(finished, __ATOMIC_ACQUIRE) < team->earlier; attempts++)
        give_way(attempts);
    team->link++;
    team->drained = 0;
    return -1;
}

// The last to leave takes the counters back to 0.
static inline void team_leave(const Team *team)
{
    if (!team->members) return;
    if (__atomic_add_fetch(team->counters + TEAM_DEPARTED, 1, __ATOMIC_ACQ_REL) == team->members)
        for (int i = 0; i < (1 + team->members) * TEAM_LINE; i++) team->counters[i] = 0;
}
