-- Purpose: count each collective once.
-- Rows: removes rows from `work`.
-- Columns: unchanged.
DELETE FROM work USING twins WHERE work.capture = twins.capture AND work.source_row = twins.source_row;
