"""The panes. They draw only the rows in view, and take no keys of their own."""
