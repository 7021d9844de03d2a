-- When the job last met the bug. Jobs overlap, so its start does not say what came first.
ALTER TABLE observations ADD COLUMN met_at INTEGER;

ALTER TABLE jobs ADD COLUMN ending TEXT; -- JSON
