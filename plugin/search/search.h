// What the two stages of tuning share: the workload's problems, and trials of other tilings.
//
// The device is used only under the tuning file's lock: searches that share a file build side by
// side, but do not disturb each other's times.
#ifndef CLFUSE_PLUGIN_SEARCH_SEARCH_H
#define CLFUSE_PLUGIN_SEARCH_SEARCH_H

#include "plugin/search/answers.h"
#include "plugin/workload/execution.h"

// A distinct problem of the workload.
typedef struct {
    Measurement incumbent; // with the workload's own tiling, until another wins in the finals
    size_t launch_count;
} Subject;

typedef struct {
    clf_backend *backend;
    clf_execution *execution;
    Arena arena;
    double start, seconds; // of the whole budget
    Answers answers;
    double tolerance;
    ARRAY(Subject) subjects;
    size_t *subject_of;   // for each kernel that is a contraction
    Measurement *tilings; // a trial's candidates, and then the incumbents
    clf_tuning_summary summary;
} Search;

// Shows the progress, and says whether less than this share of the budget is spent.
bool search_has_time(const Search *search, double share);

// Lists the subjects, and takes the workload's own results.
clf_status search_start(Search *search, clf_error *error);
size_t subject_index(const Search *search, const Problem *problem);
clf_status run_once(clf_execution *execution, clf_error *error);

// A variant of the workload. It has a queue of its own, which a failure may spoil.
typedef struct {
    clf_workload *workload;
    clf_queue *queue;
    clf_execution *execution;
    int lock;
    clf_status status; // of building, checking and timing it
    clf_error reason;
} Trial;

typedef enum {
    TRIAL_BY_KERNEL, // with no chains, so that each kernel has a time
    TRIAL_WHOLE,
} TrialKind;

// Builds it with the candidates in their incumbents' places, takes the lock, checks its results and
// warms the device up. What the candidates may have caused goes into the trial's status.
clf_status trial_open(Search *search, TrialKind kind, const Measurement *candidates, size_t count,
                      Trial *out_trial, clf_error *error);
// Fails if the trial did, and its candidates are not to blame.
clf_status trial_check_blame(const Search *search, const Trial *trial, clf_error *error);
void trial_unlock(Trial *trial);
// After any trial_open.
void trial_close(Trial *trial);

// The stages, in order (heats.c, finals.c).
clf_status run_heats(Search *search, clf_error *error);
clf_status run_finals(Search *search, clf_error *error);

// The whole search (tuning.c).
clf_status execution_tune(clf_execution *execution, double seconds, clf_tuning_summary *out_summary,
                          clf_error *error);

#endif
