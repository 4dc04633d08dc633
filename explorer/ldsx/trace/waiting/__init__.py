"""What a wave waits for: its queues, the barriers of some waves, and what LLVM adds or moves."""
