"""What was fused, what came apart, and what still could be."""
