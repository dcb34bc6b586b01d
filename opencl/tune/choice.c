#include "opencl/tune/choice.h"

#include "base/hash.h"
#include "opencl/tune/results.h"

typedef enum {
    STANDING_CHOSEN,
    STANDING_MEASURED,
    STANDING_UNTRIED,
    STANDING_REJECTED,
    STANDING_COUNT
} Standing;

// The cheapest tiling of each standing.
typedef struct {
    const Target *target;
    const Problem *problem;
    bool ignores_times;
    Tiling chosen; // all zeros if none is
    struct Leader {
        bool exists;
        double cost;
        Tiling tiling;
    } leaders[STANDING_COUNT];
} Contest;

static void enter(Contest *contest, Standing standing, double cost, const Tiling *tiling)
{
    struct Leader *leader = &contest->leaders[standing];
    if (!leader->exists || cost < leader->cost) *leader = (struct Leader){true, cost, *tiling};
}

static void enter_by_merit(void *context, const Tiling *tiling)
{
    Contest *contest = context;
    const Target *target = contest->target;
    Measurement wanted = {target->schedule, *contest->problem, *tiling};
    int64_t time = target->results ? results_find(target->results, &wanted) : NOT_MEASURED;
    if (time != REJECTED && tilings_equal(tiling, &contest->chosen))
        enter(contest, STANDING_CHOSEN, 0, tiling);
    else if (time >= 0 && !contest->ignores_times)
        enter(contest, STANDING_MEASURED, (double)time, tiling);
    else
        enter(contest, time == REJECTED ? STANDING_REJECTED : STANDING_UNTRIED,
              estimated_cycles(target, contest->problem, tiling), tiling);
}

static void enter_by_lot(void *context, const Tiling *tiling)
{
    Contest *contest = context;
    const Target *target = contest->target;
    MeasurementKey key =
        measurement_key(&(Measurement){target->schedule, *contest->problem, *tiling});
    uint64_t lot = hash_bytes(&key, sizeof key, (uint64_t)target->tiling_seed);
    enter(contest, STANDING_UNTRIED, (double)lot, tiling);
}

static Tiling winner_of(Contest contest)
{
    const Target *target = contest.target;
    visit_tilings(target, contest.problem, target->tiling_seed ? enter_by_lot : enter_by_merit,
                  &contest);
    Standing standing = STANDING_CHOSEN;
    while (standing < STANDING_REJECTED && !contest.leaders[standing].exists) standing++;
    return contest.leaders[standing].tiling;
}

Tiling fastest_tiling(const Target *target, const Problem *problem)
{
    return winner_of((Contest){target, problem});
}

Tiling best_tiling(const Target *target, const Problem *problem)
{
    for (size_t i = 0; i < target->trial_count; i++)
        if (problems_equal(&target->trial[i].problem, problem)) return target->trial[i].tiling;
    Contest contest = {target, problem, .ignores_times = true};
    if (target->results)
        results_find_choice(target->results, &(Measurement){target->schedule, *problem},
                            &contest.chosen);
    return winner_of(contest);
}

bool next_tiling(const Target *target, const Problem *problem, Tiling *out_tiling)
{
    Contest contest = {target, problem};
    visit_tilings(target, problem, enter_by_merit, &contest);
    *out_tiling = contest.leaders[STANDING_UNTRIED].tiling;
    return contest.leaders[STANDING_UNTRIED].exists;
}
