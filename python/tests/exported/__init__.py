"""What runs exported kernels in tests."""
