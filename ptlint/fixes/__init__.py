"""Stage 6: the edits that mend a finding, planned from the analysis and applied on request."""
