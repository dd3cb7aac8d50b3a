"""What compiled code is built from: the compiler's decorators, arrays, bit operations and random numbers."""
