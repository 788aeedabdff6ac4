"""A kernel, or a pipeline of kernels, measured on whole buffers."""
