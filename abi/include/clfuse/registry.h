/* libclfuse: finds and loads plugins. A registry never changes once made, so any thread may read
 * it. All that it returns lasts until it is destroyed.
 *
 * It searches the directories given; if there are none, those of CLFUSE_PLUGIN_PATH (separated by
 * colons); if there are none, the directory "clfuse" beside libclfuse.so, or beside the program or
 * library that libclfuse is linked into. An empty name never means the working directory.
 *
 * In each directory, files named <vendor>_<name>_backend.so[.N...] are tried in sorted order. Links
 * to one file count once, and the first plugin of an id wins.
 */
#ifndef CLFUSE_REGISTRY_H
#define CLFUSE_REGISTRY_H

#include <clfuse/backend.h>

CLF_BEGIN_DECLARATIONS

typedef struct clf_registry clf_registry;

typedef struct clf_plugin {
    const char *id;
    const char *path; /* absolute, with links resolved */
    /* A copy of the plugin's tables, as far as both it and libclfuse know them; their sizes say how
     * far that is. Every function of the first minor is there, and a later one that the
     * plugin lacks is NULL. */
    const clf_backend_api *api;
} clf_plugin;

/* A file that was not loaded, or a directory that could not be read or held no file. */
typedef struct clf_skipped_path {
    const char *path;
    const char *reason;
} clf_skipped_path;

/* Finding no plugin is not a failure. */
CLF_API clf_status clf_registry_create(const char *const *directories, uint32_t directory_count,
                                       clf_registry **out_registry, clf_error *error);
/* Closes the plugins, whose backends must be destroyed first. Accepts NULL. */
CLF_API void clf_registry_destroy(clf_registry *registry);

/* Each returns an array, in the order of the search. */
CLF_API const clf_plugin *clf_registry_plugins(const clf_registry *registry, uint32_t *out_count);
CLF_API const clf_skipped_path *clf_registry_skipped(const clf_registry *registry,
                                                     uint32_t *out_count);
CLF_API const char *const *clf_registry_directories(const clf_registry *registry,
                                                    uint32_t *out_count);

/* NULL if no plugin has the id. The reason then says what was found, searched and skipped. */
CLF_API const clf_plugin *clf_registry_find(const clf_registry *registry, const char *id,
                                            clf_error *reason);

CLF_END_DECLARATIONS

#endif
