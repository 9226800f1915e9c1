"""The parts of a stack that `stackwalk` puts together, and where a running thread's starts."""
