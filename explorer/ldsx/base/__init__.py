"""What every layer shares: errors, options, findings, origins, edits and the cancel token."""
