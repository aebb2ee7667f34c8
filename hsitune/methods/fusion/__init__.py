"""Networks that take a cube and LiDAR."""
