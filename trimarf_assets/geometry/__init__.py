"""From a file to one normalised scene, and from that to views and a point cloud."""
