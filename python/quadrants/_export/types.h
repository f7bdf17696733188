/* What every exported library shares. `runtime/exported/src/sys/tables.rs` has the same structs. */
#ifndef QD_TYPES_1
#define QD_TYPES_1

typedef enum qd_status {
    QD_OK,
    QD_INVALID_ARGUMENT, /* Nothing has run. */
    QD_CHECK_FAILED,     /* The kernel stopped at a check, and may have written some of its results. */
    QD_OUT_OF_MEMORY,
    QD_STACK_OVERFLOW,
    QD_UNSUPPORTED_CPU,
    QD_BUSY, /* Another call is using the state. Nothing has run. */
    QD_INTERNAL_ERROR
} qd_status;

typedef enum qd_dtype {
    QD_U1 = 1, QD_I8, QD_I16, QD_I32, QD_I64, QD_U8, QD_U16, QD_U32, QD_U64, QD_F16, QD_F32, QD_F64
} qd_dtype;

/* The bits of a half-precision number. */
typedef uint16_t qd_f16;

/* The caller's memory. The dimensions of a vector or matrix element come last, and count towards the rank. */
typedef struct qd_array {
    void *data;
    qd_dtype dtype;
    int32_t rank;
    const int64_t *shape;
    const int64_t *strides; /* In scalars. NULL stands for row-major order without gaps. */
} qd_array;

/* Zero is the default of each member. */
typedef struct qd_options {
    int32_t threads; /* The caller's included. 0 gives one for each core, and 1 starts no thread. */
    uint64_t random_seed;
    /* Gets what kernels print, on the calling thread. NULL sends it to stdout. */
    void (*print)(void *context, const char *text, size_t bytes);
    void *print_context;
} qd_options;

#endif
