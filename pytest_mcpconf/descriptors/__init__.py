"""Transport descriptors, and the files that name targets."""
