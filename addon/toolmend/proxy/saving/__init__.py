"""What is kept on a flow, and read back from files."""
