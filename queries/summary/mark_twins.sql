-- Purpose: flag the duplicate rows that `views/twins` finds, so that each collective counts once.
-- Rows: those of `work`.
-- Columns: sets is_twin.
-- Needs: views/twins
UPDATE work SET is_twin = true FROM twins WHERE work.capture = twins.capture AND work.source_row = twins.source_row;
