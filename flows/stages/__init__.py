"""What a worker does for one image: the numerics joined to the stores."""
