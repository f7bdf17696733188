/* driver LIBRARY IMAGE ADDRESS: maps a file of memory at an address, and launches the library's one kernel on it. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "types.h"

/* The start of the image. */
struct request {
    void *structs[2];
    size_t tree_count;
    struct {
        char *data;
        size_t bytes;
    } trees[];
};

int main(int count, char **arguments) {
    void *library = count == 4 ? dlopen(arguments[1], RTLD_NOW) : NULL;
    if (!library) return fputs(dlerror(), stderr), EXIT_FAILURE;
    qd_status (*create)(const qd_options *, void **) = dlsym(library, "one_create");
    qd_status (*run)(void *, void *, void *) = dlsym(library, "one_run");
    char *(*tree)(void *, size_t) = dlsym(library, "one_tree");
    const char *(*last_error)(void) = dlsym(library, "one_last_error");

    int file = open(arguments[2], O_RDWR);
    void *state, *address = (void *)strtoull(arguments[3], NULL, 10);
    struct request *request = mmap(address, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (request != address) return fputs("the address is taken", stderr), EXIT_FAILURE;

    if (create(&(qd_options){.threads = 4}, &state)) return fputs(last_error(), stderr), EXIT_FAILURE;
    for (size_t at = 0; at < request->tree_count; at++)
        memcpy(tree(state, at), request->trees[at].data, request->trees[at].bytes);
    if (run(state, request->structs[0], request->structs[1])) return fputs(last_error(), stderr), EXIT_FAILURE;
    for (size_t at = 0; at < request->tree_count; at++)
        memcpy(request->trees[at].data, tree(state, at), request->trees[at].bytes);
    return EXIT_SUCCESS;
}
