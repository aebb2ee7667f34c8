"""The records that a study leaves: trials, the result, and where they are stored."""
