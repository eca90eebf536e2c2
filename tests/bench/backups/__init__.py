"""Times backup and restore, and measures an incremental backup."""
