"""What the keys do, one module for each job."""
