"""Library calls as subjects: cuFFT, cuSOLVER and cuBLAS, with SciPy for the CPU."""
