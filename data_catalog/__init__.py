"""What lies on disk: datasets, label readers, images, Zarr stores and run folders."""
