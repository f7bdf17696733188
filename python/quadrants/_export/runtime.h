/* What the generated C file needs of the runtime, which `runtime/exported/src/sys` defines and describes. */
#include <stdio.h>
#include <string.h>

typedef void (*qd_function)(void);

typedef struct qd_kernel {
    const char *name;
    const char *description;
    size_t description_bytes;
    const qd_function *functions;
    const size_t *trees;
    const size_t *argument_offsets;
    const size_t *result_offsets;
} qd_kernel;

typedef struct qd_library {
    const qd_kernel *kernels;
    size_t kernel_count;
    const size_t *tree_bytes;
    size_t tree_count;
} qd_library;

qd_status qd_create(const qd_library *library, const qd_options *options, void *place_for_state);
void qd_destroy(void *state);
char *qd_tree(void *state, size_t number);
qd_status qd_launch(void *state, size_t kernel, const void *arguments, void *results);
const char *qd_last_error(void);

static void qd_print_to_stdout(void *context, const char *text, size_t bytes) {
    (void)context;
    fwrite(text, 1, bytes, stdout);
    fflush(stdout);
}

static inline qd_options qd_with_defaults(const qd_options *given) {
    qd_options options = given ? *given : (qd_options){0};
    if (!options.print) options.print = qd_print_to_stdout;
    return options;
}

/* Copies scalars that are in row-major order into a field. */
static inline void qd_initialise(qd_array field, const char *values, size_t count, size_t scalar_bytes) {
    for (size_t number = 0; number < count; number++) {
        int64_t offset = 0, rest = (int64_t)number;
        for (int32_t dimension = field.rank; dimension-- > 0; rest /= field.shape[dimension])
            offset += rest % field.shape[dimension] * field.strides[dimension];
        memcpy((char *)field.data + offset * scalar_bytes, values + number * scalar_bytes, scalar_bytes);
    }
}
