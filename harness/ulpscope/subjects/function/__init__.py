"""An expression or a C function, measured point by point."""
