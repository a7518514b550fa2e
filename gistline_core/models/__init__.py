"""Models as files: the hub, pinned revisions, and the folders that gistline writes."""
