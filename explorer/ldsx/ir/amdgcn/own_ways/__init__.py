"""Where a wave's branch can be one that each lane takes by itself."""
