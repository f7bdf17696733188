"""The values of the kernel language, their types and their operations, on the host and in kernels."""
