// Making room for a file.
#ifndef CLFUSE_BASE_DIRECTORIES_H
#define CLFUSE_BASE_DIRECTORIES_H

#include <stdbool.h>
#include <sys/stat.h>

// A private directory may come to hold code that the process will run.
enum { DIRECTORY_PRIVATE = S_IRWXU, DIRECTORY_ORDINARY = S_IRWXU | S_IRWXG | S_IRWXO };

// Creates the directories that lead to a file. If one cannot be made, sets errno and cuts the path
// short after it.
bool make_parents(char *path, mode_t mode);

#endif
