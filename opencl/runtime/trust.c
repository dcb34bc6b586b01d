#include "opencl/runtime/trust.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

// With an access list, a file's group bits stand for everyone on that list.
static const char ACCESS_LIST[] = "system.posix_acl_access";

static bool has_trusted_owner(const struct stat *facts)
{
    return facts->st_uid == geteuid() || facts->st_uid == 0;
}

// Many systems give each user a group of the same name, and then a umask of 002.
static bool has_private_group(const struct stat *facts)
{
    char user_strings[4096], group_strings[4096];
    struct passwd user_record, *user = NULL;
    struct group group_record, *group = NULL;
    getpwuid_r(facts->st_uid, &user_record, user_strings, sizeof user_strings, &user);
    getgrgid_r(facts->st_gid, &group_record, group_strings, sizeof group_strings, &group);
    if (!user || !group || user->pw_gid != group->gr_gid ||
        strcmp(user->pw_name, group->gr_name) != 0)
        return false;
    for (char **member = group->gr_mem; *member; member++)
        if (strcmp(*member, user->pw_name) != 0) return false;
    return true;
}

static bool others_can_write(const struct stat *facts, bool has_access_list)
{
    if (facts->st_mode & S_IWOTH) return true;
    return facts->st_mode & S_IWGRP && (has_access_list || !has_private_group(facts));
}

bool file_is_trusted(int file)
{
    struct stat facts;
    return !fstat(file, &facts) && has_trusted_owner(&facts) &&
           !others_can_write(&facts, fgetxattr(file, ACCESS_LIST, NULL, 0) > 0);
}

static clf_status check_closed(const char *path, const struct stat *facts, clf_error *error)
{
    if (!others_can_write(facts, getxattr(path, ACCESS_LIST, NULL, 0) > 0)) return CLF_OK;
    return FAIL(error, CLF_IO_ERROR, "others can write to %s", path);
}

static clf_status check_way(const char *start, const char *path, int *links_left, clf_error *error);

// `path` is absolute, and is changed meanwhile.
static clf_status check_link(char *path, int *links_left, clf_error *error)
{
    char target[PATH_MAX] = "";
    if (--*links_left < 0 || readlink(path, target, sizeof target - 1) < 0)
        return FAIL(error, CLF_IO_ERROR, "the link %s cannot be followed", path);
    char *slash = strrchr(path, '/');
    *slash = '\0';
    clf_status status = check_way(path, target, links_left, error);
    *slash = '/';
    return status;
}

// What cannot be seen holds no entry that can be read, and each entry is checked for itself.
static clf_status check_step(char *path, int *links_left, clf_error *error)
{
    struct stat facts;
    if (lstat(path, &facts)) return CLF_OK;
    if (!has_trusted_owner(&facts))
        return FAIL(error, CLF_IO_ERROR, "%s belongs to another user", path);
    if (S_ISLNK(facts.st_mode)) return check_link(path, links_left, error);
    // In a sticky directory, such as /tmp, others can add names but cannot replace ours.
    return facts.st_mode & S_ISVTX ? CLF_OK : check_closed(path, &facts, error);
}

// Checks each step of a path, which may be relative to `start`, from the root on.
static clf_status check_way(const char *start, const char *path, int *links_left, clf_error *error)
{
    char way[PATH_MAX];
    bool is_relative = *path != '/';
    if (snprintf(way, sizeof way, "%s%s%s/", is_relative ? start : "", is_relative ? "/" : "",
                 path) >= PATH_MAX)
        return FAIL(error, CLF_IO_ERROR, "its path is too long");
    for (char *slash = way; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        TRY(check_step(way, links_left, error));
        *slash = '/';
    }
    return CLF_OK;
}

clf_status directory_check_trust(const char *directory, clf_error *error)
{
    char here[PATH_MAX] = "";
    int links_left = 16;
    if (*directory != '/' && !getcwd(here, sizeof here))
        return FAIL(error, CLF_IO_ERROR, "the working directory is unknown: %m");
    TRY(check_way(here, directory, &links_left, error));
    struct stat facts;
    return stat(directory, &facts) ? CLF_OK : check_closed(directory, &facts, error);
}
