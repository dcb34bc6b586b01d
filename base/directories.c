#include "base/directories.h"

#include <errno.h>
#include <string.h>

bool make_parents(char *path, mode_t mode)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path, mode) && errno != EEXIST) return false;
        *slash = '/';
    }
    return true;
}
