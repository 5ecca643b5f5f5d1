"""Files and tables in, tables out, and Zarr stores."""
