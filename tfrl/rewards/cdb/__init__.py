"""The controllable Dynamic Bottleneck. Only the table of bonuses imports it."""
