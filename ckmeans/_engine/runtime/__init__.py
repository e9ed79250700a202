"""What the engine runs on: threads, memory, vector instructions and the choice of a kernel."""
