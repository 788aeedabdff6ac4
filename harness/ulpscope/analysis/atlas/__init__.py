"""Every function of the CUDA math library, beside its documented bound."""
